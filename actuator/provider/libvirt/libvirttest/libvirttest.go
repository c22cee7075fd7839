// Package libvirttest runs a real, unprivileged libvirtd for a test.
package libvirttest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket/dialers"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/testenv"
)

// nobody is the user that the daemon runs as when the test runs as root.
const nobody = 65534

// Image is an empty disk image that the pool starts with.
const Image = "empty.qcow2"

// Daemon is a libvirtd with a pool named tideline. It serves qemu:///session
// to a client whose XDG_RUNTIME_DIR is RuntimeDir.
type Daemon struct {
	// Libvirt is a connection of the test's own.
	*virt.Libvirt
	RuntimeDir, Socket, PoolDir string

	t       testing.TB
	home    string
	process *exec.Cmd
}

// Start returns a daemon that ends with the test, as do its guests.
func Start(t testing.TB) *Daemon {
	t.Helper()
	for _, program := range []string{"libvirtd", "qemu-img", "qemu-system-x86_64"} {
		testenv.Need(t, program)
	}
	// Not t.TempDir: the paths of sockets must be short, and another user must reach them.
	home, err := os.MkdirTemp("", "lv")
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(home) })
	d := &Daemon{t: t, home: home, RuntimeDir: home + "/run", Socket: home + "/run/libvirt/libvirt-sock", PoolDir: home + "/pool"}
	for _, dir := range []string{"", "run", "pool", "libvirt"} {
		require.NoError(t, os.MkdirAll(filepath.Join(home, dir), 0o700))
		if os.Getuid() == 0 {
			require.NoError(t, os.Chown(filepath.Join(home, dir), nobody, nobody))
		}
	}
	require.NoError(t, os.WriteFile(home+"/libvirt/qemu.conf", []byte("security_driver = \"none\"\nstdio_handler = \"file\"\nmax_core = 0\n"), 0o644))
	t.Cleanup(d.end)
	d.Run()
	pool, err := d.StoragePoolDefineXML(`<pool type="dir"><name>tideline</name><target><path>`+d.PoolDir+`</path></target></pool>`, 0)
	require.NoError(t, err)
	require.NoError(t, d.StoragePoolCreate(pool, 0))
	_, err = d.StorageVolCreateXML(pool, `<volume><name>`+Image+`</name><capacity unit="MiB">16</capacity><target><format type="qcow2"/></target></volume>`, 0)
	require.NoError(t, err)
	return d
}

// Run starts the daemon, after Kill too.
func (d *Daemon) Run() {
	d.process = exec.Command(testenv.Need(d.t, "libvirtd"))
	d.process.Env = []string{"PATH=/usr/sbin:/usr/bin:/bin", "HOME=" + d.home, "XDG_RUNTIME_DIR=" + d.RuntimeDir, "XDG_CONFIG_HOME=" + d.home, "XDG_CACHE_HOME=" + d.home + "/cache"}
	if os.Getuid() == 0 {
		d.process.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	require.NoError(d.t, d.process.Start())
	require.Eventually(d.t, func() bool {
		d.Libvirt = virt.NewWithDialer(dialers.NewLocal(dialers.WithSocket(d.Socket)))
		return d.ConnectToURI(virt.QEMUSession) == nil
	}, 2*time.Minute, 50*time.Millisecond, "libvirtd did not start")
}

// Kill ends the daemon at once. Its guests run on.
func (d *Daemon) Kill() {
	_ = d.process.Process.Kill()
	_ = d.process.Wait()
}

// KillGuest ends a guest's QEMU process behind the daemon's back.
func (d *Daemon) KillGuest(name string) {
	data, err := os.ReadFile(filepath.Join(d.RuntimeDir, "libvirt/qemu/run", name+".pid"))
	if err != nil {
		return
	}
	if pid, err := strconv.Atoi(strings.TrimSpace(string(data))); err == nil {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
}

func (d *Daemon) end() {
	if d.process == nil || d.process.Process == nil {
		return
	}
	d.Kill()
	guests, _ := filepath.Glob(d.RuntimeDir + "/libvirt/qemu/run/*.xml")
	for _, state := range guests {
		d.KillGuest(strings.TrimSuffix(filepath.Base(state), ".xml"))
	}
}

// Domains returns the names of all domains.
func (d *Daemon) Domains() (names []string) {
	domains, _, err := d.ConnectListAllDomains(1, 0)
	require.NoError(d.t, err)
	for _, domain := range domains {
		names = append(names, domain.Name)
	}
	return names
}

// Files returns the names of what is in the pool's folder, whether libvirt knows of it or not.
func (d *Daemon) Files() (names []string) {
	entries, err := os.ReadDir(d.PoolDir)
	require.NoError(d.t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

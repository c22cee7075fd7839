package libvirttest

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	_ "embed"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/testenv"
	"github.com/tideline/tideline/schemas"
)

// KernelEnv names the variable that holds a folder with Debian's cloud kernel
// for amd64: its package, unpacked with dpkg-deb -x.
const KernelEnv = "TIDELINE_TEST_KERNEL"

//go:embed init.sh
var initScript []byte

// modules are in the order in which they load.
var modules = strings.Fields(`virtio_ring virtio virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci
	failover net_failover virtio_net virtio_blk virtio-rng cdrom isofs button evdev`)

// Guest puts a guest that boots in seconds into the pool, and returns its
// template. It is a real kernel and busybox, with the real agent on its disk.
// In place of cloud-init and systemd, init.sh runs the scripts in the user data.
func (d *Daemon) Guest() *schemas.LibvirtProvider {
	t, root := d.t, os.Getenv(KernelEnv)
	t.Helper()
	kernels, _ := filepath.Glob(filepath.Join(root, "boot/vmlinuz-*-cloud-amd64"))
	if root == "" || len(kernels) == 0 {
		testenv.Missing(t, "an unpacked linux-image-*-cloud-amd64 package in $"+KernelEnv)
	}
	busybox := d.read(testenv.Need(t, "busybox"))
	if program, err := elf.NewFile(bytes.NewReader(busybox)); err != nil || program.Section(".interp") != nil || program.Machine != elf.EM_X86_64 {
		testenv.Missing(t, "a static busybox for amd64")
	}

	files := fstest.MapFS{"init": {Data: initScript, Mode: 0o755}, "busybox": {Data: busybox, Mode: 0o755}}
	require.NoError(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if i := slices.Index(modules, strings.TrimSuffix(filepath.Base(path), ".ko")); err == nil && i >= 0 && !entry.IsDir() {
			files[string(rune('a'+i))+".ko"] = &fstest.MapFile{Data: d.read(path)}
		}
		return err
	}))
	pack := exec.Command("sh", "-c", "ls | ./busybox cpio -o -H newc")
	pack.Dir = t.TempDir()
	require.NoError(t, os.CopyFS(pack.Dir, files))
	initrd, err := pack.Output()
	require.NoError(t, err)

	var disk bytes.Buffer
	archive := tar.NewWriter(&disk)
	require.NoError(t, archive.AddFS(fstest.MapFS{"tideline-agent": {Data: d.read(testenv.Binary(t, "tideline-agent")), Mode: 0o755}}))
	require.NoError(t, archive.Close())

	for name, data := range map[string][]byte{"vmlinuz": d.read(kernels[0]), "initrd": initrd, "agent.raw": disk.Bytes()} {
		require.NoError(t, os.WriteFile(filepath.Join(d.PoolDir, name), data, 0o644))
	}
	return &schemas.LibvirtProvider{
		Image: "agent.raw", MemoryMiB: new(192), Emulate: true, UserNetwork: true,
		// The timer check fails by mistake when the host is busy.
		Kernel: &schemas.LibvirtKernel{Image: "vmlinuz", Initrd: "initrd", Args: "console=ttyS0 quiet no_timer_check cryptomgr.notests"},
		Hosts:  []schemas.LibvirtHost{{Name: "local", URI: "qemu:///session"}},
	}
}

func (d *Daemon) read(path string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(d.t, err)
	return data
}

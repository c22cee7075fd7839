package libvirt

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/digitalocean/go-libvirt/socket/dialers"
)

// dialFunc opens the transport of a URI that schemas has admitted.
type dialFunc func(*url.URL) (net.Conn, error)

func dialURI(uri *url.URL) (net.Conn, error) {
	switch uri.Scheme {
	case "qemu+ssh":
		return dialSSH(uri)
	case "qemu+tls":
		return dialers.NewTLS(uri.Hostname(), dialers.UseTLSPort(cmp.Or(uri.Port(), "16514"))).Dial()
	}
	dir := "/run/libvirt"
	if uri.Path == "/session" {
		cache, _ := os.UserCacheDir() // without one, the dial names the socket that it misses
		dir = filepath.Join(cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), cache), "libvirt")
	}
	// A host runs either a daemon for each driver, or the one libvirtd.
	if conn, err := net.Dial("unix", filepath.Join(dir, "virtqemud-sock")); err == nil || errors.Is(err, os.ErrPermission) {
		return conn, err
	}
	return net.Dial("unix", filepath.Join(dir, "libvirt-sock"))
}

// sshConn is the stdin and stdout of an ssh process. The system's ssh is used,
// as virsh does, so that keys, host keys and jump hosts are the owner's to set.
type sshConn struct {
	net.Conn
	close func() error
}

func (c *sshConn) Close() error { return c.close() }

func dialSSH(uri *url.URL) (net.Conn, error) {
	args := []string{"-T", "-a", "-e", "none", "-o", "BatchMode=yes", "-o", "ServerAliveInterval=15"}
	if port := uri.Port(); port != "" {
		args = append(args, "-p", port)
	}
	if uri.User != nil {
		args = append(args, "-l", uri.User.Username())
	}
	cmd := exec.Command("ssh", append(args, "--", uri.Hostname(), "virt-ssh-helper", "qemu://"+uri.Path)...)
	near, far, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer near.Close()
	defer far.Close()
	conn, err := net.FileConn(near)
	if err != nil {
		return nil, err
	}
	var stderr headBuffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = far, far, &stderr, time.Second
	// A group of its own keeps Ctrl-C from cutting off a clean-up.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		conn.Close()
		return nil, err
	}
	return &sshConn{Conn: conn, close: sync.OnceValue(func() error {
		conn.Close()
		_ = cmd.Process.Kill() // it may have ended
		_ = cmd.Wait()
		if said := strings.Join(strings.Fields(stderr.text.String()), " "); said != "" {
			return fmt.Errorf("ssh said %q", said)
		}
		return nil
	})}, nil
}

func socketPair() (near, far *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	syscall.CloseOnExec(pair[0])
	syscall.CloseOnExec(pair[1])
	return os.NewFile(uintptr(pair[0]), "ssh"), os.NewFile(uintptr(pair[1]), "ssh"), nil
}

// headBuffer keeps the first kilobyte.
type headBuffer struct{ text bytes.Buffer }

func (b *headBuffer) Write(data []byte) (int, error) {
	b.text.Write(data[:min(len(data), 1024-b.text.Len())])
	return len(data), nil
}

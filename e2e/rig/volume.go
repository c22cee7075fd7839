//go:build linux

package rig

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

const privateMounts = "TIDELINE_RIG_PRIVATE_MOUNTS"

// HasPrivateMounts says whether this process was started by WithPrivateMounts.
func HasPrivateMounts() bool { return os.Getenv(privateMounts) != "" }

// WithPrivateMounts is this executable again, in a mount namespace of its own,
// where it may call Mount. The error says why this machine does not permit that.
func WithPrivateMounts(args ...string) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	flags := []string{"--mount"}
	if os.Geteuid() != 0 {
		flags = append(flags, "--map-root-user")
	}
	if out, err := exec.Command("unshare", append(flags, "mount", "-t", "tmpfs", "probe", os.TempDir())...).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("no tmpfs can be mounted in a namespace of its own: %w: %s", err, out)
	}
	cmd := exec.Command("unshare", append(append(flags, self), args...)...)
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), privateMounts+"=yes"), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd, nil
}

// Mount puts a small volume on a new folder, until Close.
func (r *Rig) Mount(folder string, mebibytes int) error {
	if !HasPrivateMounts() {
		return errors.New("this process has no mount namespace of its own")
	} else if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	r.closers = append(r.closers, func() { _ = syscall.Unmount(folder, syscall.MNT_DETACH) })
	return syscall.Mount("tideline", folder, "tmpfs", 0, fmt.Sprintf("size=%dm,mode=0700", mebibytes))
}

// Fill takes all the space of a volume from Mount, until the returned function is called.
func Fill(folder string) (free func(), err error) {
	const tmpfs = 0x01021994
	var disk syscall.Statfs_t
	if err := syscall.Statfs(folder, &disk); err != nil || disk.Type != tmpfs || !HasPrivateMounts() {
		return nil, errors.Join(fmt.Errorf("%s is not a volume of the rig's", folder), err)
	}
	ballast, err := os.Create(filepath.Join(folder, "ballast"))
	if err != nil {
		return nil, err
	}
	defer ballast.Close()
	for block := make([]byte, 1<<20); err == nil; {
		_, err = ballast.Write(block)
	}
	if errors.Is(err, syscall.ENOSPC) {
		err = nil
	}
	return func() { _ = os.Remove(ballast.Name()) }, err
}

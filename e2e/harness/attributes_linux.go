package harness

import "syscall"

// attributes end a process even when a test's time-out leaves no time to clean up.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

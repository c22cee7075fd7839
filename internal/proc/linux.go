//go:build linux

package proc

import (
	"time"

	"golang.org/x/sys/unix"
)

// Supported is nil where this package works.
func Supported() error { return nil }

// CPUTime is what a process's threads have used, exact to the nanosecond. It
// is one cheap system call, and fails for an id that is free or only a thread's.
func CPUTime(pid int) (time.Duration, bool) {
	var used unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|2), &used) // the clock of clock_getcpuclockid(3)
	return time.Duration(used.Nano()), err == nil
}

// AdoptOrphans makes this process the parent of any descendant whose own parent ends.
func AdoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

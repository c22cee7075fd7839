//go:build linux

package proc

import (
	"fmt"
	"os"
	"strings"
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

// UnmapCode takes the pages of this program's files out of its resident set.
// Those in use come back from the page cache as they are touched; the others
// become ordinary cache, which the kernel reclaims before a running program's code.
func UnmapCode() {
	mappings, _ := os.ReadFile("/proc/self/smaps") // with none, nothing is done
	var start, end uintptr
	readOnlyFile := false
	for line := range strings.Lines(string(mappings)) {
		switch fields := strings.Fields(line); {
		case len(fields) >= 5 && strings.Contains(fields[0], "-"):
			_, err := fmt.Sscanf(fields[0], "%x-%x", &start, &end)
			readOnlyFile = err == nil && (fields[1] == "r-xp" || fields[1] == "r--p") && fields[4] != "0"
		case readOnlyFile && len(fields) == 3 && fields[0] == "Anonymous:" && fields[1] == "0":
			// A mapping with private pages, such as relocations, would lose them.
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED)
		}
	}
}

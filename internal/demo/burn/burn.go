// Package burn stands in for an application's work.
package burn

import (
	"crypto/sha256"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// CPU computes until it has used that much CPU time, so the cost is the same on a fast, a slow and a busy machine.
func CPU(cost time.Duration) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var digest [sha256.Size]byte
	for end := threadTime() + cost; threadTime() < end; {
		for range 100 {
			digest = sha256.Sum256(digest[:])
		}
	}
}

func threadTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now) // every thread has this clock
	return time.Duration(now.Nano())
}

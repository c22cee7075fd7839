package vm

import (
	"os"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/tideline/tideline/internal/proc"
)

const (
	// freeInterval trades 0.1 ms a report for the megabyte of garbage that the runtime would keep.
	freeInterval  = 10 * time.Second
	firstUnmap    = 3 * time.Second
	unmapInterval = 10 * time.Minute
)

// Slim tunes a process that is only an agent. One thread does the work without
// waking others, a small heap is collected early, and code that ran only to
// start up or to connect does not stay resident.
func Slim() {
	runtime.GOMAXPROCS(1)
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(25)
	}
	go func() {
		for range time.Tick(freeInterval) {
			debug.FreeOSMemory()
		}
	}()
	go func() {
		for time.Sleep(firstUnmap); ; time.Sleep(unmapInterval) {
			proc.UnmapCode()
		}
	}()
}

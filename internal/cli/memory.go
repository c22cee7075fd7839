package cli

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/tideline/tideline/agents/uplink"
)

const (
	// The headroom of a server's heap, in percent of what is live. A large heap
	// has more, since a collection of it takes long enough to delay samples.
	smallHeadroom, largeHeadroom, mostHeadroom = 15, 50, 200
	largeHeap                                  = 300 << 20
	// mostRoom bounds what a burst of garbage gets. The bus's pooled blocks count as
	// live, so more room would feed on itself during a long read of the log.
	mostRoom = 128 << 20
	// A crowd is connecting if a second brings this many goroutines.
	crowd = 100
	// betweenBeats is how long after the agents' beat a collection delays no sample.
	betweenBeats = 500 * time.Millisecond
)

// A heap is the runtime's state at one moment, in bytes but for the goroutines.
type heap struct{ allocated, live, goal, used, goroutines uint64 }

func readHeap() heap {
	samples := []metrics.Sample{
		{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/goal:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/sched/goroutines:goroutines"},
	}
	metrics.Read(samples)
	value := func(i int) uint64 { return samples[i].Value.Uint64() }
	return heap{value(0), value(1), value(2), value(3), value(4)}
}

// spareTime is for a command that makes much garbage and keeps little.
func spareTime() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
}

// spareMemory paces garbage collection until ctx ends, unless GOGC is set. Nearly
// all of a server's heap is its connections, which last, so Go's default would
// double it for little gain.
func spareMemory(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	before, wasBusy := readHeap(), false
	uplink.Beat(ctx, betweenBeats, func() {
		now := readHeap()
		percent, busy := now.headroom(before)
		debug.SetGCPercent(percent)
		switch garbage := now.allocated - before.allocated; {
		case busy:
		case wasBusy:
			debug.FreeOSMemory()
		case now.used+2*garbage > now.goal: // the next beat might set a collection off
			runtime.GC()
		}
		before, wasBusy = now, busy
	})
}

// headroom takes the heap of a second ago. A recovery or a long read of the log
// gets room for a second's garbage. A crowd does not, since its connections
// would be scattered over all that room for as long as they last.
func (h heap) headroom(before heap) (percent int, busy bool) {
	usual := min(max(smallHeadroom, largeHeadroom*h.live/largeHeap), largeHeadroom)
	garbage := h.allocated - before.allocated
	if busy = garbage > h.live*usual/100; !busy || h.goroutines > before.goroutines+crowd {
		return int(usual), busy
	}
	return int(min(max(smallHeadroom, 100*min(garbage, mostRoom)/max(1, h.live)), mostHeadroom)), true
}

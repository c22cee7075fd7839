package cli

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/tideline/tideline/internal/stage"
)

// The headroom of a server's heap, in percent of what is live.
const leastHeadroom, mostHeadroom = 25, 200

// spareMemory paces garbage collection until ctx ends, unless GOGC is set. Nearly
// all of a server's heap is its connections, which last, so Go's default would
// double it for little gain. A recovery or a long read of the log needs more room.
func spareMemory(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	heap := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	for before, percent := uint64(0), 0; stage.Sleep(ctx, time.Second); {
		metrics.Read(heap)
		allocated := heap[0].Value.Uint64()
		if next := headroom(allocated-before, heap[1].Value.Uint64()); next != percent {
			percent = next
			debug.SetGCPercent(percent)
		}
		before = allocated
	}
}

// headroom is room for about one second's garbage.
func headroom(allocated, live uint64) int {
	return int(min(max(leastHeadroom, 100*allocated/max(1, live)), mostHeadroom))
}

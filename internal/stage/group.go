package stage

import (
	"sync"
	"time"

	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

const (
	// maxPause bounds what a wrong wall clock can add to log time over a restart.
	maxPause = time.Hour
	// maxLead is how far the local reckoning of log time may run ahead of the collector's.
	maxLead = 30 * time.Second
)

// Group is a Mirror's copy of one group.
type Group struct {
	Name string

	mu      sync.RWMutex
	replica *group.Replica
	// Log time was anchor at the monotonic instant anchored.
	anchor   schemas.LogTime
	anchored time.Time
	// checkpointed is the position of the last checkpoint, and checkpointedAt is when
	// that was logged or, with none, when this process first saw the group.
	checkpointed   uint64
	checkpointedAt time.Time
	claims         map[schemas.Role]uint64
	watchers       map[chan struct{}]struct{}
}

// Read calls read with the fold, which holds still meanwhile. It must not
// block, change the fold or call another method of the Group. Only the events
// and specs that the fold points to, which never change, may be kept after it returns.
func (g *Group) Read(read func(r *group.Replica, now schemas.LogTime)) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	read(g.replica, g.now())
}

// Now is the group's log time: the last window's, carried on by this process's monotonic clock.
func (g *Group) Now() schemas.LogTime {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.now()
}

func (g *Group) now() schemas.LogTime { return g.anchor.Add(time.Since(g.anchored)) }

// Watch returns a channel that gets a token after the fold has changed, and a function that ends the watch.
func (g *Group) Watch() (<-chan struct{}, func()) {
	changed := make(chan struct{}, 1)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.watchers[changed] = struct{}{}
	return changed, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.watchers, changed)
	}
}

func (g *Group) notify() {
	g.mu.RLock()
	defer g.mu.RUnlock()
	for changed := range g.watchers {
		signal(changed)
	}
}

func signal(changed chan<- struct{}) {
	select {
	case changed <- struct{}{}:
	default:
	}
}

// apply returns false for a record that the fold already had.
func (g *Group) apply(record group.Record) (fresh bool, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if record.Sequence <= g.replica.Position {
		return false, nil
	}
	before, born := g.replica.Now, g.replica.Born
	if err := g.replica.Apply(record); err != nil {
		return true, err
	}
	switch data := record.Data.(type) {
	case *schemas.Claim:
		g.claims[data.Role] = record.Sequence
	case *schemas.Checkpoint:
		g.checkpointed, g.checkpointedAt = min(data.Position, record.Sequence), time.Now()
	}
	if at := g.replica.Now; at != before || g.replica.Born != born {
		if lead := g.now().Sub(at); lead < 0 || lead > maxLead || g.replica.Born != born {
			g.anchor, g.anchored = at, time.Now()
		}
	}
	return true, nil
}

// resumeClock carries log time over the pause since the last window, which only the wall clock can measure.
func (g *Group) resumeClock() {
	g.mu.Lock()
	defer g.mu.Unlock()
	pause := min(max(0, time.Since(g.replica.Wall)), maxPause)
	g.anchor, g.anchored = g.replica.Now.Add(pause), time.Now()
}

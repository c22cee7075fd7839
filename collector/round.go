package collector

import (
	"iter"
	"time"

	"github.com/tideline/tideline/schemas"
)

const (
	// A source is on the beat if its last two samples were taken within beatGap.
	beatGap = 1500 * time.Millisecond
	// awaitedFor is how long after its last sample such a source is waited for.
	awaitedFor = 2 * time.Second
)

// A round is the wait for one beat's samples, so that a reading describes one moment.
type round struct {
	from schemas.LogTime
	// awaited counts the sources that it waits for, and heard those of them that have reported.
	awaited, heard int
	// passed says that the last round gave no reading.
	passed bool
}

// beaters are the sources that can be on the beat.
func (l *Ledger) beaters() iter.Seq[*source] {
	return func(yield func(*source) bool) {
		for _, m := range l.ordered {
			if !yield(&m.source) {
				return
			}
		}
		for _, node := range l.nodes {
			if !yield(node) {
				return
			}
		}
	}
}

// Await begins a round, in which the samples count that come at from or later.
func (l *Ledger) Await(now, from schemas.LogTime) {
	l.round.from, l.round.awaited, l.round.heard = from, 0, 0
	for s := range l.beaters() {
		s.news = false
		if s.awaited = s.onBeat && !s.latest.Leaving && now.Sub(s.heard) < awaitedFor; s.awaited {
			l.round.awaited++
		}
	}
}

func (r *round) hear(s *source, now schemas.LogTime) {
	if s.news = true; s.awaited && now >= r.from {
		s.awaited = false
		r.heard++
	}
}

// Complete says that the round awaits some sources, and all have reported.
func (l *Ledger) Complete() bool { return l.round.awaited > 0 && l.round.heard == l.round.awaited }

// EndRound returns the round's reading, or nil if over a third of the sources are
// late: to read their last second again would make a blip look longer than it
// was. It never returns nil twice running.
func (l *Ledger) EndRound(now schemas.LogTime) *Reading {
	late, all := 0, 0
	for s := range l.beaters() {
		if s.awaited && !s.news {
			late++
		}
		if s.fresh(now) {
			all++
		}
	}
	if l.round.passed = !l.round.passed && 3*late > all; l.round.passed {
		return nil
	}
	return l.Read(now)
}

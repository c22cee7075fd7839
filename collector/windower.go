// Package collector turns samples into windows. A Ledger keeps each source's
// latest values and sums them into a Reading once a second; a Windower gathers
// readings into the windows that go into the log.
package collector

import (
	"math"
	"slices"
	"time"

	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

const (
	// earlySpacing limits the rate of windows that close early.
	earlySpacing = 3 * time.Second
	// startWait is how long a new collector waits to hear from everyone. To
	// call them silent sooner would restart stabilization after every restart.
	startWait = 15 * time.Second
	// shortStartWait is how long it holds its first window back if the last
	// collector's is recent. For the rest of startWait, the unheard count as overdue.
	shortStartWait = 3 * time.Second
	// saturation is the mean CPU from which the true demand is hidden.
	saturation = 0.95
	// longAtCeiling is a run of saturated readings that noise does not make.
	longAtCeiling = 30
	// tickSlack keeps a tick that comes a little early from missing its window.
	tickSlack = 500 * time.Millisecond
)

// Reading is a group's load in one second.
type Reading struct {
	// Members, Serving, Warm, Dropped and Nodes are as in schemas.Window.
	Members, Serving, Warm, Dropped int
	Nodes                           map[string]int
	// Signals are in the order of Signals(state).
	Signals []SignalReading
}

// SignalReading is one signal's part of a Reading.
type SignalReading struct {
	// Present says that some source has a fresh value.
	Present bool
	// Total is the sum over the instances that report, or a per-group metric's value.
	Total float64
	// Initializing is the part of Total from initializing instances.
	Initializing float64
	// Reporting is how many members report, and WarmReporting how many warm
	// ones. A per-group metric needs neither.
	Reporting, WarmReporting int
	// Overdue is as in schemas.Load.
	Overdue int
	Sparse  bool
	Invalid string
}

// Signals are those that a group's readings hold: the policy's, and then CPU
// if the policy lacks it, so that a CPU policy can be tried on any log.
func Signals(state *group.State) []schemas.Signal {
	if slices.ContainsFunc(state.Signals, func(s schemas.Signal) bool { return s.Kind == schemas.KindCPU }) {
		return state.Signals
	}
	return append(slices.Clip(state.Signals), schemas.Signal{Name: schemas.SignalCPU, Kind: schemas.KindCPU, Target: saturation})
}

// Windower gathers one group's readings into windows. The zero value is ready for Sync.
type Windower struct {
	spec    *schemas.Group
	period  time.Duration
	tracks  []*track
	started bool
	// previous is the last window before this collector began, at began.
	previous *schemas.Window
	began    schemas.LogTime
	// listening says that the first reading has come, and opened is when the open window did.
	listening bool
	opened    schemas.LogTime
	// urgent says that the open window should close as soon as nextEarly allows.
	urgent    bool
	nextEarly schemas.LogTime
	dropped   int
}

type track struct {
	schemas.Signal
	level
	measure string
	// extra marks CPU that the policy does not use.
	extra bool
	// grain is the reciprocal of the finest digit that can matter to a size.
	grain float64
	// atCeiling is the readings running in which the same warm instances were saturated.
	atCeiling, warm int
	saturated       bool
	// overdue is the most of any reading in the open window.
	overdue int
}

// Sync takes up the group's spec. It is cheap when that has not changed.
func (w *Windower) Sync(state *group.State) {
	if state.Spec == w.spec {
		return
	}
	if w.spec == nil {
		w.previous = state.Window
	}
	w.spec, w.period = state.Spec, state.Spec.Window()
	old := w.tracks
	w.tracks = nil
	for i, signal := range Signals(state) {
		t := &track{measure: state.Measure(signal)}
		if at := slices.IndexFunc(old, func(o *track) bool { return o.Name == signal.Name && o.measure == t.measure }); at >= 0 {
			t = old[at]
		}
		t.Signal, t.extra = signal, i >= len(state.Signals)
		t.grain = math.Pow10(min(7-int(math.Floor(math.Log10(signal.Target))), 100))
		w.tracks = append(w.tracks, t)
	}
}

// Add takes one second's reading, and returns the window that it closes, or nil.
func (w *Windower) Add(now schemas.LogTime, reading *Reading) *schemas.Window {
	if !w.listening {
		w.listening, w.opened, w.began = true, now, now
	}
	w.dropped += reading.Dropped
	elapsed := now.Sub(w.opened) + tickSlack
	if !w.started && elapsed < startWait && !w.heardEveryone(reading, elapsed >= shortStartWait) {
		return nil
	}
	for i, t := range w.tracks {
		if t.read(&reading.Signals[i], reading.Warm) && !t.extra {
			w.urgent = true
		}
	}
	early := w.urgent && now >= w.nextEarly
	if w.started && !early && elapsed < w.period {
		return nil
	}
	if early {
		w.nextEarly = now.Add(earlySpacing - tickSlack)
	}
	return w.close(now, reading)
}

// heardEveryone makes do, if lenient, with some word of each signal that the previous window had, or with that window's.
func (w *Windower) heardEveryone(reading *Reading, lenient bool) bool {
	for i, t := range w.tracks {
		signal := &reading.Signals[i]
		switch {
		case t.extra, lenient && w.previous != nil && (signal.Present || w.before(t).Seconds == 0 || w.followsClosely()):
		case t.Kind.PerGroup() && !signal.Present, !t.Kind.PerGroup() && signal.Reporting < reading.Members:
			return false
		}
	}
	return true
}

// carries says whether the previous window's load still stands for a signal that has not been heard.
func (w *Windower) carries(now schemas.LogTime) bool {
	return now.Sub(w.began) < startWait && w.followsClosely()
}

// followsClosely says that the previous window stays fresh for as long as this collector waits.
func (w *Windower) followsClosely() bool {
	return w.previous != nil && w.began.Sub(w.previous.At) < schemas.Freshness-startWait
}

// before is a signal's load in the previous window, or the zero Load.
func (w *Windower) before(t *track) schemas.Load {
	if w.previous != nil && w.previous.Load(t.Name) != nil {
		return *w.previous.Load(t.Name)
	}
	return schemas.Load{}
}

// read says whether the reading calls for a decision at once.
func (t *track) read(r *SignalReading, warm int) bool {
	if t.overdue = max(t.overdue, r.Overdue); !r.Present {
		t.level, t.atCeiling, t.saturated = level{}, 0, false
		return false
	}
	p := point{total: r.Total, initializing: r.Initializing}
	var warmMean float64
	if t.Kind == schemas.KindGroupUtilization {
		p.total *= float64(warm)
	} else if r.WarmReporting > 0 {
		warmMean = max(0, r.Total-r.Initializing) / float64(r.WarmReporting)
		p.unreported = warmMean * float64(max(0, warm-r.WarmReporting))
	}
	// A queue's first value is news, as is its return after an outage.
	urgent := t.seen == 0 && t.Kind.PerGroup()
	urgent = t.add(p) || urgent
	if t.Kind != schemas.KindCPU {
		return urgent
	}
	ceiling := max(saturation, t.Target) - 1e-9
	if warmMean < ceiling || warm != t.warm {
		t.atCeiling = 0
	}
	if t.warm = warm; warmMean >= ceiling {
		t.atCeiling++
	}
	// The level must be there too, or noise under a high target would count. It
	// only creeps up on a ceiling that the readings cannot pass, so a long run will do.
	was := t.saturated
	t.saturated = t.atCeiling >= shiftReadings && t.mean >= ceiling*float64(warm) || t.atCeiling >= longAtCeiling
	return urgent || t.saturated && !was
}

func (w *Windower) close(now schemas.LogTime, reading *Reading) *schemas.Window {
	window := &schemas.Window{
		At: now, Members: reading.Members, Serving: reading.Serving, Warm: reading.Warm, Nodes: reading.Nodes, Dropped: w.dropped,
		Loads: make([]schemas.Load, 0, len(w.tracks)),
	}
	w.started, w.opened, w.urgent, w.dropped = true, now, false, 0
	for i, t := range w.tracks {
		r := &reading.Signals[i]
		if t.extra && !r.Present {
			continue
		}
		window.Loads = append(window.Loads, schemas.Load{Signal: t.Name, Sparse: r.Sparse, Invalid: r.Invalid})
		if r.Present {
			load := &window.Loads[len(window.Loads)-1]
			if t.fill(load, r, reading.Warm); now.Sub(w.began) < startWait && !t.Kind.PerGroup() {
				unheard := max(0, min(w.before(t).Reporting, reading.Members)-load.Reporting)
				load.Reporting, load.Overdue = load.Reporting+unheard, load.Overdue+unheard
			}
		} else if last := w.before(t); last.Seconds > 0 && r.Invalid == "" && w.carries(now) {
			last.Seconds, last.Overdue, last.Shift, last.Level, last.WarmLevel = 1, max(1, last.Reporting), "", 0, 0
			window.Loads[len(window.Loads)-1] = last
		}
	}
	return window
}

func (t *track) fill(load *schemas.Load, r *SignalReading, warm int) {
	t.close(load)
	load.Reporting, load.Saturated = r.Reporting, t.saturated
	load.Overdue, t.overdue = t.overdue, 0
	if t.Kind == schemas.KindGroupUtilization {
		load.Value, load.Reporting = r.Total, warm
	}
	// Digits that cannot change a size would only swell the log.
	for _, value := range [...]*float64{&load.Total, &load.Initializing, &load.Unreported, &load.Level, &load.WarmLevel} {
		*value = math.Round(*value*t.grain) / t.grain
	}
	load.Noise = math.Round(load.Noise*t.grain/1e4) / (t.grain / 1e4)
}

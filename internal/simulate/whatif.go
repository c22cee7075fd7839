package simulate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tideline/tideline/collector"
	"github.com/tideline/tideline/decider"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/replay"
	"github.com/tideline/tideline/schemas"
)

// The names of a what-if's two runs, unless WhatIf.Name is set.
const (
	recordedName = "recorded"
	triedName    = "what if"
)

// WhatIf reruns a group's recorded load under another policy. Set File, give
// Add each record of an export or a history, and call Finish.
type WhatIf struct {
	// File has the policy on trial. Without loadBalancer or windowSec, it keeps the recorded ones.
	File *schemas.Group
	// Name is that of its run.
	Name string
	// Since is when the trial starts. Earlier records only build up the history that it starts with.
	Since time.Time
	// BootTime defaults to the mean of the log's instances so far, and before the first to the recorded initialization period.
	BootTime *time.Duration
	// Price is that of an instance-hour, or 0.
	Price float64

	recorded *group.Replica
	boots    bootTimes
	// initialization is the recorded period at the start of the trial.
	initialization time.Duration
	loop           *loop
	// inputs are the recorded signals under spec, and seen says which of the signals on trial had data.
	spec   *schemas.Group
	inputs []input
	seen   []bool
	// lastAt and lastWall are the times of the last window that was played.
	lastAt        schemas.LogTime
	lastWall      time.Time
	actual, tried *scorer
	unknown       []Unknown
	// inheritedDue is when the instances that were booting at the start of the trial serve, at the latest.
	inheritedDue schemas.LogTime
	// lastServing is the recorded number of serving instances in the last window that was played.
	lastServing int
}

// An input is a recorded signal.
type input struct {
	schemas.Signal
	course
	// feeds is the signal on trial that gets its load, times factor, or else -1.
	feeds  int
	factor float64
}

// Add takes the next record. The first is a checkpoint, or the apply that created the group.
func (w *WhatIf) Add(record group.Record) (err error) {
	if w.recorded == nil {
		w.boots.created = map[string]schemas.LogTime{}
		w.recorded, err = replay.Start(record)
		return err
	}
	// The fold passes over a bad or repeated record, and so does the trial.
	if fresh := record.Sequence > w.recorded.Position; !fresh || !folds(w.recorded, record) {
		return nil
	}
	switch data := record.Data.(type) {
	case *schemas.Instances:
		w.boots.follow(data.Changes)
	case *schemas.Spec:
		if w.loop != nil && data.Action == schemas.ActionSeed {
			return w.loop.order(*data)
		}
	case *schemas.Window:
		if w.loop != nil {
			return w.play(data, record.Time)
		} else if !record.Time.Before(w.Since) && !w.recorded.Deleting {
			return w.begin(data, record.Time)
		}
	}
	return nil
}

func folds(replica *group.Replica, record group.Record) bool {
	return replica.Apply(record) == nil && replica.Exists()
}

// begin forks the recorded group, so that the trial has its history and its forecasts.
func (w *WhatIf) begin(window *schemas.Window, wall time.Time) error {
	checkpoint, err := w.recorded.Checkpoint()
	if err != nil {
		return err
	}
	fork, err := group.RestoreReplica(checkpoint, decider.New())
	if err != nil {
		return err
	}
	w.recorded.Follower = idle{} // from here on only its fold is of use
	w.initialization = fork.Spec.Initialization()
	file := *w.File
	file.LoadBalancer, file.WindowSec = cmp.Or(file.LoadBalancer, fork.Spec.LoadBalancer), cmp.Or(file.WindowSec, fork.Spec.WindowSec)
	l := newLoop(fork, window.Members, wall.UnixMilli())
	if err := l.apply(&file); err != nil {
		return err
	}
	// This also ends a pin: an operator's sizes are no part of a policy.
	if err := l.order(schemas.Spec{Action: schemas.ActionResize, Size: &window.Members}); err != nil {
		return err
	}
	w.inheritedDue, w.lastServing = l.now.Add(w.bootTime()), window.Serving
	l.fleet.booting.enter(window.Members-window.Serving, w.inheritedDue)
	l.fleet.initializing.enter(window.Members-window.Warm, l.now.Add(l.fleet.initialization))
	w.loop, w.seen, w.lastAt, w.lastWall = l, make([]bool, len(l.demands)), window.At, wall
	start := wall.Truncate(time.Second).UTC()
	w.actual, w.tried = newScorer(start, window.Members), newScorer(start, window.Members)
	return nil
}

type idle struct{}

func (idle) Follow(*group.State, group.Record)    {}
func (idle) Marshal() ([]byte, error)             { return nil, errors.ErrUnsupported }
func (idle) Unmarshal(*group.State, []byte) error { return errors.ErrUnsupported }

func (w *WhatIf) bootTime() time.Duration {
	if w.BootTime != nil {
		return *w.BootTime
	}
	return w.boots.mean(w.initialization)
}

func (w *WhatIf) syncInputs() {
	if w.spec == w.recorded.Spec {
		return
	}
	w.spec, w.inputs = w.recorded.Spec, nil
	for _, from := range collector.Signals(w.recorded.State) {
		in := input{Signal: from, feeds: -1}
		for i, to := range w.loop.replica.Signals {
			if factor := conversion(w.recorded.State, w.loop.replica.State, from, to); factor > 0 {
				in.feeds, in.factor = i, factor
			}
		}
		w.inputs = append(w.inputs, in)
	}
}

// play runs the seconds that a window covers.
func (w *WhatIf) play(window *schemas.Window, wall time.Time) error {
	l, from, fromWall := w.loop, w.lastAt, w.lastWall
	w.syncInputs()
	if pause := window.At.Sub(from); pause > schemas.Freshness || pause < 0 {
		w.lastAt, w.lastWall = window.At, wall
		w.doubt(Gap, fromWall, wall)
		return nil
	}
	seconds := int(window.At.Sub(from).Round(time.Second) / time.Second)
	w.lastAt, w.lastWall, l.fleet.bootTime = from.Add(time.Duration(seconds)*time.Second), wall, w.bootTime()
	if w.BootTime == nil { // the log shows when those came up, whatever the policy
		l.fleet.booting.release(window.Serving-w.lastServing, w.inheritedDue)
	}
	w.lastServing = window.Serving
	clear(l.demands)
	for i := range w.inputs {
		in := &w.inputs[i]
		load := window.Load(in.Name)
		if in.follow(window, load, in.Kind, seconds); in.known && in.feeds >= 0 {
			l.demands[in.feeds].known, w.seen[in.feeds] = true, true
		}
		if in.known && load.Saturated {
			w.doubt(Saturated, fromWall, wall)
		}
	}
	if slices.ContainsFunc(l.demands, func(d demand) bool { return !d.known }) {
		w.doubt(Missing, fromWall, wall)
	}
	for second := range seconds {
		now := from.Add(time.Duration(second+1) * time.Second)
		for i := range w.inputs {
			if in := &w.inputs[i]; in.feeds >= 0 {
				l.demands[in.feeds].total = in.factor * in.reading(second, now/1000%2 == 0)
			}
		}
		unixMilli := wall.UnixMilli() - int64(seconds-1-second)*1000
		if err := l.step(now, unixMilli); err != nil {
			return err
		}
		elapsed, busy := unixMilli/1000-w.actual.start.Unix(), w.busy(second)
		w.actual.add(elapsed, busy, window.Members, window.Serving)
		w.tried.add(elapsed, busy, l.fleet.size, l.fleet.serving())
	}
	return nil
}

// busy is the instances that the recorded load fills. A metric's utilization
// target says little of what fills one, so it serves only where nothing else does.
func (w *WhatIf) busy(second int) float64 {
	filled, atTarget := -1.0, 0.0
	for i := range w.inputs {
		switch in := &w.inputs[i]; {
		case !in.known:
		case in.Metric == "":
			filled = max(filled, in.level(second))
		case in.Kind == schemas.KindGroupAssignment:
			filled = max(filled, in.level(second)/in.Target)
		default:
			atTarget = max(atTarget, in.level(second)/in.Target)
		}
	}
	if filled < 0 {
		return atTarget
	}
	return filled
}

func (w *WhatIf) doubt(why Doubt, from, to time.Time) {
	// One window can raise two doubts, so the one that goes on is the last or the one before.
	for i := max(0, len(w.unknown)-2); i < len(w.unknown); i++ {
		if u := &w.unknown[i]; u.Why == why && u.To.Equal(from) {
			u.To = to
			return
		}
	}
	w.unknown = append(w.unknown, Unknown{from, to, why})
}

// Finish returns two runs: what happened, and what would have.
func (w *WhatIf) Finish() (*Report, error) {
	if w.loop == nil || w.actual.last == 0 {
		return nil, errors.New("the log has too few windows of load to try a policy on")
	}
	if i := slices.Index(w.seen, false); i >= 0 {
		return nil, fmt.Errorf("the log has no data on %s as this policy measures it: only CPU and the signals of the policy of the time are recorded",
			w.loop.replica.Signals[i].Name)
	}
	tried := w.tried.result(cmp.Or(w.Name, triedName), w.Price)
	tried.Notes = append([]string{bootNote(w.bootTime())}, cautions(w.File.AutoscalingPolicy, tried)...)
	report := &Report{Runs: []*Result{w.actual.result(recordedName, w.Price), tried}, Unknown: w.unknown}
	for _, kind := range []struct {
		why  Doubt
		note string
	}{
		{Saturated, "CPU was saturated for %s: the true demand is unknown there, and both runs may have left more of it unserved"},
		{Missing, "a signal had no data for %s: its demand is unknown there, and blocks scale-in in the trial too"},
		{Gap, "the log has no windows for %s: neither run counts that time"},
	} {
		if when := w.when(kind.why); when != "" {
			report.Notes = append(report.Notes, fmt.Sprintf(kind.note, when))
		}
	}
	return report, nil
}

// when sums up the times of one doubt, or is "" if there are none.
func (w *WhatIf) when(why Doubt) string {
	var total, longest time.Duration
	var at time.Time
	for _, u := range w.unknown {
		if length := u.To.Sub(u.From); u.Why == why {
			if total += length; length > longest {
				longest, at = length, u.From
			}
		}
	}
	if total == 0 {
		return ""
	}
	return fmt.Sprintf("%s, longest from %s", total.Round(time.Second), at.UTC().Format(time.RFC3339))
}

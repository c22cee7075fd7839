// Package simulate runs a policy against a trace or a recorded log, in a closed
// loop on virtual time. Only the instances are modelled: windows, schedules and
// decisions come from the cores that a live group runs on.
package simulate

import (
	"errors"
	"fmt"
	"time"

	"github.com/tideline/tideline/agents/schedule"
	"github.com/tideline/tideline/collector"
	"github.com/tideline/tideline/decider"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

var errNoPolicy = errors.New("the group file has no autoscalingPolicy")

// A demand is one signal's load in one second, summed over the group, as if
// there were instances enough to carry all of it.
type demand struct {
	total float64
	known bool
}

// A loop is a group whose decisions change the load that it sees.
type loop struct {
	replica  *group.Replica
	core     *decider.Core
	windower collector.Windower
	reading  collector.Reading
	fleet    fleet
	// demands has an entry for each signal of the policy. The caller sets them before each step.
	demands []demand
	// spread says of each signal that instances report their own shares of it.
	spread []bool

	now schemas.LogTime
	// unixMilli is the wall time, and schedulesDue when the schedules next change.
	unixMilli, schedulesDue int64
	// onDecision may be nil.
	onDecision func(*schemas.Decision)
	// onRecord may be nil. It is given all that a live group would have logged of load and decisions.
	onRecord func(group.Record)
}

// newLoop goes on from a replica, new or not, with size warm instances. Call apply next.
func newLoop(replica *group.Replica, size int, unixMilli int64) *loop {
	// The fleet stands in for the roster, and for whatever provider the file names.
	replica.Roster = group.Roster{}
	return &loop{replica: replica, core: decider.Of(replica), now: replica.Now, unixMilli: unixMilli, fleet: fleet{size: size}}
}

func (l *loop) apply(file *schemas.Group) error {
	if file.AutoscalingPolicy == nil {
		return errNoPolicy
	}
	spec := *file
	spec.Name, spec.Provider = l.replica.Name, &schemas.Provider{}
	if err := l.order(schemas.Spec{Action: schemas.ActionApply, Group: &spec, Size: new(l.fleet.size)}); err != nil {
		return err
	}
	state := l.replica.State
	l.windower.Sync(state)
	l.fleet.initialization = spec.Initialization()
	l.reading.Signals = make([]collector.SignalReading, len(collector.Signals(state)))
	l.demands = make([]demand, len(state.Signals))
	for _, signal := range state.Signals {
		l.spread = append(l.spread, state.FromAgents(signal))
	}
	return nil
}

// order logs an operator's word.
func (l *loop) order(spec schemas.Spec) error {
	spec.Revision, spec.At, spec.By = l.replica.Revision+1, l.now, "simulation"
	return l.log(&spec)
}

func (l *loop) wall() time.Time { return time.UnixMilli(l.unixMilli).UTC() }

func (l *loop) log(data schemas.Data) error {
	return l.fold(schemas.Event{Group: l.replica.Name, Time: l.wall(), Data: data})
}

func (l *loop) fold(event schemas.Event) error {
	record := group.NewRecord(event, l.replica.Position+1)
	if l.onRecord != nil {
		l.onRecord(record)
	}
	if err := l.replica.Apply(record); err != nil {
		return fmt.Errorf("at %s: %w", l.wall().Format(time.RFC3339), err)
	}
	return nil
}

// step plays one second: instances come up, load is read, and the group follows any decision at once.
func (l *loop) step(now schemas.LogTime, unixMilli int64) error {
	l.now, l.unixMilli = now, unixMilli
	l.fleet.advance(now)
	if unixMilli >= l.schedulesDue {
		if err := l.publishSchedules(); err != nil {
			return err
		}
	}
	l.read()
	if window := l.windower.Add(now, &l.reading); window != nil {
		if err := l.log(window); err != nil {
			return err
		}
	}
	if l.core.Due == 0 {
		return nil
	}
	event, _ := l.core.Decide(l.replica.State)
	if err := l.fold(event); err != nil {
		return err
	}
	l.fleet.resize(l.replica.Target, now)
	if l.onDecision != nil {
		l.onDecision(l.replica.Decision)
	}
	return nil
}

func (l *loop) publishSchedules() error {
	current, next := schedule.Evaluate(l.replica.Policy(), l.replica.Schedules, l.wall())
	if l.schedulesDue = next.UnixMilli(); next.IsZero() {
		l.schedulesDue = 1<<63 - 1
	}
	if current == l.replica.Schedules {
		return nil
	}
	return l.log(current)
}

// read is what the sources would report. Load spreads evenly over the instances
// that serve, one that boots reports 0, and none reports more CPU than it has.
func (l *loop) read() {
	r := &l.reading
	r.Members, r.Serving, r.Warm = l.fleet.size, l.fleet.serving(), l.fleet.warm()
	for i, d := range l.demands {
		kind, total := l.replica.Signals[i].Kind, d.total
		signal := &r.Signals[i]
		signal.Present, signal.Reporting, signal.WarmReporting, signal.Initializing = d.known, r.Members, r.Warm, 0
		switch {
		case !d.known:
			signal.Reporting, signal.WarmReporting, total = 0, 0, 0
		case kind == schemas.KindGroupUtilization:
			total /= float64(max(1, r.Serving))
		case !l.spread[i]:
		case r.Serving == 0:
			signal.Present, total = r.Members > 0, 0
		default:
			if kind == schemas.KindCPU && total > float64(r.Serving) {
				total = float64(r.Serving)
			}
			if r.Serving > r.Warm {
				signal.Initializing = total * float64(r.Serving-r.Warm) / float64(r.Serving)
			}
		}
		signal.Total = total
	}
}

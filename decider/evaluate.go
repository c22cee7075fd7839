package decider

import (
	"time"

	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

// An outcome is the result of one evaluation, with the steps that led to it.
type outcome struct {
	// Asks has an entry for each signal, and Leader is the one that asks for the most, or -1.
	Asks   []ask `json:"asks,omitempty"`
	Leader int   `json:"leader"`
	// Schedule is the active schedule with the highest minimum, and Scheduled that minimum.
	Schedule  string `json:"schedule,omitempty"`
	Scheduled int    `json:"scheduled,omitzero"`
	// Wanted is the most that anything asks for now, and WantedRule is what does.
	Wanted     int          `json:"wanted"`
	WantedRule schemas.Rule `json:"wantedRule,omitempty"`
	// Peak is the highest need of the stabilization period.
	Peak mark `json:"peak,omitzero"`
	// ControlPeak is the highest recommendation in the scale-in control's window.
	ControlPeak mark `json:"controlPeak,omitzero"`
	// Unlimited is the size before the minimum and the maximum.
	Unlimited       int          `json:"unlimited"`
	Recommended     int          `json:"recommended"`
	RecommendedRule schemas.Rule `json:"recommendedRule,omitempty"`
	Target          int          `json:"target"`
	Rule            schemas.Rule `json:"rule"`
	Notices         []notice     `json:"notices,omitempty"`
}

// A guess is a size that a surge or saturation asked for. It is not observed
// load, so it is held only until its instances are warm and the smoothed load
// has caught up, and never for longer than an observed peak would be.
type guess struct {
	mark
	Rule schemas.Rule `json:"rule"`
	// Founded is the size before the guess.
	Founded int `json:"founded"`
	// Waited is the last time that instances were still initializing.
	Waited schemas.LogTime `json:"waited"`
}

func (g *guess) expiry(spec *schemas.Group) schemas.LogTime {
	return min(g.Waited.Add(smoothing(spec)), g.At.Add(spec.AutoscalingPolicy.Stabilization()))
}

// startingSize is the target size, or the size that an operator has just asked for.
func startingSize(state *group.State) int {
	if state.Request != nil {
		return *state.Request
	}
	return state.Target
}

// currentSize is the number of instances that load is spread over.
func currentSize(state *group.State) int {
	switch {
	case state.Decision == nil:
		return startingSize(state)
	case !state.Managed() && state.Window != nil && state.Window.Members > 0:
		return state.Window.Members
	}
	return state.Target
}

func (c *Core) evaluate(state *group.State) {
	o := &c.Outcome
	*o = outcome{Asks: o.Asks[:0], Notices: o.Notices[:0], Leader: -1}
	if policy := state.Policy(); policy != nil {
		need := c.weighNeeds(state)
		c.recommend(state, policy, need)
		c.noticeStatus(state, policy)
	}
	c.setTarget(state)
	if state.Pin != nil {
		o.Notices = append(o.Notices, notice{Type: schemas.SizePinned})
	}
}

// weighNeeds sets what is wanted now, and returns the part of it that enters the history.
func (c *Core) weighNeeds(state *group.State) (need int) {
	o, size := &c.Outcome, c.sizes(state)
	want := func(size int, rule schemas.Rule) {
		if size > o.Wanted || o.WantedRule == "" {
			o.Wanted, o.WantedRule = size, rule
		}
	}
	most, missing := -1, false
	for i, s := range c.Signals {
		spec := &state.Signals[i]
		if c.Now.Sub(c.LastWindow) > schemas.Freshness {
			s.forgetLoad() // an operator's event has shown that the windows have stopped
		}
		var load *schemas.Load
		if !s.missing() {
			load = state.Window.Load(s.Name)
		}
		a := s.ask(spec, load, size)
		if !a.Missing {
			a.Forecast = s.predicted(spec, c.Wall)
		}
		if spec.Kind == schemas.KindCPU {
			a.Value = min(a.Value, 1) // the smoothed load may have been spread over more instances than are left
		}
		o.Asks = append(o.Asks, a)
		if missing = missing || a.Missing; a.Missing {
			continue
		}
		forecast := 0
		if spec.Predictive {
			forecast = a.Forecast
		}
		need = max(need, a.Need, forecast)
		if asked := max(a.Need, a.Guess, forecast); asked > most {
			most, o.Leader, o.WantedRule = asked, i, ""
			want(a.Need, schemas.RuleSignal)
			want(a.Guess, a.GuessRule)
			want(forecast, schemas.RuleForecast)
		}
		c.holdGuess(&a, size)
	}
	if o.Schedule, o.Scheduled = highestSchedule(state, c.Wall); o.Schedule != "" {
		need = max(need, o.Scheduled)
		want(o.Scheduled, schemas.RuleSchedule)
	}
	// Doubt blocks scale-in, and never scale-out.
	if held := max(size.current, state.Target); missing {
		need = max(need, held)
		want(held, schemas.RuleSignalMissing)
	} else if 4*state.Roster.Failing > state.Target {
		need = max(need, held)
		want(held, schemas.RuleUnhealthy)
	}
	want(0, schemas.RuleSchedule) // a policy of schedules alone, none of them active
	return need
}

// sizes also lets the guess lapse.
func (c *Core) sizes(state *group.State) sizes {
	size := sizes{current: currentSize(state)}
	if size.founded = size.current; state.Window != nil {
		size.warm = state.Window.Warm
	}
	if g := &c.Guess; g.Size > 0 {
		if size.warm < min(g.Size, state.Target) {
			g.Waited = c.Now
		}
		if c.Now >= g.expiry(state.Spec) {
			*g = guess{} // any of its instances that are still silent may carry load, and now count so
		} else {
			size.founded = min(size.current, max(g.Founded, c.Needs.over(state.Policy().Stabilization(), c.Now).Size))
		}
	}
	return size
}

func (c *Core) holdGuess(a *ask, size sizes) {
	if a.Guess > 0 && a.Guess >= c.Guess.Size {
		c.Guess = guess{mark: mark{a.Guess, c.Now}, Rule: a.GuessRule, Founded: size.founded, Waited: c.Now}
	}
}

// scheduleGrace is how long a schedule outlasts its end if no event replaces it,
// so that one which follows it without a break leaves no hole.
const scheduleGrace = 5 * time.Second

func highestSchedule(state *group.State, wall time.Time) (name string, size int) {
	if state.Schedules == nil {
		return "", 0
	}
	for _, active := range state.Schedules.Active {
		// The policy is the newer word on a schedule that was just changed.
		schedule, ok := state.Policy().ScalingSchedules[active.Name]
		if ok && !schedule.Disabled && wall.Before(active.Until.Add(scheduleGrace)) && (name == "" || schedule.MinRequiredReplicas > size) {
			name, size = active.Name, schedule.MinRequiredReplicas
		}
	}
	return name, size
}

// recommend applies stabilization, the scale-in control and the limits, in that order.
func (c *Core) recommend(state *group.State, policy *schemas.Policy, need int) {
	o := &c.Outcome
	size, rule := o.Wanted, o.WantedRule
	raise := func(to int, why schemas.Rule) {
		if to > size {
			size, rule = to, why
		}
	}
	stabilization := policy.Stabilization()
	c.Needs.add(need, c.Now, stabilization)
	o.Peak = c.Needs.over(stabilization, c.Now)
	raise(o.Peak.Size, schemas.RuleStabilization)
	raise(c.Guess.Size, c.Guess.Rule)
	o.Unlimited = size
	if control := policy.ScaleInControl; control != nil {
		o.ControlPeak = c.Recommended.over(control.Window(), c.Now)
		raise(o.ControlPeak.Size-control.MaxScaledInReplicas.Of(o.ControlPeak.Size), schemas.RuleScaleInControl)
	}
	// A peak that only equals the minimum is not what holds the size.
	if least := policy.Min(); size < least || size == least && o.Wanted < least {
		size, rule = least, schemas.RuleMinimum
	}
	if size > policy.MaxNumReplicas {
		size, rule = policy.MaxNumReplicas, schemas.RuleMaximum
	}
	o.Recommended, o.RecommendedRule = size, rule
	c.Recommended.add(size, c.Now, 0)
	if state.Decision == nil && o.Recommended == startingSize(state) && rule == schemas.RuleSignalMissing && size == policy.Min() {
		o.RecommendedRule = schemas.RuleMinimum // a new group has had no chance to report
	}
}

// lateWindow is how long a time that no window covers shows that the collector or the bus was away.
const lateWindow = 4 * time.Second

// noteOverdue makes a scale-in wait for late reports, as in an outage of the bus, and then
// until the old values have left the smoothed load. It stays out of the history.
func (c *Core) noteOverdue(state *group.State, window *schemas.Window) {
	spared := overdue(state)
	covered := state.Spec.Window()
	for i := range window.Loads {
		covered = max(covered, time.Duration(window.Loads[i].Seconds)*time.Second)
	}
	if window.At.Sub(c.LastWindow) > covered+lateWindow {
		spared = schemas.MaxGroupSize
	}
	if spared >= c.Overdue.Size || window.At.Sub(c.Overdue.At) > smoothing(state.Spec) {
		c.Overdue = mark{spared, window.At}
	}
}

// overdue is how many instances the last window's late reports could hide the need of.
func overdue(state *group.State) (spared int) {
	for _, signal := range state.Signals {
		switch load := state.Window.Load(signal.Name); {
		case load == nil || load.Overdue <= 0:
		case signal.Kind.PerGroup():
			return schemas.MaxGroupSize
		default:
			spared = max(spared, min(load.Overdue, schemas.MaxGroupSize))
		}
	}
	return spared
}

// latestNeed goes by the last window alone. The smoothed load lags a rise, so no scale-in goes below this.
func (c *Core) latestNeed(state *group.State) (need int) {
	for i, s := range c.Signals {
		if !s.missing() {
			need = max(need, sizeFor(s.Recent[len(s.Recent)-1].Warm/state.Signals[i].Target))
		}
	}
	return need
}

// setTarget applies the mode and the operator's word.
func (c *Core) setTarget(state *group.State) {
	o, policy := &c.Outcome, state.Policy()
	o.Target, o.Rule = startingSize(state), schemas.RuleMode
	if policy == nil {
		o.Rule = schemas.RuleNoAutoscaler
	}
	if o.Target != state.Target {
		o.Rule = schemas.RuleManual
	}
	stabilization := 10 * time.Minute
	if policy != nil {
		stabilization = policy.Stabilization()
		if mode := policy.ModeInForce(); mode == schemas.ModeOn || mode != schemas.ModeOff && o.Recommended >= o.Target {
			held := min(o.Target, policy.MaxNumReplicas, o.Recommended+c.Overdue.Size)
			if o.Target, o.Rule = o.Recommended, o.RecommendedRule; held > o.Target {
				o.Target, o.Rule = held, schemas.RuleOverdue
			}
			if latest := min(startingSize(state), policy.MaxNumReplicas, c.latestNeed(state)); latest > o.Target {
				o.Target, o.Rule = latest, schemas.RuleLatestLoad
			}
		}
	}
	if state.Pin != nil {
		o.Target, o.Rule = state.Pin.Size, schemas.RulePinned
	}
	// What was found at the provider is not deleted on the word of an old log, whatever its limits were.
	if adopted := c.Adopted; !c.Reseed && c.Now.Sub(adopted.At) >= stabilization {
		c.Adopted = mark{}
	} else if adopted.Size > o.Target || adopted.Size == o.Target && o.Target > state.Target {
		o.Target, o.Rule = adopted.Size, schemas.RuleAdopted
	}
}

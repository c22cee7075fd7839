// Package health checks a group's instances and asks for the repair of those
// that fail. It checks them all in one round, so that its Core can tell one
// broken instance from a shared cause, and both from its own blindness.
package health

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

// Target is an instance to check.
type Target struct {
	Name, Incarnation, Address string
	// Port is the instance's own, or 0.
	Port int
}

// Result is the outcome of one check.
type Result struct {
	Target
	// State is Healthy, Unhealthy or HealthTimeout.
	State  schemas.HealthState
	Detail string
	// Unreachable says that the instance's host did not answer at all, not even to refuse.
	Unreachable bool
}

// Core judges one group's checks. The zero value is ready.
type Core struct {
	// streaks are by incarnation.
	streaks map[string]*streak
	round   int
}

type streak struct {
	passes, failures int
	passedOnce       bool
	round            int
}

// Targets are the instances that the next round checks.
func Targets(state *group.State) (targets []Target) {
	for _, i := range state.Roster.Instances {
		if (i.State == schemas.Starting || i.State == schemas.Running) && i.Address != "" {
			targets = append(targets, Target{i.Name, i.Incarnation, i.Address, i.Port})
		}
	}
	return targets
}

// NeedsLive says whether Judge needs the collector's view to tell whose fault a round is.
func NeedsLive(results []Result) bool {
	return len(results) > 0 && !slices.ContainsFunc(results, func(r Result) bool { return r.State == schemas.Healthy })
}

// A finding is an instance and its verdict after this round.
type finding struct {
	*group.Instance
	verdict schemas.Verdict
}

// Judge takes a round's results, and returns the event to log, or nil if there
// is no news. The live view may be nil. The group must have autohealing.
func (c *Core) Judge(state *group.State, now schemas.LogTime, results []Result, live *schemas.Live) *schemas.Health {
	findings := c.tally(state, now, results)
	event := &schemas.Health{At: now}
	if why := cutOff(state, results, live); why != "" {
		// The verdicts would be about the checker, so the earlier ones stand.
		if slices.ContainsFunc(findings, func(f finding) bool { return f.verdict.State.Failing() }) {
			event.StatusDetails = []schemas.StatusDetail{{Type: schemas.CheckerCutOff, Message: "Every health check fails, but " + why + ". Nothing is recreated."}}
		}
		for i, f := range findings {
			findings[i].verdict = standing(f.Instance)
		}
	} else {
		event.StatusDetails = chooseRepairs(state, findings)
	}
	for _, f := range findings {
		if f.verdict.State != cmp.Or(f.Health, schemas.HealthUnknown) || f.verdict.Repair != f.Repair {
			event.Verdicts = append(event.Verdicts, f.verdict)
		}
	}
	if len(event.Verdicts) == 0 && slices.Equal(event.StatusDetails, state.HealthStatus) {
		return nil
	}
	return event
}

// standing is the verdict that the log has, with no repair asked for.
func standing(i *group.Instance) schemas.Verdict {
	return schemas.Verdict{Instance: i.Name, Incarnation: i.Incarnation, State: cmp.Or(i.Health, schemas.HealthUnknown), Detail: i.HealthDetail}
}

func (c *Core) tally(state *group.State, now schemas.LogTime, results []Result) []finding {
	if c.round++; c.streaks == nil {
		c.streaks = map[string]*streak{}
	}
	healing := state.Spec.AutoHealing
	toPass, toFail := healing.HealthCheck.Thresholds()
	findings := make([]finding, 0, len(results))
	for _, result := range results {
		instance := state.Roster.Find(result.Name)
		if instance == nil || instance.Incarnation != result.Incarnation || !instance.InService() {
			continue
		}
		s := c.streaks[result.Incarnation]
		if s == nil {
			s = &streak{passedOnce: instance.Health != ""}
			c.streaks[result.Incarnation] = s
		}
		switch s.round = c.round; {
		case result.State == schemas.Healthy:
			s.passes, s.failures, s.passedOnce = s.passes+1, 0, true
		case s.passedOnce || now.Sub(instance.Started) >= healing.InitialDelay():
			s.passes, s.failures = 0, s.failures+1
		}
		verdict := standing(instance)
		if s.passes >= toPass || s.failures >= toFail {
			verdict.State, verdict.Detail = result.State, result.Detail
		}
		// One that has begun to pass again gets the chance to finish.
		verdict.Repair = verdict.State.Failing() && s.failures > 0
		findings = append(findings, finding{instance, verdict})
	}
	maps.DeleteFunc(c.streaks, func(_ string, s *streak) bool { return s.round != c.round })
	return findings
}

// cutOff says what shows that the checker is at fault, or "" if nothing does.
func cutOff(state *group.State, results []Result, live *schemas.Live) string {
	if !NeedsLive(results) {
		return ""
	} else if live == nil {
		return "the collector does not answer either, so the fault may be on this side"
	}
	// One instance that is really down must not cost the others their protection.
	alive, down := 0, 0
	for _, result := range results {
		instance, news := state.Roster.Find(result.Name), live.Instances[result.Name]
		switch {
		case instance == nil:
		case instance.State != schemas.Running && (live.Balancers > 0 || !result.Unreachable || !news.Reporting):
			// It may be booting, and no balancer has it yet.
		case live.Balancers > 0 && news.Up && (news.Reporting || !instance.Reported), live.Balancers == 0 && news.Reporting && result.Unreachable:
			alive++
		default:
			down++
		}
	}
	switch {
	case alive == 0 || alive < down:
		return ""
	case live.Balancers > 0:
		return "the agents report and the load balancer sees the instances up, so the checker is probably cut off"
	}
	return "the agents report from hosts that the checker cannot reach at all, so it is probably cut off"
}

// chooseRepairs leaves Repair set on only as many findings as may be repaired at once.
func chooseRepairs(state *group.State, findings []finding) []schemas.StatusDetail {
	limit := max(1, state.Target/4)
	room := limit - state.Roster.Count(func(i *group.Instance) bool {
		return i.Cause == schemas.CauseUnhealthy && i.Counts() && (!i.InService() || !i.Ready && !i.Health.Failing())
	})
	// Those that are asked for, or have been recreated in vain, go first: while
	// recreating does not help, the rest are left to recover.
	rank := func(f finding) int {
		if f.Repair || f.Cause == schemas.CauseUnhealthy && !f.Ready {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(findings, func(a, b finding) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a.HealthSince, b.HealthSince)) })
	overloaded, waiting := awaitingCapacity(state), 0
	for i := range findings {
		f := &findings[i]
		if f.Cause == schemas.CauseUnhealthy && !f.Ready && !f.Health.Failing() && f.verdict.State.Failing() {
			room++ // its repair has just ended, by failing again
		}
		switch {
		case !f.verdict.Repair:
		case overloaded && f.verdict.State == schemas.HealthTimeout:
			f.verdict.Repair = false
		case room <= 0:
			f.verdict.Repair = false
			waiting++
		default:
			room--
		}
	}
	if waiting == 0 {
		return nil
	}
	return []schemas.StatusDetail{{Type: schemas.RepairsLimited, Message: fmt.Sprintf(
		"%d failing instances wait their turn: at most %d are recreated at once, in case the cause is shared.", waiting, limit)}}
}

// awaitingCapacity says that the group is saturated and that more instances are on their way.
func awaitingCapacity(state *group.State) bool {
	w := state.Window
	if w == nil || w.Warm >= state.Target {
		return false
	}
	cpu, balancer := w.Load(schemas.SignalCPU), w.Load(schemas.SignalBalancer)
	return cpu != nil && cpu.Saturated || balancer != nil && balancer.Total > 0 && balancer.Total >= float64(w.Serving)
}

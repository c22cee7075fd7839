package scenario

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tideline/tideline/internal/world"
	"github.com/tideline/tideline/schemas"
)

// Failure is the first moment at which an expect step did not hold.
type Failure struct {
	Line int `json:"line"`
	// At is the time from the start.
	At       string `json:"at"`
	Field    string `json:"field"`
	Expected string `json:"expected"`
	Actual   string `json:"actual"`
	// Reason is the decider's at that moment.
	Reason string `json:"reason"`
}

// Run plays the scenario on the real cores, and returns a failure for each expect step that did not hold.
func (s *Scenario) Run() ([]Failure, error) {
	w, err := world.New(world.Config{Group: &s.Group, Size: s.Size, Start: *s.Start, BootTime: *s.BootTime, BootCPU: s.BootCPU})
	if err != nil {
		return nil, err
	}
	failures := []Failure{}
	var expecting []*Step
	for next, work := 0, 0; next < len(s.Steps) || len(expecting) > 0; {
		now := w.Elapsed()
		for ; next < len(s.Steps) && s.Steps[next].at <= now; next++ {
			if step := &s.Steps[next]; step.Expect != nil {
				expecting = append(expecting, step)
			} else if slices.ContainsFunc(expecting, func(e *Step) bool { return e.until <= now }) {
				break // an expect above it ends now, and comes first
			} else if err := step.play(w); err != nil {
				return nil, fmt.Errorf("line %d: %w", step.line, err)
			}
		}
		if work += 1 + len(w.Fleet.Machines) + len(expecting); work > MaxWork {
			return nil, fmt.Errorf("at %s: %s", now, tooLarge)
		}
		if w.Tick(); w.Err != nil {
			return nil, w.Err
		}
		expecting = slices.DeleteFunc(expecting, func(step *Step) bool {
			failure, failed := step.verify(w, now)
			if failed {
				failures = append(failures, failure)
			}
			return failed || now >= step.until
		})
	}
	return failures, nil
}

func (step *Step) play(w *world.World) error {
	switch {
	case step.Load != nil:
		if step.Load.CPU != nil {
			w.Load.CPU = *step.Load.CPU
		}
		if step.Load.LB != nil {
			w.Load.Balancer = *step.Load.LB
		}
		w.Load.InstanceMetrics = merge(w.Load.InstanceMetrics, step.Load.InstanceMetrics)
		w.Load.GroupMetrics = merge(w.Load.GroupMetrics, step.Load.GroupMetrics)
	case step.file != nil:
		return w.Apply(step.file)
	case step.Resize != nil:
		return w.Operate(&schemas.Spec{Action: schemas.ActionResize, Size: step.Resize})
	case step.Unhealthy != nil:
		left := *step.Unhealthy
		for _, m := range w.Fleet.Machines {
			if left > 0 && m.Serving() {
				m.Unhealthy, left = true, left-1
			}
		}
	default:
		for i, m := range w.Fleet.Machines {
			m.Silent = i < step.silent
		}
		w.Fleet.OnCreate = func(m *world.Machine) { m.Silent = step.silent == math.MaxInt }
	}
	return nil
}

func (step *Step) verify(w *world.World, now time.Duration) (Failure, bool) {
	fail := func(field string, expected, actual any) (Failure, bool) {
		return Failure{step.line, now.String(), field, fmt.Sprint(expected), fmt.Sprint(actual), w.Explain().Reason}, true
	}
	state, e := w.State(), step.Expect
	if e.RecommendedSize != nil && state.Decision.RecommendedSize == nil {
		return fail("recommendedSize", e.RecommendedSize, "none")
	}
	for _, check := range []struct {
		field    string
		expected *Range
		actual   func() int
	}{
		{"recommendedSize", e.RecommendedSize, func() int { return *state.Decision.RecommendedSize }},
		{"targetSize", e.TargetSize, func() int { return state.Target }},
		{"serving", e.Serving, func() int { return w.Fleet.Count((*world.Machine).Serving) }},
		{"recreated", e.Recreated, func() int { return w.Fleet.Recreated }},
	} {
		if check.expected == nil {
			continue
		}
		if actual := check.actual(); actual < check.expected.Low || actual > check.expected.High {
			return fail(check.field, check.expected, actual)
		}
	}
	if len(e.Status) == 0 {
		return Failure{}, false
	}
	var present []schemas.StatusType
	_, details := state.Status()
	for _, detail := range details {
		present = append(present, detail.Type)
	}
	if slices.ContainsFunc(e.Status, func(kind schemas.StatusType) bool { return !slices.Contains(present, kind) }) {
		return fail("status", e.Status, present)
	}
	return Failure{}, false
}

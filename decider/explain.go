package decider

import (
	"fmt"
	"strings"
	"time"

	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

// Explanation says why a group has its size, and what would change it.
type Explanation struct {
	Group string `json:"group"`
	// Time and Position are those of the last event evaluated.
	Time            time.Time    `json:"time"`
	Position        uint64       `json:"position"`
	TargetSize      int          `json:"targetSize"`
	RecommendedSize *int         `json:"recommendedSize,omitempty"`
	Rule            schemas.Rule `json:"rule"`
	Reason          string       `json:"reason"`
	// Signals are the figures behind Asks.
	Signals []schemas.SignalNeed `json:"signals"`
	// Asks has a sentence for each signal and for the highest active schedule.
	Asks []string `json:"asks"`
	// Forecasts has an entry for each signal, predictive or not.
	Forecasts []ForecastScore `json:"forecasts,omitempty"`
	// ScaleOut and ScaleIn say what each would take.
	ScaleOut string `json:"scaleOut"`
	ScaleIn  string `json:"scaleIn"`
	// NextScaleIn is the earliest time for one, if only time holds it back.
	NextScaleIn   *time.Time             `json:"nextScaleIn,omitempty"`
	StatusDetails []schemas.StatusDetail `json:"statusDetails"`
}

// Explain describes the last evaluation of a group that exists.
func (c *Core) Explain(state *group.State) Explanation {
	e := Explanation{Group: state.Name, Time: c.Wall, Position: c.Input, Signals: []schemas.SignalNeed{}, Asks: []string{}}
	_, e.StatusDetails = state.Status()
	if state.Deleting {
		e.Rule, e.Reason = schemas.RuleManual, "The group is being deleted."
		return e
	}
	d := c.describe(state)
	e.TargetSize, e.RecommendedSize, e.Rule, e.Reason, e.Signals = d.TargetSize, d.RecommendedSize, d.Rule, d.Reason, d.Signals
	o := &c.Outcome
	for i := range o.Asks {
		e.Asks = append(e.Asks, capitalize(o.Asks[i].explain(&state.Signals[i]))+".")
	}
	if o.Schedule != "" {
		e.Asks = append(e.Asks, fmt.Sprintf("Schedule %s asks for %d.", o.Schedule, o.Scheduled))
	}
	e.Forecasts = c.scoreForecasts(state)
	e.ScaleOut, e.ScaleIn = c.explainScaleOut(state), c.explainScaleIn(state)
	if next := c.nextScaleIn(state); next > c.Now && c.brake(state) == "" && o.Rule != schemas.RuleMode {
		e.NextScaleIn = new(c.Wall.Add(next.Sub(c.Now)))
	}
	return e
}

func (a *ask) explain(spec *schemas.Signal) string {
	switch {
	case a.Missing:
		return fmt.Sprintf("there is no data on %s, which asks for the present %d", signalWords(spec.Name), a.Need)
	case a.Guess > a.Need:
		return a.words(spec, a.GuessRule)
	}
	return a.words(spec, schemas.RuleSignal)
}

// brake says what keeps the size from following the load at all, if anything does.
func (c *Core) brake(state *group.State) string {
	switch policy := state.Policy(); {
	case state.Pin != nil:
		return fmt.Sprintf("Not while the size is pinned, which ends in %s.", spell(state.Pin.Until.Sub(c.Now)))
	case policy == nil:
		return "Only by tideline resize, since there is no policy."
	case policy.ModeInForce() == schemas.ModeOff:
		return "Only by tideline resize, since the mode is OFF."
	}
	return ""
}

func (c *Core) explainScaleOut(state *group.State) string {
	if brake := c.brake(state); brake != "" {
		return brake
	}
	size := c.Outcome.Target
	if size >= state.Policy().MaxNumReplicas {
		return fmt.Sprintf("Not until the maximum of %d is raised.", state.Policy().MaxNumReplicas)
	}
	var triggers []string
	for i := range state.Signals {
		switch spec := &state.Signals[i]; {
		case spec.Kind == schemas.KindGroupAssignment:
			triggers = append(triggers, fmt.Sprintf("%s is above %s", signalWords(spec.Name), amount(spec, float64(spec.Target*float64(size)))))
		case size > 0:
			triggers = append(triggers, fmt.Sprintf("%s is above %s with all %d instances warm", signalWords(spec.Name), amount(spec, spec.Target), size))
		case spec.Kind.PerGroup():
			triggers = append(triggers, signalWords(spec.Name)+" is above 0")
		}
	}
	if len(state.Policy().ScalingSchedules) > 0 {
		triggers = append(triggers, fmt.Sprintf("a schedule asks for more than %d", size))
	}
	if len(triggers) == 0 {
		return "Only by a higher minimum or tideline resize, since no instance is there to report."
	}
	return "As soon as " + strings.Join(triggers, ", or ") + "."
}

func (c *Core) explainScaleIn(state *group.State) string {
	if brake := c.brake(state); brake != "" {
		return brake
	}
	o, policy := &c.Outcome, state.Policy()
	wait := spell(policy.Stabilization())
	switch next := c.nextScaleIn(state); {
	case policy.ModeInForce() != schemas.ModeOn:
		return fmt.Sprintf("Not in mode %s.", policy.Mode)
	case o.Target <= policy.Min():
		return fmt.Sprintf("Not below the minimum of %d.", policy.Min())
	case next > c.Now:
		return fmt.Sprintf("In %s at the earliest, if the need stays under %d.", spell(next.Sub(c.Now)), o.Target)
	case o.WantedRule == schemas.RuleSignalMissing:
		return fmt.Sprintf("No sooner than %s after the missing data returns.", wait)
	case o.WantedRule == schemas.RuleUnhealthy:
		return fmt.Sprintf("No sooner than %s after three quarters of the instances pass their check again.", wait)
	case o.WantedRule == schemas.RuleSchedule:
		return fmt.Sprintf("No sooner than %s after schedule %s ends.", wait, o.Schedule)
	}
	return fmt.Sprintf("Once the need has stayed under %d for %s.", o.Target, wait)
}

// nextScaleIn is when the past stops holding the size up, if the need stays as it is.
// It is 0 when the present holds it up, or nothing does.
func (c *Core) nextScaleIn(state *group.State) (next schemas.LogTime) {
	o, policy := &c.Outcome, state.Policy()
	if policy == nil {
		return 0
	}
	size := max(o.Recommended, min(o.Target, c.Adopted.Size))
	if max(o.Wanted, policy.Min()) >= size {
		return 0
	}
	for _, peak := range c.Needs {
		if peak.Size >= size {
			next = max(next, peak.At.Add(policy.Stabilization()))
		}
	}
	if c.Adopted.Size >= size {
		next = max(next, c.Adopted.At.Add(policy.Stabilization()))
	}
	if c.Guess.Size >= size {
		next = max(next, c.Guess.expiry(state.Spec))
	}
	if control := policy.ScaleInControl; control != nil {
		for _, peak := range c.Recommended {
			if peak.Size-control.MaxScaledInReplicas.Of(peak.Size) >= size {
				next = max(next, peak.At.Add(control.Window()))
			}
		}
	}
	return next
}

// Text is the explanation for a terminal.
func (e Explanation) Text() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s has a target size of %d", e.Group, e.TargetSize)
	if e.RecommendedSize != nil && *e.RecommendedSize != e.TargetSize {
		fmt.Fprintf(&b, " and a recommended size of %d", *e.RecommendedSize)
	}
	fmt.Fprintf(&b, ", as of %s.\n%s (%s)\n", e.Time.Format(time.RFC3339), e.Reason, e.Rule)
	section := func(title string, lines ...string) {
		if len(lines) > 0 && lines[0] != "" {
			fmt.Fprintf(&b, "\n%s\n  %s\n", title, strings.Join(lines, "\n  "))
		}
	}
	section("What asks for instances", e.Asks...)
	section("Next scale-out", e.ScaleOut)
	section("Next scale-in", e.ScaleIn)
	var forecasts, status []string
	for _, score := range e.Forecasts {
		forecasts = append(forecasts, score.Summary)
	}
	section("Forecast", forecasts...)
	for _, detail := range e.StatusDetails {
		status = append(status, fmt.Sprintf("%s: %s", detail.Type, detail.Message))
	}
	section("Status", status...)
	return b.String()
}

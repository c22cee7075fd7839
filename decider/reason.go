package decider

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

// describe puts the outcome into the form of a decision.
func (c *Core) describe(state *group.State) *schemas.Decision {
	o := &c.Outcome
	d := &schemas.Decision{
		TargetSize: o.Target, PreviousTargetSize: state.Target, Rule: o.Rule,
		Signals:       c.SignalNeeds(state),
		StatusDetails: make([]schemas.StatusDetail, len(o.Notices)),
		Position:      c.Input, DueSince: c.Due, At: c.Now, RulesVersion: RulesVersion,
	}
	if c.Autoscaling {
		d.RecommendedSize = new(o.Recommended)
	}
	for i, n := range o.Notices {
		d.StatusDetails[i] = schemas.StatusDetail{Type: n.Type, Message: n.message(state)}
	}
	d.Reason = capitalize(c.targetReason(state)) + "."
	return d
}

// SignalNeeds are the signals' parts in the last evaluation, which may be later than the last decision.
func (c *Core) SignalNeeds(state *group.State) []schemas.SignalNeed {
	if state.Deleting {
		return nil // it is no longer evaluated
	}
	o := &c.Outcome
	needs := make([]schemas.SignalNeed, len(o.Asks))
	for i, a := range o.Asks {
		spec := &state.Signals[i]
		needs[i] = schemas.SignalNeed{Signal: spec.Name, Target: spec.Target, Need: max(a.Need, a.Guess), Forecast: a.Forecast, Leading: i == o.Leader}
		if !a.Missing {
			needs[i].Value = new(significant(a.Value, 6))
		}
	}
	return needs
}

func (c *Core) targetReason(state *group.State) string {
	o := &c.Outcome
	switch o.Rule {
	case schemas.RuleNoAutoscaler:
		return fmt.Sprintf("the group has no autoscaling policy, and keeps its size of %d", o.Target)
	case schemas.RuleManual:
		return fmt.Sprintf("an operator set the size to %d", o.Target)
	case schemas.RulePinned:
		return fmt.Sprintf("an operator pinned the size at %d, for %s more", o.Target, spell(state.Pin.Until.Sub(c.Now)))
	case schemas.RuleAdopted:
		return fmt.Sprintf("the log is older than the fleet, so its %d instances stay for one stabilization period", o.Target)
	case schemas.RuleOverdue:
		return fmt.Sprintf("%d stay until overdue reports arrive, where %d is recommended: %s", o.Target, o.Recommended, c.recommendedReason(state))
	case schemas.RuleLatestLoad:
		return fmt.Sprintf("%d stay since the latest load needs them, where %d is recommended: %s", o.Target, o.Recommended, c.recommendedReason(state))
	case schemas.RuleMode:
		return fmt.Sprintf("mode %s keeps %d where %d is recommended: %s", state.Policy().ModeInForce(), o.Target, o.Recommended, c.recommendedReason(state))
	default:
		return c.recommendedReason(state)
	}
}

func (c *Core) recommendedReason(state *group.State) string {
	o, policy := &c.Outcome, state.Policy()
	wanted := c.wantedReason(state)
	switch o.RecommendedRule {
	case schemas.RuleMinimum:
		if state.Decision == nil {
			return fmt.Sprintf("the group starts at its minimum of %d", o.Recommended)
		}
		return fmt.Sprintf("%s, and the minimum is %d", wanted, o.Recommended)
	case schemas.RuleMaximum:
		if o.Wanted <= o.Recommended {
			return fmt.Sprintf("%s, and recent need of more is cut to the maximum of %d", wanted, o.Recommended)
		}
		return fmt.Sprintf("%s, but the maximum is %d", wanted, o.Recommended)
	case schemas.RuleStabilization:
		return fmt.Sprintf("%s, but stabilization keeps the recent peak of %d for %s more", wanted, o.Recommended, spell(c.nextScaleIn(state).Sub(c.Now)))
	case schemas.RuleScaleInControl:
		return fmt.Sprintf("%s, but the scale-in control allows only %d fewer than the peak of %d within %s",
			wanted, o.ControlPeak.Size-o.Recommended, o.ControlPeak.Size, spell(policy.ScaleInControl.Window()))
	}
	if o.Recommended > o.Wanted {
		return fmt.Sprintf("%s, but the %d that a sudden rise asked for stay until they are warm and the load has settled", wanted, o.Recommended)
	}
	return wanted
}

func (c *Core) wantedReason(state *group.State) string {
	o := &c.Outcome
	switch o.WantedRule {
	case schemas.RuleSchedule:
		if o.Schedule == "" {
			return "no schedule is active"
		}
		return fmt.Sprintf("schedule %s asks for %d", o.Schedule, o.Scheduled)
	case schemas.RuleSignalMissing:
		var missing []string
		for i, a := range o.Asks {
			if a.Missing {
				missing = append(missing, signalWords(state.Signals[i].Name))
			}
		}
		return fmt.Sprintf("there is no data on %s, which keeps the size at %d", strings.Join(missing, " or "), o.Wanted)
	case schemas.RuleUnhealthy:
		return fmt.Sprintf("%d of %d instances fail their health check, so their load says little and scale-in waits", state.Roster.Failing, o.Wanted)
	}
	return o.Asks[o.Leader].words(&state.Signals[o.Leader], o.WantedRule)
}

func (a *ask) words(spec *schemas.Signal, rule schemas.Rule) string {
	name, value, target := signalWords(spec.Name), amount(spec, a.Value), "a target of "+amount(spec, spec.Target)
	if spec.Kind == schemas.KindGroupAssignment {
		target = amount(spec, spec.Target) + " for each instance"
	}
	switch {
	case rule == schemas.RuleSurge:
		return fmt.Sprintf("%s surged to %s against %s, which needs %d", name, value, target, a.Guess)
	case rule == schemas.RuleSaturation:
		return fmt.Sprintf("%s is saturated and hides the true demand, which needs at least %d", name, a.Guess)
	case rule == schemas.RuleForecast:
		return fmt.Sprintf("%s is at %s against %s, and its forecast needs %d", name, value, target, a.Forecast)
	case a.Noisy && a.Guess == 0:
		return fmt.Sprintf("%s is at %s against %s, which needs %d while its recent fall may be noise", name, value, target, a.Need)
	case a.Silent > 0 && a.Guess == 0:
		return fmt.Sprintf("%s is at %s against %s, which needs %d with %d silent counted as at the target", name, value, target, a.Need, a.Silent)
	}
	return fmt.Sprintf("%s is at %s against %s, which needs %d", name, value, target, max(a.Need, a.Guess))
}

func signalWords(name string) string {
	switch name {
	case schemas.SignalCPU:
		return "CPU"
	case schemas.SignalBalancer:
		return "balancer load"
	}
	return strings.Replace(name, ":", " ", 1)
}

func amount(spec *schemas.Signal, value float64) string {
	if spec.Kind == schemas.KindCPU || spec.Kind == schemas.KindBalancer {
		return strconv.FormatFloat(math.Round(float64(value*1000))/10, 'f', -1, 64) + "%"
	}
	return strconv.FormatFloat(significant(value, 4), 'f', -1, 64)
}

func significant(value float64, digits int) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'e', digits-1, 64), 64) // it parses what it wrote
	return rounded
}

// spell writes a period to the second, without its trailing zeros: 10m, 9m50s.
func spell(d time.Duration) string {
	text := max(0, d).Round(time.Second).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

func capitalize(sentence string) string { return strings.ToUpper(sentence[:1]) + sentence[1:] }

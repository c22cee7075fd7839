package schemas

// Rule names what bound a decision's result.
type Rule string

// The rules, from the load itself to an operator's word.
const (
	RuleSignal         Rule = "SIGNAL"
	RuleSurge          Rule = "SURGE"
	RuleSaturation     Rule = "SATURATION"
	RuleForecast       Rule = "FORECAST"
	RuleSchedule       Rule = "SCHEDULE"
	RuleSignalMissing  Rule = "SIGNAL_MISSING"
	RuleOverdue        Rule = "REPORTS_OVERDUE"
	RuleLatestLoad     Rule = "LATEST_LOAD"
	RuleUnhealthy      Rule = "UNHEALTHY"
	RuleStabilization  Rule = "STABILIZATION"
	RuleScaleInControl Rule = "SCALE_IN_CONTROL"
	RuleMinimum        Rule = "MINIMUM"
	RuleMaximum        Rule = "MAXIMUM"
	RuleMode           Rule = "MODE"
	RuleAdopted        Rule = "ADOPTED"
	RuleManual         Rule = "MANUAL"
	RulePinned         Rule = "PINNED"
	RuleNoAutoscaler   Rule = "NO_AUTOSCALER"
)

// Decision is the size that a group should have, and why. Its type is
// TypeResize when the target size changes, and TypeHold when only the
// recommendation or the status does.
type Decision struct {
	// TargetSize is absolute, so acting on a decision twice is harmless.
	TargetSize         int `json:"targetSize"`
	PreviousTargetSize int `json:"previousTargetSize"`
	// RecommendedSize is absent for a group with no policy.
	RecommendedSize *int           `json:"recommendedSize,omitempty"`
	Rule            Rule           `json:"rule"`
	Reason          string         `json:"reason"`
	Signals         []SignalNeed   `json:"signals"`
	StatusDetails   []StatusDetail `json:"statusDetails"`
	// Position is the sequence of the last event that the decision was computed from.
	Position uint64 `json:"position"`
	// DueSince is the position at which a decision first became due. It is
	// before Position when the decider had a backlog to catch up on.
	DueSince uint64  `json:"dueSince"`
	At       LogTime `json:"at"`
	// RulesVersion changes when a release decides differently on the same log.
	RulesVersion int `json:"rulesVersion"`
}

// SignalNeed is one signal's part in a decision.
type SignalNeed struct {
	Signal string `json:"signal"`
	// Value is the smoothed mean for an instance, or a per-group metric's own. It is absent when the signal is missing.
	Value  *float64 `json:"value,omitempty"`
	Target float64  `json:"target"`
	// Need is the size that the signal asks for.
	Need int `json:"need"`
	// Forecast is the size that its forecast asks for. It counts only if the signal is predictive.
	Forecast int `json:"forecast,omitzero"`
	// Leading marks the signal that asks for the most.
	Leading bool `json:"leading,omitzero"`
}

// Type is the CloudEvents type.
func (d *Decision) Type() string {
	if d.TargetSize != d.PreviousTargetSize {
		return TypeResize
	}
	return TypeHold
}

// Topic is the place in the log, if any.
func (*Decision) Topic() Topic { return TopicDecision }

package decider

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

// A notice is a status that is present, before it is put into words.
type notice struct {
	Type schemas.StatusType `json:"type"`
	// About is the signal or the schedule concerned.
	About string `json:"about,omitempty"`
}

var modeNotices = map[schemas.Mode]schemas.StatusType{
	schemas.ModeOff:          schemas.StatusModeOff,
	schemas.ModeOnlyScaleOut: schemas.StatusOnlyScaleOut,
	schemas.ModeOnlyUp:       schemas.StatusOnlyUp,
}

func (c *Core) noticeStatus(state *group.State, policy *schemas.Policy) {
	o := &c.Outcome
	add := func(present bool, kind schemas.StatusType, about string) {
		if present {
			o.Notices = append(o.Notices, notice{kind, about})
		}
	}
	add(o.Unlimited > policy.MaxNumReplicas, schemas.CappedAtMax, "")
	add(policy.Min() == policy.MaxNumReplicas, schemas.MinEqualsMax, "")
	if mode := policy.ModeInForce(); mode != schemas.ModeOn {
		add(modeNotices[mode] != "", modeNotices[mode], "")
	}
	o.Notices = append(o.Notices, c.scheduleNotices...)
	if state.Window == nil {
		return
	}
	keepsOne := ""
	for i := range state.Signals {
		signal := &state.Signals[i]
		if !signal.Kind.PerGroup() {
			keepsOne = signal.Name
		}
		// A signal that the last window does not name is newer than it.
		if load := state.Window.Load(signal.Name); load != nil {
			add(o.Asks[i].Missing, missingStatus(signal.Kind), signal.Name)
			add(load.Invalid != "", schemas.CustomMetricInvalid, signal.Name)
			add(load.Sparse, schemas.CustomMetricTooSparse, signal.Name)
		}
	}
	add(keepsOne != "" && policy.Min() == 0 && o.Recommended == 1, schemas.MinimumIsOne, keepsOne)
}

func missingStatus(kind schemas.SignalKind) schemas.StatusType {
	switch kind {
	case schemas.KindCPU:
		return schemas.MissingCPU
	case schemas.KindBalancer:
		return schemas.MissingLoadBalancing
	default:
		return schemas.MissingCustomMetric
	}
}

func noticeSchedules(state *group.State) (notices []notice) {
	policy := state.Policy()
	if policy == nil || state.Schedules == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(policy.ScalingSchedules)) {
		schedule, status := policy.ScalingSchedules[name], state.Schedules.Statuses[name]
		switch {
		case schedule.Disabled || status.State != schemas.ScheduleReady && status.State != schemas.ScheduleActive:
		case schedule.MinRequiredReplicas > policy.MaxNumReplicas:
			notices = append(notices, notice{schemas.ScheduledAboveMax, name})
		case schedule.MinRequiredReplicas < policy.Min():
			notices = append(notices, notice{schemas.ScheduledBelowMin, name})
		}
	}
	return notices
}

// message holds only what stays true while the notice is present, since it is logged once.
func (n notice) message(state *group.State) string {
	policy := state.Policy()
	switch n.Type {
	case schemas.CappedAtMax:
		return fmt.Sprintf("More instances are needed than the maximum of %d allows.", policy.MaxNumReplicas)
	case schemas.MinEqualsMax:
		return fmt.Sprintf("The minimum and the maximum are both %d, so the size cannot follow the load.", policy.MaxNumReplicas)
	case schemas.StatusModeOff:
		return "Autoscaling is off: sizes are recommended but not applied."
	case schemas.StatusOnlyScaleOut, schemas.StatusOnlyUp:
		return "Autoscaling only adds instances."
	case schemas.ScheduledAboveMax:
		return fmt.Sprintf("Schedule %s asks for %d, more than the maximum of %d.", n.About, policy.ScalingSchedules[n.About].MinRequiredReplicas, policy.MaxNumReplicas)
	case schemas.ScheduledBelowMin:
		return fmt.Sprintf("Schedule %s asks for %d, less than the minimum of %d.", n.About, policy.ScalingSchedules[n.About].MinRequiredReplicas, policy.Min())
	case schemas.CustomMetricInvalid:
		return fmt.Sprintf("There is no %s: %s", signalWords(n.About), state.Window.Load(n.About).Invalid)
	case schemas.CustomMetricTooSparse:
		return fmt.Sprintf("Values of %s arrive less often than every 60 s.", signalWords(n.About))
	case schemas.MinimumIsOne:
		return fmt.Sprintf("One instance stays despite the minimum of 0, because only an instance can report %s.", signalWords(n.About))
	case schemas.SizePinned:
		return fmt.Sprintf("An operator has pinned the size at %d.", state.Pin.Size)
	default:
		return fmt.Sprintf("No fresh value of %s has arrived, which blocks scale-in.", signalWords(n.About))
	}
}

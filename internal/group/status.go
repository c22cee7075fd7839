package group

import (
	"fmt"
	"slices"
	"time"

	"github.com/tideline/tideline/schemas"
)

// setAsideShown is how long a bad event stays in the status.
const setAsideShown = time.Hour

// Status sums the group up, with every warning and error that is present.
func (s *State) Status() (schemas.Status, []schemas.StatusDetail) {
	details := []schemas.StatusDetail{}
	add := func(kind schemas.StatusType, format string, args ...any) {
		details = append(details, schemas.StatusDetail{Type: kind, Message: fmt.Sprintf(format, args...)})
	}
	if s.Paused {
		add(schemas.Paused, "No instance is created, deleted or repaired until: tideline resume %s", s.Name)
	}
	if s.Decision != nil && !s.Deleting {
		details = append(details, s.Decision.StatusDetails...)
	}
	if s.Managed() && s.Target > 0 && s.Roster.Count((*Instance).working) == 0 {
		add(schemas.AllInstancesUnhealthy, "No instance is running and passing its health check.")
	}
	details = slices.Concat(details, s.HealthStatus, s.ActuatorStatus)
	switch t := &s.Templates; {
	case t.Rollout != nil && t.Rollout.Phase == schemas.PhaseFailed:
		add(schemas.RolloutFailed, "The replacement stopped: %s. Apply a fix and replace again, or go back: tideline rollback %s", t.Rollout.Note, s.Name)
	case t.Rollout != nil:
		add(schemas.RolloutRunning, "Replacing instances (%s): %d of %d serve on template %s.", t.Rollout.Phase,
			s.Roster.Count(func(i *Instance) bool { return i.Serving() && i.Template == t.Applied }), s.Target, t.Applied)
	case t.ForNew() != t.Applied:
		add(schemas.TemplatePending, "The provider block has changed, and new instances keep the last good one until: tideline replace %s", s.Name)
	}
	if bad := s.SetAside; bad.Count > 0 && s.Now.Sub(bad.At) < setAsideShown {
		add(schemas.EventsSetAside, "Bad events in the log were set aside: %d. The last, at sequence %d: %s", bad.Count, bad.Sequence, bad.Why)
	}
	if details == nil {
		details = []schemas.StatusDetail{}
	}
	switch {
	case s.Deleting:
		return schemas.StatusDeleting, details
	case slices.ContainsFunc(details, func(d schemas.StatusDetail) bool { return d.Type.IsError() }):
		return schemas.StatusError, details
	case s.Decision == nil:
		return schemas.StatusPending, details
	}
	return schemas.StatusActive, details
}

func (i *Instance) working() bool {
	// One that stands in for a failed instance has to pass its check first.
	return i.Serving() || i.State == schemas.Starting && i.Cause != schemas.CauseUnhealthy && !i.Health.Failing()
}

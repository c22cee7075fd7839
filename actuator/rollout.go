package actuator

import (
	"fmt"
	"time"

	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

// rollout is the replacement that is under way, or nil.
func (s *step) rollout() *group.Rollout {
	if r := s.state.Templates.Rollout; r != nil && r.Phase != schemas.PhaseFailed && !s.state.Deleting &&
		(s.event.Rollout == nil || s.event.Rollout.Phase != schemas.PhaseFailed) {
		return r
	}
	return nil
}

func (s *step) enter(phase schemas.RolloutPhase, note string) {
	s.event.Rollout = &schemas.RolloutStep{Revision: s.state.Templates.Rollout.Revision, Phase: phase, Note: note}
}

// failRollout stops the replacement if the instance is of its template, and says whether new instances now get another.
func (s *step) failRollout(m *member, what string) bool {
	if s.state.Templates.Rollout == nil || m.Template != s.state.Templates.Applied {
		return false
	}
	if s.rollout() != nil {
		s.enter(schemas.PhaseFailed, fmt.Sprintf("%s %s", m.Name, what))
	}
	good := s.state.Templates.Good
	return good != "" && good != m.Template
}

// renewed says that the instance has the new template, or is on its way to it.
func (s *step) renewed(m *member) bool {
	return m.InService() && m.Template == s.state.Templates.Applied || m.Recreate && s.templateFor(m.Cause) == s.state.Templates.Applied
}

func (s *step) outdated(m *member) bool { return m.Counts() && !s.renewed(m) }

// surge is how many instances beyond the target size are no surplus.
func (s *step) surge() int {
	switch r := s.rollout(); {
	case r == nil || s.state.Target == 0:
		return 0
	case r.Phase == schemas.PhaseCanary:
		return min(r.MaxSurge, 1, s.count(s.renewed))
	default:
		return min(r.MaxSurge, s.count(s.outdated))
	}
}

// roll takes the replacement as far as its limits allow.
func (s *step) roll() {
	r, target := s.rollout(), s.state.Target
	if r == nil {
		return
	}
	renewed, outdated := s.count(s.renewed), s.count(s.outdated)
	if s.usesHAProxy() {
		s.look(2 * time.Second)
	}
	proven := s.count(s.proven)
	wanted := target
	switch {
	case outdated == 0 && proven == renewed:
		s.enter(schemas.PhaseDone, "")
		return
	case r.Phase == schemas.PhaseCanary && proven > 0:
		s.enter(schemas.PhaseRolling, "")
		return
	case r.Phase == schemas.PhaseCanary:
		wanted = min(1, target)
	}
	existing := s.count(func(m *member) bool { return m.State != schemas.Deleted })
	if n := min(wanted-renewed, outdated, target+r.MaxSurge-existing); n > 0 {
		s.create(n, schemas.CauseReplace)
		renewed = s.count(s.renewed)
	}
	if r.Phase == schemas.PhaseCanary && (renewed > 0 || r.MaxSurge > 0) {
		return
	}
	s.retire(r, wanted-renewed)
}

// proven says that an instance of the new template has served long enough to take an old one's place.
func (s *step) proven(m *member) bool {
	proving := min(group.Proving, max(s.state.Spec.Initialization(), 3*time.Second))
	return s.renewed(m) && m.Serving() && s.due(m.Since.Add(proving)) && !s.unused(m, s.lastNews(m))
}

// retire removes outdated instances while enough others serve. Up to short of them come back on the new template.
func (s *step) retire(r *group.Rollout, short int) {
	available := s.count(func(m *member) bool { return m.Serving() && (!s.renewed(m) || s.proven(m)) })
	spare, surplus := available-(s.state.Target-r.MaxUnavailable), s.count(counts)-s.state.Target
	old := func(m *member) bool { return m.InService() && s.outdated(m) && (spare > 0 || !m.Serving()) }
	if s.count(old) == 0 {
		return
	}
	for _, m := range s.victims(max(0, surplus)+max(0, short), old) {
		if m.Serving() {
			if spare--; spare < 0 {
				return
			}
		}
		surplus--
		m.Failures, m.Recreate = 0, surplus < 0
		s.remove(m, schemas.CauseReplace, "")
	}
}

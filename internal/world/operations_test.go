package world_test

import (
	"fmt"
	"time"

	"github.com/tideline/tideline/actuator"
	"github.com/tideline/tideline/agents/health"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/world"
	"github.com/tideline/tideline/schemas"
)

// operations are what operators and health checks add to a storm.
type operations struct {
	// lying is until when every health check fails.
	lying    time.Duration
	deleted  bool
	thawing  bool
	restored time.Duration
	// broken is an invariant that a write or a call broke.
	broken error
}

func (s *storm) check(result *health.Result) {
	if s.Elapsed() < s.lying || s.chance(30) {
		result.State = pick(s.random, schemas.Unhealthy, schemas.HealthTimeout)
	}
}

// thaw leaves former leaders frozen once the group is deleted: nobody lists a group that has gone, to see a late create.
func (s *storm) thaw() {
	if s.thawing = !s.deleted; s.thawing {
		s.Thaw()
	}
	s.thawing = false
}

func (s *storm) apply(file *schemas.Group) error {
	if s.deleted {
		return nil
	}
	s.revision++
	return s.Apply(file)
}

func (s *storm) order(spec schemas.Spec) error {
	s.revision++
	return s.Operate(&spec)
}

func (s *storm) operate() error {
	state, surge := s.State(), s.random.IntN(3)
	limits := &schemas.Rollout{MaxSurge: surge, MaxUnavailable: 2 - surge}
	switch {
	case s.deleted:
	case s.chance(400):
		s.lying = s.Elapsed() + time.Duration(s.random.IntN(200))*second
	case s.chance(100):
		m := pick(s.random, s.Fleet.Machines...)
		m.Unhealthy, m.Busy = state.Spec.AutoHealing != nil && s.chance(2), s.chance(2)
	case state.Paused && s.chance(30):
		return s.order(schemas.Spec{Action: schemas.ActionResume})
	case s.chance(600):
		return s.order(schemas.Spec{Action: schemas.ActionPause})
	case s.chance(150):
		return s.order(schemas.Spec{Action: schemas.ActionProtect, Instance: pick(s.random, s.Fleet.Machines...).Name, ForSec: 100})
	case s.chance(500):
		file := *state.Spec
		file.Provider = &schemas.Provider{Exec: &schemas.ExecProvider{Command: []string{"make", s.Elapsed().String()}}}
		if err := s.apply(&file); err != nil {
			return err
		}
		return s.order(schemas.Spec{Action: schemas.ActionReplace, Rollout: limits})
	case s.chance(400) && state.Templates.RollbackTarget() != "":
		return s.order(schemas.Spec{Action: schemas.ActionRollback, Rollout: limits})
	case s.chance(1500):
		s.Crash()
		s.thaw()
		s.Rewind(2 + s.random.IntN(len(s.Log)-1))
		s.restored, s.revision = s.Elapsed()+longestCall, s.State().Revision
		return s.order(schemas.Spec{Action: schemas.ActionRestore})
	case s.Elapsed() > stormLength-2*minute && s.chance(600):
		s.deleted = true
		return s.order(schemas.Spec{Action: schemas.ActionDelete})
	}
	return nil
}

// mend lifts what an operator would have to.
func (s *storm) mend() error {
	if !s.State().Paused {
		return nil
	}
	return s.order(schemas.Spec{Action: schemas.ActionResume})
}

// mayBeUnknown says that the machine is of the part of the log that a restore lost.
func (s *storm) mayBeUnknown(m *world.Machine) bool { return s.restored > 0 && m.Created <= s.restored }

// checkCall lets off a former leader, whose calls cannot be fenced.
func (s *storm) checkCall(call actuator.Call) {
	if s.State().Paused && !s.thawing && (call.Op == actuator.OpCreate || call.Op == actuator.OpDelete) {
		s.broken = fmt.Errorf("a paused group calls %s for %s", call.Op, call.Instance.Name)
	}
}

func (s *storm) checkRemovals(event *schemas.Instances) {
	for _, change := range event.Changes {
		was := s.State().Roster.Find(change.Name)
		optional := change.Cause == schemas.CauseResize || change.Cause == schemas.CauseReplace
		if was != nil && was.Serving() && change.State == schemas.Draining && optional && was.ProtectedUntil > change.Since {
			s.broken = fmt.Errorf("%s is protected, and is drained for a %s", change.Name, change.Cause)
		}
	}
}

func (s *storm) checkRepairs() error {
	repairs := s.State().Roster.Count(func(i *group.Instance) bool {
		return i.Cause == schemas.CauseUnhealthy && i.Counts() && (!i.InService() || !i.Ready && !i.Health.Failing())
	})
	if repairs > largest/4 && s.restored == 0 {
		return fmt.Errorf("%d instances are under repair at once", repairs)
	}
	return nil
}

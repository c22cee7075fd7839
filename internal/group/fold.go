package group

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tideline/tideline/schemas"
)

// Apply folds the next record. A bad one changes nothing but the count of
// those set aside, and the error says what was wrong with it.
func (s *State) Apply(r Record) error {
	s.Position = r.Sequence
	if r.Topic == schemas.TopicSpec {
		s.SpecSequence = r.Sequence
	}
	err := r.Err
	if err == nil {
		err = s.fold(r)
	}
	if err != nil {
		s.setAside(r, err)
	}
	return err
}

func (s *State) setAside(r Record, why error) {
	s.SetAside = SetAside{Count: s.SetAside.Count + 1, Sequence: r.Sequence, At: s.Now, Why: why.Error()}
}

func (s *State) fold(r Record) error {
	if spec, ok := r.Data.(*schemas.Spec); ok {
		return s.foldSpec(spec, r)
	}
	if !s.Exists() {
		return nil // a role's last write may land just after the group has gone
	}
	switch data := r.Data.(type) {
	case *schemas.Window:
		return s.foldWindow(data, r.Time)
	case *schemas.Decision:
		return s.foldDecision(data)
	case *schemas.Instances:
		return s.foldInstances(data, r.Sequence)
	case *schemas.Health:
		if s.Spec.AutoHealing != nil {
			s.HealthStatus = data.StatusDetails
			s.Roster.judge(data)
		}
	case *schemas.Schedules:
		s.Schedules = data
	}
	return nil
}

func (s *State) foldWindow(w *schemas.Window, wall time.Time) error {
	if w.At < s.Now {
		return fmt.Errorf("a window at log time %d follows one at %d", w.At, s.Now)
	}
	if min(w.Members, w.Serving, w.Warm) < 0 || w.Warm > w.Members {
		return errors.New("a window has impossible counts of instances")
	}
	for i := range w.Loads {
		load := &w.Loads[i]
		if min(load.Total, load.Initializing, load.Unreported, load.Noise, load.Level, load.WarmLevel) < 0 || min(load.Seconds, load.Reporting) < 0 {
			return fmt.Errorf("a window has a negative load of %.80q", load.Signal)
		}
	}
	s.Window, s.Now, s.Wall = w, w.At, wall
	if s.Pin != nil && s.Pin.Until <= s.Now {
		s.Pin = nil
	}
	return nil
}

func (s *State) foldDecision(d *schemas.Decision) error {
	if err := checkSize(d.TargetSize); err != nil {
		return err
	}
	if d.Position >= s.Position || s.Decision != nil && d.Position <= s.Decision.Position {
		return fmt.Errorf("a decision from position %d is out of order", d.Position)
	}
	s.Decision = d
	// An operator's word may land between a decision's input and the decision.
	// The operator wins, and the decider goes over it again.
	if d.Position >= s.Ordered && !s.Deleting {
		s.Target, s.Request = d.TargetSize, nil
	}
	return nil
}

func (s *State) foldInstances(event *schemas.Instances, sequence uint64) error {
	if err := checkSize(event.Found); err != nil {
		return err
	}
	for i := range event.Changes {
		if err := checkInstance(&event.Changes[i]); err != nil {
			return err
		}
	}
	if event.Gone && s.Deleting {
		s.forget()
		return nil
	}
	s.ActuatorStatus, s.Foreign = event.StatusDetails, event.Foreign
	s.Unlisted = s.Unlisted && !event.Listed
	s.Roster.change(event.Changes, s.Now)
	s.Templates.observe(event, &s.Roster)
	if event.Found > 0 && !s.Deleting {
		s.find(event.Found)
		s.Ordered = sequence
	}
	return nil
}

// find takes in that the log is older than the fleet, which has that many instances.
func (s *State) find(size int) {
	s.Request = new(max(s.Target, size))
	s.Restarts, s.Found = s.Restarts+1, size
	if s.Pin != nil && s.Pin.Size < size {
		s.Pin = nil
	}
}

func (s *State) foldSpec(spec *schemas.Spec, r Record) error {
	switch {
	case !s.Exists() && spec.Action != schemas.ActionApply:
		return fmt.Errorf("%.40s of a group that does not exist", spec.Action)
	case s.Exists() && spec.Revision != s.Revision+1:
		return fmt.Errorf("revision %d follows revision %d", spec.Revision, s.Revision)
	}
	if spec.Size != nil {
		if err := checkSize(*spec.Size); err != nil {
			return err
		}
	}
	if err := s.act(spec, r); err != nil {
		return err
	}
	s.Revision = spec.Revision
	switch spec.Action {
	case schemas.ActionApply, schemas.ActionResize, schemas.ActionUnpin, schemas.ActionRestore:
		s.Ordered = r.Sequence
	default: // the others have no bearing on the size
	}
	return nil
}

// act changes nothing if it returns an error.
func (s *State) act(spec *schemas.Spec, r Record) error {
	until := spec.At.Add(time.Duration(spec.ForSec) * time.Second)
	switch spec.Action {
	case schemas.ActionApply:
		return s.applyFile(spec, r)
	case schemas.ActionResize:
		if spec.Size == nil {
			return errors.New("a resize has no size")
		}
		s.Request, s.Pin = spec.Size, nil
		if spec.ForSec > 0 {
			s.Pin = &Pin{Size: *spec.Size, Until: until}
		}
	case schemas.ActionUnpin:
		s.Pin = nil
	case schemas.ActionPause, schemas.ActionResume:
		s.Paused = spec.Action == schemas.ActionPause
	case schemas.ActionDelete:
		s.Deleting, s.Target, s.Request, s.Pin = true, 0, nil, nil
		if spec.KeepInstances || !s.Managed() {
			s.forget()
		}
	case schemas.ActionProtect:
		if instance := s.Roster.Find(spec.Instance); instance != nil {
			instance.ProtectedUntil = until
		}
	case schemas.ActionReplace, schemas.ActionRollback:
		return s.beginRollout(spec)
	case schemas.ActionAdopt:
		s.Adopted = append(slices.Clone(s.Adopted), spec.Installations...)
		s.IgnoreForeign = len(spec.Installations) == 0
	case schemas.ActionRestore:
		// A scale-in or a repair that had not come to its delete may have been called off since.
		s.find(max(s.Target, s.Roster.Count(func(i *Instance) bool {
			return i.Counts() || i.State == schemas.Draining && i.Cause == schemas.CauseResize
		})))
		for _, instance := range s.Roster.Instances {
			instance.Repair = false
		}
		s.Unlisted = s.Managed()
	case schemas.ActionSeed:
		if spec.Seed == nil || spec.Seed.StepSec <= 0 {
			return errors.New("a seed has no step")
		}
	default:
		return fmt.Errorf("unknown action %.40q", spec.Action)
	}
	return nil
}

func (s *State) applyFile(spec *schemas.Spec, r Record) error {
	file := spec.Group
	switch {
	case file == nil:
		return errors.New("an apply has no group")
	case s.Deleting:
		return errors.New("an apply to a group that is being deleted")
	case len(s.Roster.Instances) > 0 && file.Provider.Kind() != s.Spec.Provider.Kind():
		return errors.New("an apply would change the provider of a group that has instances")
	case file.Window() <= 0:
		return errors.New("an apply has a windowSec that is not above 0")
	}
	signals, err := file.AutoscalingPolicy.Signals()
	if err != nil {
		return err
	}
	if slices.ContainsFunc(signals, func(signal schemas.Signal) bool { return signal.Target <= 0 }) {
		return errors.New("an apply has a target that is not above 0")
	}
	if policy := file.AutoscalingPolicy; policy != nil {
		if err := errors.Join(checkSize(policy.Min()), checkSize(policy.MaxNumReplicas)); err != nil {
			return err
		}
	}
	if !s.Exists() {
		s.Born, s.Now, s.Wall, s.Request = r.Sequence, spec.At, r.Time, spec.Size
	} else if file.Provider.Kind() != s.Spec.Provider.Kind() {
		s.Templates, s.ActuatorStatus, s.Foreign, s.Unlisted = Templates{}, nil, nil, false
	}
	if s.Exists() && s.Request == nil && onlyScalesOut(file) && !onlyScalesOut(s.Spec) {
		// This mode is a brake, so it also stops removals that have not begun.
		size := s.Roster.Count((*Instance).Counts)
		if r := s.Templates.Rollout; r != nil {
			size -= r.MaxSurge
		}
		s.Request = new(max(s.Target, size))
	}
	s.Spec, s.Signals = file, signals
	s.Templates.apply(spec.Template, file.Provider, &s.Roster, spec.At)
	if file.AutoHealing == nil {
		s.HealthStatus = nil
		s.Roster.forgetHealth()
	}
	if s.Policy() == nil || len(s.Policy().ScalingSchedules) == 0 {
		s.Schedules = nil
	}
	return nil
}

func onlyScalesOut(file *schemas.Group) bool {
	policy := file.AutoscalingPolicy
	return policy != nil && (policy.Mode == schemas.ModeOnlyScaleOut || policy.Mode == schemas.ModeOnlyUp)
}

// forget leaves only what a later group of the same name continues from.
func (s *State) forget() {
	*s = State{
		Name: s.Name, Position: s.Position, Now: s.Now, Wall: s.Wall,
		Revision: s.Revision, SpecSequence: s.SpecSequence,
		Roster: Roster{Version: s.Roster.Version + 1},
	}
}

func checkSize(size int) error {
	if size < 0 || size > schemas.MaxGroupSize {
		return fmt.Errorf("a size of %d is not from 0 to %d", size, schemas.MaxGroupSize)
	}
	return nil
}

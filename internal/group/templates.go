package group

import (
	"cmp"
	"errors"
	"maps"
	"time"

	"github.com/tideline/tideline/schemas"
)

// Proving is how long an instance must serve before its template, or its own
// place in a run of failures, is trusted.
const Proving = 30 * time.Second

// Templates are the provider blocks that a group has use for, by TemplateID.
type Templates struct {
	ByID map[string]*schemas.Provider `json:"byId,omitempty"`
	// Applied is the group file's.
	Applied string `json:"applied,omitempty"`
	// Good is the last that is known to work, and Previous the good one before it.
	Good     string `json:"good,omitempty"`
	Previous string `json:"previous,omitempty"`
	// Rollout is the replacement that is under way or has failed.
	Rollout *Rollout `json:"rollout,omitempty"`
}

// Rollout is a replacement of instances by ones of the applied template.
type Rollout struct {
	schemas.Rollout
	schemas.RolloutStep
}

// ForNew is the template of the next instance that scale-out or healing creates.
func (t *Templates) ForNew() string {
	if t.Rollout != nil && t.Rollout.Phase == schemas.PhaseRolling {
		return t.Applied
	}
	return cmp.Or(t.Good, t.Applied)
}

// RollbackTarget is the template that a rollback would return to, or "".
func (t *Templates) RollbackTarget() string {
	if t.Good != "" && t.Good != t.Applied {
		return t.Good
	}
	return t.Previous
}

func (t *Templates) apply(id string, template *schemas.Provider, roster *Roster, now schemas.LogTime) {
	if template == nil || id == t.Applied {
		return
	}
	if t.ByID == nil {
		t.ByID = map[string]*schemas.Provider{}
	}
	t.ByID[id], t.Applied, t.Rollout = template, id, nil
	// With no working instance there is nothing for a canary to protect, and
	// the new template is probably the fix.
	working := roster.Count(func(i *Instance) bool {
		return i.Template == t.Good && i.Serving() && (i.Failures == 0 || now.Sub(i.Since) >= Proving)
	})
	if working == 0 && t.Good != id {
		t.promote("")
	}
	t.prune(roster)
}

func (t *Templates) observe(event *schemas.Instances, roster *Roster) {
	for i := range event.Changes {
		if change := &event.Changes[i]; t.Good == "" && change.State == schemas.Running && change.Template == t.Applied {
			t.promote(t.Applied)
		}
	}
	if step := event.Rollout; step != nil && t.Rollout != nil && step.Revision == t.Rollout.Revision {
		t.Rollout.RolloutStep = *step
		if step.Phase == schemas.PhaseDone {
			t.Rollout = nil
			t.promote(t.Applied)
		}
	}
	t.prune(roster)
}

func (t *Templates) promote(id string) {
	if t.Good != "" && t.Good != id {
		t.Previous = t.Good
	}
	if t.Previous == id {
		t.Previous = ""
	}
	t.Good = id
}

func (t *Templates) prune(roster *Roster) {
	maps.DeleteFunc(t.ByID, func(id string, _ *schemas.Provider) bool {
		return id != t.Applied && id != t.Good && id != t.Previous &&
			roster.Count(func(i *Instance) bool { return i.Template == id }) == 0
	})
}

func (s *State) beginRollout(spec *schemas.Spec) error {
	t, limits := &s.Templates, spec.Rollout
	if !s.Managed() || limits == nil || min(limits.MaxSurge, limits.MaxUnavailable) < 0 || limits.MaxSurge+limits.MaxUnavailable == 0 {
		return errors.New("a replacement needs a provider, and room for one instance more or one fewer")
	}
	phase := schemas.PhaseCanary
	if spec.Action == schemas.ActionRollback {
		target := t.RollbackTarget()
		if target == "" {
			return errors.New("a rollback has no earlier template")
		}
		file := *s.Spec
		file.Provider = t.ByID[target]
		s.Spec, t.Applied = &file, target
		// It has worked before, and the one that it replaces must not be gone back to.
		t.Good, t.Previous, phase = target, "", schemas.PhaseRolling
	}
	t.Rollout = &Rollout{Rollout: *limits, RolloutStep: schemas.RolloutStep{Revision: spec.Revision, Phase: phase}}
	return nil
}

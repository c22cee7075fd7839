package api

import (
	"context"
	"slices"
	"time"

	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

const (
	// MaxLease is the longest that a size is pinned or an instance protected.
	MaxLease = 366 * 24 * time.Hour
	// decisionWait is how long the answer to a resize waits for the decision that takes it in.
	decisionWait = 2 * time.Second
)

// ChangeRequest is any action but an apply.
type ChangeRequest struct {
	Group string `json:"group"`
	// Spec has the action and the fields that it uses. The server fills in the rest.
	Spec schemas.Spec `json:"spec"`
}

// Changed is the answer to a ChangeRequest.
type Changed struct {
	// Changed is false if the group was already as asked, so that nothing was logged.
	Changed bool `json:"changed"`
	// Group is absent once the group is gone.
	Group *Summary `json:"group,omitzero"`
}

// Change checks an action against the group's state, and logs it.
func (s *Server) Change(ctx context.Context, user string, request ChangeRequest) (*Changed, error) {
	name := request.Group
	if err := CheckName(name); err != nil {
		return nil, err
	}
	changed, err := s.commit(ctx, user, name, func(state *group.State) (*schemas.Spec, error) {
		if !state.Exists() {
			return nil, noGroup(s.Mirror, name)
		}
		return planChange(state, &request.Spec)
	})
	if err != nil {
		return nil, err
	}
	if changed && (request.Spec.Action == schemas.ActionResize || request.Spec.Action == schemas.ActionUnpin) {
		s.awaitDecision(ctx, name)
	}
	return &Changed{Changed: changed, Group: s.summary(name)}, nil
}

// awaitDecision lets the answer show the new target size. The change stands whether or not a decider runs.
func (s *Server) awaitDecision(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(ctx, decisionWait)
	defer cancel()
	g := s.Mirror.Group(name)
	changed, unwatch := g.Watch()
	defer unwatch()
	for {
		waiting := false
		readIfExists(g, func(r *group.Replica, _ schemas.LogTime) {
			waiting = r.Request != nil || r.Pin == nil && r.Decision != nil && r.Decision.Rule == schemas.RulePinned
		})
		if !waiting {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// planChange copies only the fields that the action uses.
func planChange(state *group.State, asked *schemas.Spec) (*schemas.Spec, error) {
	spec := &schemas.Spec{Action: asked.Action}
	if asked.ForSec < 0 || asked.ForSec > int(MaxLease/time.Second) {
		return nil, Errorf(Invalid, "--for may be at most 366 days")
	}
	switch asked.Action {
	case schemas.ActionPause, schemas.ActionResume:
		return unless(state.Paused == (asked.Action == schemas.ActionPause), spec), nil
	case schemas.ActionDelete:
		spec.KeepInstances = asked.KeepInstances
		return unless(state.Deleting && !asked.KeepInstances, spec), nil
	case schemas.ActionProtect:
		spec.Instance, spec.ForSec = asked.Instance, asked.ForSec
		return spec, checkProtect(state, spec)
	case schemas.ActionAdopt:
		spec.Installations = slices.Compact(slices.Sorted(slices.Values(asked.Installations)))
		return unless(len(spec.Installations) == 0 && state.IgnoreForeign, spec), checkAdopt(state, spec)
	case schemas.ActionRestore:
		return spec, nil
	}
	if state.Deleting {
		return nil, Errorf(Refused, "%s is being deleted", state.Name)
	}
	switch asked.Action {
	case schemas.ActionResize:
		spec.Size, spec.ForSec = asked.Size, asked.ForSec
		return spec, checkResize(state, spec)
	case schemas.ActionUnpin:
		return unless(state.Pin == nil, spec), nil
	case schemas.ActionReplace, schemas.ActionRollback:
		spec.Rollout = asked.Rollout
		t := &state.Templates
		current := asked.Action == schemas.ActionReplace && outdated(state) == 0 && t.ForNew() == t.Applied && t.Rollout == nil
		return unless(current, spec), checkRollout(state, spec)
	case schemas.ActionSeed:
		spec.Seed = asked.Seed
		return spec, checkSeed(state, spec.Seed)
	}
	return nil, Errorf(Invalid, "%.40q is not an action", asked.Action)
}

func unless(needless bool, spec *schemas.Spec) *schemas.Spec {
	if needless {
		return nil
	}
	return spec
}

func checkResize(state *group.State, spec *schemas.Spec) error {
	if spec.Size == nil || *spec.Size < 0 || *spec.Size > schemas.MaxGroupSize {
		return Errorf(Invalid, "a size is from 0 to %d", schemas.MaxGroupSize)
	}
	if policy := state.Policy(); policy != nil && policy.ModeInForce() == schemas.ModeOn && spec.ForSec == 0 {
		return Errorf(Refused, "%[1]s is in mode ON, so its next evaluation would undo this size\n"+
			"  Pin it for a time:    tideline resize %[1]s %[2]d --for 1h\n"+
			"  Or turn scaling off:  tideline update-autoscaling %[1]s --mode off", state.Name, *spec.Size)
	}
	return nil
}

func checkProtect(state *group.State, spec *schemas.Spec) error {
	switch instance := state.Roster.Find(spec.Instance); {
	case instance == nil:
		return Errorf(NotFound, "%s manages no instance %.80q; tideline get %[1]s lists them", state.Name, spec.Instance)
	case instance.State == schemas.Deleting && spec.ForSec > 0:
		return Errorf(Refused, "%s is already being deleted", spec.Instance)
	}
	return nil
}

func checkAdopt(state *group.State, spec *schemas.Spec) error {
	if !state.Managed() {
		return Errorf(Refused, "%s has no provider, so it has no instances to adopt", state.Name)
	}
	for _, installation := range spec.Installations {
		if !slices.Contains(state.Foreign, installation) {
			return Errorf(NotFound, "%s has found no instances of the installation %.80q", state.Name, installation)
		}
	}
	return nil
}

func checkRollout(state *group.State, spec *schemas.Spec) error {
	switch limits := spec.Rollout; {
	case limits == nil || min(limits.MaxSurge, limits.MaxUnavailable) < 0 || max(limits.MaxSurge, limits.MaxUnavailable) > schemas.MaxGroupSize:
		return Errorf(Invalid, "--max-surge and --max-unavailable are from 0 to %d", schemas.MaxGroupSize)
	case limits.MaxSurge+limits.MaxUnavailable == 0:
		return Errorf(Invalid, "--max-surge or --max-unavailable must be above 0, or no instance could be replaced")
	case !state.Managed():
		return Errorf(Refused, "%s has no provider, so it has no instances to replace", state.Name)
	case spec.Action == schemas.ActionRollback && state.Templates.RollbackTarget() == "":
		return Errorf(Refused, "%s has no earlier provider block that is known to work", state.Name)
	}
	return nil
}

func checkSeed(state *group.State, seed *schemas.Seed) error {
	if seed == nil || seed.StepSec <= 0 || len(seed.Totals) == 0 {
		return Errorf(Invalid, "a seed needs values, and a step above 0")
	}
	var names []string
	for _, signal := range state.Signals {
		names = append(names, signal.Name)
	}
	if !slices.Contains(names, seed.Signal) {
		return Errorf(NotFound, "%s has no signal %.80q; it has %q", state.Name, seed.Signal, names)
	}
	return nil
}

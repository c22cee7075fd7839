package api

import (
	"context"
	"slices"
	"strings"

	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
	"github.com/tideline/tideline/schemas/groupfile"
)

// ApplyRequest creates a group, or replaces its file.
type ApplyRequest struct {
	Group  *schemas.Group `json:"group"`
	DryRun bool           `json:"dryRun,omitzero"`
	// IfRevision, if above 0, makes it a Conflict unless the group exists at that revision.
	IfRevision int `json:"ifRevision,omitzero"`
}

// Outcome is what an apply did, or would do.
type Outcome string

// The outcomes.
const (
	Created   Outcome = "CREATED"
	Updated   Outcome = "UPDATED"
	Unchanged Outcome = "UNCHANGED"
)

// Applied is the answer to an ApplyRequest.
type Applied struct {
	Name        string       `json:"name"`
	Outcome     Outcome      `json:"outcome"`
	DryRun      bool         `json:"dryRun,omitzero"`
	Differences []Difference `json:"differences"`
	// PreviousTargetSize is the target size before the apply.
	PreviousTargetSize int `json:"previousTargetSize"`
	// Group is as the apply left it. After a dry run it is as the next decision would leave it.
	Group *Summary `json:"group,omitzero"`
}

// Apply validates and logs a group file. One that equals the applied file logs nothing.
func (s *Server) Apply(ctx context.Context, user string, request ApplyRequest) (*Applied, error) {
	file := request.Group
	if file == nil {
		return nil, Errorf(Invalid, "the request has no group")
	}
	if err := CheckName(file.Name); err != nil {
		return nil, err
	}
	if err := groupfile.Validate(file); err != nil {
		return nil, err
	}
	applied := &Applied{Name: file.Name, DryRun: request.DryRun}
	plan := func(state *group.State) (*schemas.Spec, error) { return s.planApply(state, user, request, applied) }
	var err error
	if request.DryRun {
		applied.Group, err = s.rehearse(ctx, user, file, plan)
	} else if _, err = s.commit(ctx, user, file.Name, plan); err == nil {
		applied.Group = s.summary(file.Name)
	}
	return applied, err
}

func (s *Server) planApply(state *group.State, user string, request ApplyRequest, applied *Applied) (spec *schemas.Spec, err error) {
	file, instances := request.Group, len(state.Roster.Instances)
	switch {
	case request.IfRevision > 0 && (!state.Exists() || state.Revision != request.IfRevision):
		return nil, Errorf(Conflict, "%s has changed since revision %d", file.Name, request.IfRevision)
	case state.Deleting:
		return nil, Errorf(Refused, "%s is being deleted; apply it again once it is gone, and see tideline get %[1]s if that takes long", file.Name)
	case instances > 0 && file.Provider == nil:
		return nil, Errorf(Refused, "the file has no provider, and %s has instances (%d) of its %s provider that nothing would manage; "+
			"keep the provider block, or delete the group first", file.Name, instances, state.Spec.Provider.Kind())
	case instances > 0 && file.Provider.Kind() != state.Spec.Provider.Kind():
		return nil, Errorf(Refused, "the file changes the provider of %s from %s to %s, and the group has instances (%d); "+
			"delete the group first, or apply the file under another name", file.Name, state.Spec.Provider.Kind(), file.Provider.Kind(), instances)
	}
	if s.Admit != nil {
		if err := s.Admit(file); err != nil {
			return nil, Errorf(Refused, "%v", err)
		}
	}
	if applied.Differences, err = differences(state.Spec, file); err != nil {
		return nil, err
	}
	if s.Allow != nil && slices.ContainsFunc(applied.Differences, func(d Difference) bool { return !strings.HasPrefix(d.Field, "autoscalingPolicy") }) {
		if err := s.Allow(user, file); err != nil {
			return nil, Errorf(Denied, "%v", err)
		}
	}
	applied.PreviousTargetSize = state.Target
	spec = &schemas.Spec{Action: schemas.ActionApply, Group: file, Template: file.Provider.TemplateID()}
	switch {
	case !state.Exists():
		applied.Outcome, spec.Size = Created, InitialSize(file)
	case len(applied.Differences) > 0:
		applied.Outcome = Updated
		// A later release may digest the same block differently, which must not outdate every instance.
		if state.Managed() && state.Spec.Provider.TemplateID() == spec.Template {
			spec.Template = state.Templates.Applied
		}
	default:
		applied.Outcome, spec = Unchanged, nil
	}
	return spec, nil
}

// InitialSize is the size that a valid new group starts from, or nil for none.
func InitialSize(file *schemas.Group) *int {
	policy := file.AutoscalingPolicy
	if policy == nil || policy.ModeInForce() == schemas.ModeOff {
		return nil
	}
	signals, _ := policy.Signals() // the file is valid
	// A per-instance signal needs an instance to come from.
	if policy.MaxNumReplicas > 0 && slices.ContainsFunc(signals, func(signal schemas.Signal) bool { return !signal.Kind.PerGroup() }) {
		return new(max(1, policy.Min()))
	}
	return new(policy.Min())
}

// summary is nil for a group that does not exist.
func (s *Server) summary(name string) (summary *Summary) {
	readIfExists(s.Mirror.Group(name), func(r *group.Replica, now schemas.LogTime) { summary = new(Summarize(r.State, now)) })
	return summary
}

package api

import (
	"context"

	"github.com/tideline/tideline/decider"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

// rehearse carries an apply out on a copy of the group, and lets a copy of its decider answer.
func (s *Server) rehearse(ctx context.Context, user string, file *schemas.Group, plan plan) (*Summary, error) {
	d, err := s.draft(ctx, file.Name)
	if err != nil {
		return nil, err
	}
	spec, err := plan(d.State)
	if err != nil {
		return nil, err
	}
	core := decider.New()
	if d.Exists() {
		if err := core.Unmarshal(d.State, d.decider); err != nil {
			return nil, err
		}
	}
	replica := &group.Replica{State: d.State, Follower: core}
	if spec != nil {
		if err := replica.Apply(d.record(user, *spec)); err != nil {
			return nil, Errorf(Refused, "%s cannot take this change: %v", file.Name, err)
		}
	}
	// The last decision may be old, and once a new one is folded the reason is that for staying.
	reason := core.Explain(d.State).Reason
	if decision, due := core.Decide(d.State); due {
		if err := replica.Apply(group.NewRecord(decision, d.Position+1)); err != nil {
			return nil, err
		}
	}
	if s.Check != nil && file.Provider != nil {
		if err := s.Check(ctx, file); err != nil {
			return nil, Errorf(Refused, "the %s provider's check failed: %v", file.Provider.Kind(), err)
		}
	}
	summary := Summarize(d.State, d.now)
	summary.Reason = reason
	return &summary, nil
}

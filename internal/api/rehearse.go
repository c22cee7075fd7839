package api

import (
	"context"

	"github.com/tideline/tideline/schemas"
)

// rehearse carries an apply out on a copy of the group.
func (s *Server) rehearse(ctx context.Context, user string, file *schemas.Group, plan plan) (*Summary, error) {
	d, err := s.draft(ctx, file.Name)
	if err != nil {
		return nil, err
	}
	spec, err := plan(d.State)
	if err != nil {
		return nil, err
	}
	if spec != nil {
		if err := d.Apply(d.record(user, *spec)); err != nil {
			return nil, Errorf(Refused, "%s cannot take this change: %v", file.Name, err)
		}
	}
	if s.Check != nil && file.Provider != nil {
		if err := s.Check(ctx, file); err != nil {
			return nil, Errorf(Refused, "the %s provider's check failed: %v", file.Provider.Kind(), err)
		}
	}
	return new(Summarize(d.State, d.now)), nil
}

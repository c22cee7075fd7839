package api

import (
	"context"

	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

// NoteRestore logs that a group's log has come from a backup, and says whether
// the group is kept. One that was being deleted is dropped instead: by now a
// new group of its name may have instances, which it would delete.
func (s *Server) NoteRestore(ctx context.Context, user, name string) (kept bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err = s.commit(ctx, user, name, func(state *group.State) (*schemas.Spec, error) {
		switch kept = state.Exists() && !state.Deleting; {
		case kept:
			return &schemas.Spec{Action: schemas.ActionRestore}, nil
		case state.Deleting:
			return &schemas.Spec{Action: schemas.ActionDelete, KeepInstances: true}, nil
		}
		return nil, nil
	})
	return kept, err
}

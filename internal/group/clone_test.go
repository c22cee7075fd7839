package group

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/schemas"
)

func TestACloneIsEqualAndChangesAlone(t *testing.T) {
	apply := func(s *State, data schemas.Data) {
		require.NoError(t, s.Apply(NewRecord(schemas.Event{Data: data}, s.Position+1)))
	}
	encode := func(s *State) string {
		data, err := s.Marshal()
		require.NoError(t, err)
		return string(data)
	}
	state := New("web")
	apply(state, &schemas.Spec{Action: schemas.ActionApply, Revision: 1, Group: &schemas.Group{Name: "web"}})
	apply(state, &schemas.Instances{Changes: []schemas.Instance{{Name: "a", Incarnation: "i", State: schemas.Starting, Cause: schemas.CauseUnhealthy}}})
	before := encode(state)

	clone, err := state.Clone()
	require.NoError(t, err)
	assert.Equal(t, before, encode(clone))
	assert.Equal(t, 1, clone.Roster.Failing)

	apply(clone, &schemas.Spec{Action: schemas.ActionProtect, Revision: 2, Instance: "a", ForSec: 60})
	assert.Equal(t, before, encode(state))
}

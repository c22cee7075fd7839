package actuator

import (
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

func TestAClosedZoneDropsNoCreateThatMayHaveHappened(t *testing.T) {
	state, now := group.New("web"), schemas.LogTime(0).Add(time.Hour)
	fold := func(data schemas.Data) {
		require.NoError(t, state.Apply(group.NewRecord(schemas.Event{Group: "web", Data: data}, state.Position+1)))
	}
	fold(&schemas.Spec{Action: schemas.ActionApply, Template: "t", Size: new(3),
		Group: &schemas.Group{Name: "web", Provider: &schemas.Provider{Exec: &schemas.ExecProvider{}}}})
	inherited := new(schemas.Instances)
	for _, name := range []string{"a", "b", "c"} {
		inherited.Changes = append(inherited.Changes, schemas.Instance{Name: name, Incarnation: name, State: schemas.Creating, Cause: schemas.CauseResize, Template: "t"})
	}
	fold(inherited)
	core := New("ours", func(string) provider.Traits { return provider.Traits{Parallel: 2} }, rand.New(rand.NewPCG(1, 1)))
	core.Done(Result{Call: core.Step(state, now).Calls[0]}, now)

	// The first is refused and the second throttled. The third may have been sent by the last writer.
	calls := core.Step(state, now).Calls
	core.Done(Result{Call: calls[0], Err: &provider.Error{Kind: provider.Quota, Err: errors.New("full")}}, now)
	core.Done(Result{Call: calls[1], Err: &provider.Error{Kind: provider.RateLimit, Err: errors.New("wait")}}, now)

	changes := core.Step(state, now).Event.Changes
	require.Len(t, changes, 1)
	assert.Equal(t, "a", changes[0].Name)
}

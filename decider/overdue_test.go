package decider_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/decider"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

func TestAScaleInWaitsForOverdueReportsAndOneSmoothingPeriodMore(t *testing.T) {
	replica := &group.Replica{State: group.New("web"), Follower: decider.NewFollower()}
	log := func(data schemas.Data) {
		require.NoError(t, replica.Apply(group.NewRecord(schemas.Event{Data: data}, replica.Position+1)))
	}
	log(&schemas.Spec{Action: schemas.ActionApply, Size: new(6), Group: &schemas.Group{
		Name: "web", AutoscalingPolicy: &schemas.Policy{MaxNumReplicas: 9, StabilizationPeriodSec: new(60)},
	}})
	after := func(windows, overdue int) int {
		for range windows {
			load := schemas.Load{Signal: schemas.SignalCPU, Seconds: 10, Total: 1, Reporting: 6, Overdue: overdue}
			log(&schemas.Window{At: replica.Now + 10_000, Members: 6, Serving: 6, Warm: 6, Loads: []schemas.Load{load}})
			if event, due := decider.Of(replica).Decide(replica.State); due {
				log(event.Data)
			}
		}
		return replica.Target
	}
	assert.Equal(t, 6, after(9, 6))
	assert.Equal(t, 6, after(6, 1))
	assert.Equal(t, 3, after(1, 1))
	assert.Equal(t, 3, after(6, 0))
	assert.Equal(t, 2, after(1, 0))
}

package decider_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/decider"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

// sixInstances returns a function that logs windows with a load, and then gives the target size.
func sixInstances(t *testing.T) func(windows int, load schemas.Load) int {
	replica := &group.Replica{State: group.New("web"), Follower: decider.NewFollower()}
	log := func(data schemas.Data) {
		require.NoError(t, replica.Apply(group.NewRecord(schemas.Event{Data: data}, replica.Position+1)))
	}
	log(&schemas.Spec{Action: schemas.ActionApply, Size: new(6), Group: &schemas.Group{
		Name: "web", AutoscalingPolicy: &schemas.Policy{MaxNumReplicas: 9, StabilizationPeriodSec: new(60)},
	}})
	return func(windows int, load schemas.Load) int {
		for range windows {
			load.Signal, load.Reporting = schemas.SignalCPU, 6
			log(&schemas.Window{At: replica.Now + 10_000, Members: 6, Serving: 6, Warm: 6, Loads: []schemas.Load{load}})
			if event, due := decider.Of(replica).Decide(replica.State); due {
				log(event.Data)
			}
		}
		return replica.Target
	}
}

func TestAScaleInWaitsForOverdueReportsAndOneSmoothingPeriodMore(t *testing.T) {
	run := sixInstances(t)
	after := func(windows, overdue int) int {
		return run(windows, schemas.Load{Seconds: 10, Total: 1, Overdue: overdue})
	}
	assert.Equal(t, 6, after(9, 6))
	assert.Equal(t, 6, after(6, 1))
	assert.Equal(t, 3, after(1, 1))
	assert.Equal(t, 3, after(6, 0))
	assert.Equal(t, 2, after(1, 0))
}

func TestAScaleInStopsAtWhatTheLastWindowNeeds(t *testing.T) {
	after := sixInstances(t)
	assert.Equal(t, 6, after(9, schemas.Load{Seconds: 10, Total: 1, Overdue: 6}))
	assert.Equal(t, 6, after(6, schemas.Load{Seconds: 10, Total: 1}))
	assert.Equal(t, 5, after(1, schemas.Load{Seconds: 2, Total: 2.7}), "a new collector's first window, too short to be a surge")
	assert.Equal(t, 2, after(1, schemas.Load{Seconds: 10, Total: 1}))
}

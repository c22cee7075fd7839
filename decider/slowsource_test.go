package decider_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/simulate"
	"github.com/tideline/tideline/internal/trace"
	"github.com/tideline/tideline/schemas/groupfile"
)

// To the collector, each report of a slow source is a clean step to a new level.
func TestSteadyNoiseFromASlowSourceCostsLittle(t *testing.T) {
	const hours, need = 8, 100
	file, err := groupfile.Parse("", []byte("autoscalingPolicy: {maxNumReplicas: 999, cpuUtilization: {utilizationTarget: 0.6}}"))
	require.NoError(t, err)
	drive, err := simulate.NewDrive(file, "", 0)
	require.NoError(t, err)
	for every, deviation := range map[int]float64{5: 0.2, 10: 0.15, 60: 0.1} {
		random, demand, load := rand.New(rand.NewPCG(1, 1)), &trace.Trace{Step: time.Second}, 0.0
		for second := range hours * 3600 {
			if second%every == 0 {
				load = 0.6 * need * max(0, 1+deviation*random.NormFloat64())
			}
			demand.Points = append(demand.Points, trace.Point{UnixMilli: int64(1e9+second) * 1000, Load: load})
		}
		result, err := simulate.Run{File: file, Drive: drive}.Play(t.Context(), demand)
		require.NoError(t, err)

		assert.Less(t, result.InstanceHours/hours, 1.15*need, "a report every %d s", every)
	}
}

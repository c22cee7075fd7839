package forecast_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/simulate"
	"github.com/tideline/tideline/internal/trace"
	"github.com/tideline/tideline/schemas"
	"github.com/tideline/tideline/schemas/groupfile"
)

const predictive = ", predictiveMethod: OPTIMIZE_AVAILABILITY"

// fileWith has an initialization period of 300 s.
func fileWith(t *testing.T, signal string) *schemas.Group {
	file, err := groupfile.Parse("", []byte("name: web\nautoscalingPolicy: {minNumReplicas: 0, maxNumReplicas: 500, coolDownPeriodSec: 300, "+signal+"}"))
	require.NoError(t, err)
	return file
}

// A lastDay is how a simulated group fared once it had had time to learn.
type lastDay struct {
	shortfall, instances float64
	forecastResizes      int
}

func simulateDays(t *testing.T, signal string, load shape, days int) (last lastDay) {
	demand := &trace.Trace{Step: time.Minute}
	for minute := range days*day + 1 {
		demand.Points = append(demand.Points, trace.Point{UnixMilli: at(minute).UnixMilli(), Load: load(minute)})
	}
	run, from := simulate.Run{File: fileWith(t, signal)}, at((days-1)*day)
	var err error
	run.Drive, err = simulate.NewDrive(run.File, "", 0)
	require.NoError(t, err)
	run.OnDecision = func(m simulate.Moment) {
		if m.Rule == schemas.RuleForecast && m.TargetSize > m.PreviousTargetSize && m.Time.After(from) {
			last.forecastResizes++
		}
	}
	result, err := run.Play(t.Context(), demand)
	require.NoError(t, err)
	for _, point := range result.Series {
		if !point.Time.Before(from) {
			last.shortfall = max(last.shortfall, point.Shortfall)
			last.instances += point.Size
		}
	}
	return last
}

func TestCleanDailyCycleIsServedWithNoShortfall(t *testing.T) {
	ramp := func(m int) float64 {
		up, down := float64(m%day-9*hour)/10, float64(18*hour-m%day)/60
		return 8 + 32*math.Max(0, min(up, down, 1))
	}
	for name, c := range map[string]struct {
		signal string
		load   shape
	}{
		"CPU, step":      {"cpuUtilization: {utilizationTarget: 0.7", office},
		"CPU, ramp":      {"cpuUtilization: {utilizationTarget: 0.8", ramp},
		"balancer, step": {"loadBalancingUtilization: {utilizationTarget: 0.9", office},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			reactive := simulateDays(t, c.signal+"}", c.load, 4)
			ahead := simulateDays(t, c.signal+predictive+"}", c.load, 4)

			assert.Greater(t, reactive.shortfall, 5.0)
			assert.Zero(t, reactive.forecastResizes)
			assert.Zero(t, ahead.shortfall)
			assert.Positive(t, ahead.forecastResizes)
			assert.Less(t, ahead.instances, 1.1*reactive.instances)
		})
	}
}

func TestLoadExactlyAtTheTargetGetsNoExtraInstance(t *testing.T) {
	const signal = "cpuUtilization: {utilizationTarget: 0.6"

	assert.Equal(t, simulateDays(t, signal+"}", steady, 2), simulateDays(t, signal+predictive+"}", steady, 2))
}

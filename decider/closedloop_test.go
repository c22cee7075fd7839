package decider_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/simulate"
	"github.com/tideline/tideline/internal/trace"
	"github.com/tideline/tideline/schemas"
	"github.com/tideline/tideline/schemas/groupfile"
)

const (
	hour = 3600
	// Both have a target of 0.6, so a load of 60 needs 100.
	onCPU      = "autoscalingPolicy: {maxNumReplicas: 999, cpuUtilization: {}}"
	onBalancer = "autoscalingPolicy: {maxNumReplicas: 999, loadBalancingUtilization: {utilizationTarget: 0.6}}"
)

// A resize is a decision that changed the size, some seconds into a run.
type resize struct {
	second, from, to int
	rule             schemas.Rule
	reason           string
}

// play runs a group under the load of each second, and returns its mean size and its resizes.
func play(t *testing.T, text string, seconds int, load func(second int) float64) (size float64, resizes []resize) {
	const start = 1_000_000_000
	file, err := groupfile.Parse("", []byte(text))
	require.NoError(t, err)
	run, demand := simulate.Run{File: file}, &trace.Trace{Step: time.Second}
	run.Drive, err = simulate.NewDrive(file, "", 0)
	require.NoError(t, err)
	for second := range seconds {
		demand.Points = append(demand.Points, trace.Point{UnixMilli: int64(start+second) * 1000, Load: load(second)})
	}
	run.OnDecision = func(m simulate.Moment) {
		if m.TargetSize != m.PreviousTargetSize {
			resizes = append(resizes, resize{int(m.Time.Unix() - start), m.PreviousTargetSize, m.TargetSize, m.Rule, m.Reason})
		}
	}
	result, err := run.Play(t.Context(), demand)
	require.NoError(t, err)
	return result.InstanceHours * hour / float64(seconds), resizes
}

// noise is a factor about 1 that is drawn afresh every so many seconds.
func noise(deviation float64, every, second int) float64 {
	return max(0, 1+deviation*rand.New(rand.NewPCG(uint64(second/every), 1)).NormFloat64())
}

// To the collector, each report of a slow source is a clean step to a new level.
func TestSteadyNoiseFromASlowSourceCostsLittle(t *testing.T) {
	for _, every := range []int{1, 5, 10, 15, 30, 60} {
		for offset, file := range map[int]string{0: onCPU, 25: onBalancer} {
			size, _ := play(t, file, 8*hour, func(s int) float64 { return 60 * noise(0.2, every, s+offset) })

			assert.Less(t, size, 115.0, "a report every %d s: %s", every, file)
		}
	}
}

func TestALastingDropOfCleanLoadIsFollowedAfterStabilizationAndAboutAMinute(t *testing.T) {
	const drop = 3 * hour
	steps := func(every int) func(int) float64 {
		return func(s int) float64 { return float64(60 + 30*(s/every%2)) }
	}
	for name, c := range map[string]struct {
		before func(int) float64
		after  float64
	}{
		"steady":              {steps(drop), 30},
		"a step each minute":  {steps(60), 30},
		"steps, then a third": {steps(150), 30},
		"steps, then nothing": {steps(150), 0},
		"steps, then a bit":   {steps(300), 57},
		"a ramp up":           {func(s int) float64 { return 30 + float64(s)/100 }, 30},
		"a ramp down":         {func(s int) float64 { return min(90, 30+float64(drop-s)/5) }, 30},
		"swings":              {func(s int) float64 { return 60 + 20*math.Sin(float64(s)/60) }, 30},
	} {
		_, resizes := play(t, onBalancer, drop+hour, func(s int) float64 {
			if s < drop {
				return c.before(s)
			}
			return c.after
		})
		last := resizes[len(resizes)-1]
		assert.Equal(t, max(2, int(math.Round(c.after/0.6))), last.to, name)
		assert.LessOrEqual(t, last.second-drop, 600+90, name)
	}
}

func TestALastingDropOfRoughLoadIsFollowedInAboutHalfAnHour(t *testing.T) {
	const drop = 4 * hour
	_, resizes := play(t, onBalancer, drop+33*60, func(s int) float64 {
		level := 60.0
		if s >= drop {
			level = 6
		}
		return level * noise(0.15, 60, s) * noise(0.02, 1, s)
	})
	assert.LessOrEqual(t, resizes[len(resizes)-1].to, 13)
}

// The periods are short, and the load is back down while the surge is still remembered.
func TestAWaveIsFollowedDownAndNoScaleInSpeaksOfASurge(t *testing.T) {
	const file = "windowSec: 2\nautoscalingPolicy: {minNumReplicas: 1, maxNumReplicas: 99, coolDownPeriodSec: 2, stabilizationPeriodSec: 9}"
	for _, deviation := range []float64{0, 0.03, 0.1} {
		for _, fall := range []float64{10, 20, 30, 40} {
			_, resizes := play(t, file, 90, func(s int) float64 {
				ease := func(from, to float64) float64 {
					return (1 - math.Cos(math.Pi*min(max(0, (float64(s)-from)/(to-from)), 1))) / 2
				}
				return (0.36 + 2.44*max(0, ease(4, 27)-ease(fall, fall+14))) * noise(deviation, 1, s)
			})
			assert.Equal(t, 1, resizes[len(resizes)-1].to, "noise %v, fall at %v", deviation, fall)
			for _, r := range resizes {
				if r.to < r.from {
					assert.NotEqual(t, schemas.RuleSurge, r.rule, r)
					assert.NotContains(t, r.reason, "surge")
				}
			}
		}
	}
}

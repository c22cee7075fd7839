package world_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tideline/tideline/internal/world"
	"github.com/tideline/tideline/schemas"
)

const (
	queueOnly = `autoscalingPolicy: {minNumReplicas: 0, maxNumReplicas: 50, customMetricUtilizations: [{metric: jobs, singleInstanceAssignment: 5}]}`
	cpuQueue  = `autoscalingPolicy: {minNumReplicas: 1, maxNumReplicas: 50, cpuUtilization: {}, customMetricUtilizations: [{metric: jobs, singleInstanceAssignment: 5}]}`
	balanced  = `autoscalingPolicy: {minNumReplicas: 1, maxNumReplicas: 99, loadBalancingUtilization: {}}`
)

func jobs(n float64) map[string]float64 { return map[string]float64{"jobs": n} }

func TestAnAbsentOrAbsurdSignalHoldsTheSizeAndZeroIsData(t *testing.T) {
	for name, value := range map[string]map[string]float64{"absent": nil, "NaN": jobs(math.NaN()), "negative": jobs(-1), "infinite": jobs(math.Inf(1))} {
		t.Run(name, func(t *testing.T) {
			r := start(t, 8, queueOnly)
			r.Load.GroupMetrics = value
			r.during(30*minute, "8 are held", r.target(8))
			assert.Contains(t, r.status(schemas.MissingCustomMetric), "jobs")

			r.apply(`autoscalingPolicy: {minNumReplicas: 9, maxNumReplicas: 50, customMetricUtilizations: [{metric: jobs, singleInstanceAssignment: 5}]}`)
			r.within(second, "the minimum applies", r.target(9))
			r.apply(queueOnly)
			r.Load.GroupMetrics = jobs(0)
			r.during(10*minute-second, "stabilization starts when the data returns", r.target(9))
			r.within(15*second, "a reported 0 empties the group", r.target(0))
		})
	}
}

func TestAStoppedSignalBlocksOnlyScaleInAndIsNamed(t *testing.T) {
	for cpu, want := range map[float64]int{5.3: 9, 1.1: 6} {
		r := start(t, 6, cpuQueue)
		r.Load.GroupMetrics = jobs(28)
		r.Run(minute)
		r.Load.GroupMetrics, r.Load.CPU = nil, cpu
		r.Run(25 * minute)
		assert.Equal(t, want, r.State().Target)
		assert.Contains(t, r.status(schemas.MissingCustomMetric), "metric jobs")
	}
}

func TestBootingInstancesAreNoReasonToGrow(t *testing.T) {
	r := start(t, 4, plain, func(c *world.Config) { c.BootCPU, c.BootTime = 1, minute })
	r.Load.CPU = 3.6
	r.within(5*second, "it grows", r.target(6))
	r.during(20*minute, "it stays", r.target(6))
}

func TestSizeComesFromMeasuredLoadNotFromAnOldMean(t *testing.T) {
	r := start(t, 4, `autoscalingPolicy: {maxNumReplicas: 50, customMetricUtilizations: [{metric: conns, utilizationTarget: 50}]}`,
		func(c *world.Config) { c.BootTime = time.Hour })
	r.Fleet.OnCreate = func(m *world.Machine) { m.Silent = true }
	r.Load.InstanceMetrics = map[string]float64{"conns": 400}
	r.within(5*second, "it doubles", r.target(8))
	r.during(5*minute, "it does not double again", r.target(8))
}

func TestABurstOfOldSamplesIsNotActedOn(t *testing.T) {
	r := start(t, 10, plain)
	r.Run(minute)
	back := r.Elapsed() + 5*minute
	r.Deliver = func(string) []time.Duration {
		return []time.Duration{max(0, back-r.Elapsed()), max(0, back-r.Elapsed())}
	}
	r.Load.CPU = 9 // a peak that is over before the bus is back
	r.Run(4 * minute)
	assert.NotEmpty(t, r.status(schemas.MissingCPU))
	r.Load.CPU = 5.8
	r.during(15*minute, "the size stays", r.target(10))
	assert.Empty(t, r.status(schemas.MissingCPU))
	assert.InDelta(t, 5.8, r.State().Window.Load(schemas.SignalCPU).Total, 1e-6, "each sample counts once")
}

func TestOnlyAGroupThatCanLeaveZeroGoesThere(t *testing.T) {
	r := start(t, 0, queueOnly)
	r.Load.GroupMetrics = jobs(12)
	r.within(5*second, "jobs start instances", r.machines(3))

	r = start(t, 3, "autoscalingPolicy: {minNumReplicas: 0, maxNumReplicas: 9}")
	r.Load.CPU = 0
	r.Run(30 * minute)
	assert.Equal(t, 1, r.State().Target)
	assert.Contains(t, r.status(schemas.MinimumIsOne), "CPU")
}

func TestAStalledBackendShrinksTheGroupOnlyAsTheControlAllows(t *testing.T) {
	const control = "maxNumReplicas: 50, scaleInControl: {maxScaledInReplicas: {fixed: 2}, timeWindowSec: 600}}"
	r := start(t, 20, "autoscalingPolicy: {"+control)
	r.Run(minute)
	r.Load.CPU = 3
	r.during(10*minute-15*second, "stabilization holds", r.target(20))
	r.within(10*minute+30*second, "two go", r.target(18))
	r.during(10*minute-15*second, "no more go in that window", r.target(18))

	r.all(func(m *world.Machine) { m.ProtectSec = 60 })
	r.within(minute, "two more are due", r.target(16))
	r.within(5*second, "but are protected", r.shows(schemas.ScaleInBlocked))
	r.apply("autoscalingPolicy: {mode: ONLY_SCALE_OUT, " + control)
	r.all(func(m *world.Machine) { m.ProtectSec = 0 })
	r.during(30*minute, "removals that had not begun are stopped", r.machines(18))
}

func TestADoublingIsMetInThreeSecondsAndABlipCreatesNothing(t *testing.T) {
	r := start(t, 10, balanced)
	r.Load.Balancer = 8 // exactly at the target, so the least excess would add one
	r.Run(2 * minute)
	for _, blip := range [][]float64{{16}, {12, 12}, {800}} {
		for _, r.Load.Balancer = range blip {
			r.Tick()
		}
		r.Load.Balancer = 8
		r.during(2*minute, "a blip creates nothing", r.machines(10))
	}
	r.Load.Balancer = 16
	assert.Equal(t, 3*second, r.within(minute, "a doubling is met in one step", r.machines(20)))
}

func TestRecurringBurstsAreLoad(t *testing.T) {
	r := start(t, 5, balanced)
	for i := range 1200 {
		if r.Load.Balancer = 2; i%20 == 0 {
			r.Load.Balancer = 122 // the mean is 8
		}
		r.Tick()
	}
	assert.InDelta(t, 11, r.State().Target, 2)
}

func TestSteadyNoiseCostsAtMostFifteenPercent(t *testing.T) {
	for _, noise := range []float64{0.1, 0.2, 0.4} {
		r, random := start(t, 20, balanced), rand.New(rand.NewPCG(7, 7))
		spent := 0
		for i := range 3600 {
			r.Load.Balancer = max(0, 16*(1+noise*random.NormFloat64()))
			if r.Tick(); i >= 1200 {
				spent += r.State().Target
			}
		}
		assert.LessOrEqual(t, float64(spent)/2400, 20*1.15, "noise %v", noise)
	}
}

func TestAnIdleGroupAtItsMinimumSaysSo(t *testing.T) {
	r := start(t, 2, "autoscalingPolicy: {maxNumReplicas: 9}")
	r.Load.CPU = 0.1
	r.Run(minute)
	assert.Equal(t, "CPU is at 5% against a target of 60%, which needs 1, and the minimum is 2.", r.Explain().Reason)
}

func TestAPinHoldsInAnyModeSurvivesApplyAndEnds(t *testing.T) {
	r := start(t, 5, plain)
	r.operate(schemas.Spec{Action: schemas.ActionResize, Size: new(60), ForSec: 1800})
	r.apply(plain)
	r.during(30*minute, "the pin beats the maximum", r.target(60))
	r.within(11*minute, "the load takes over again", r.target(5))
}

func TestASilentInstanceThatASurgeAskedForCountsWhenTheGuessLapses(t *testing.T) {
	r := start(t, 4, "windowSec: 1\nautoscalingPolicy: {maxNumReplicas: 9, coolDownPeriodSec: 0, stabilizationPeriodSec: 2}", func(c *world.Config) { c.BootTime = 0 })
	r.Fleet.OnCreate = func(m *world.Machine) { m.Silent = true }
	r.Run(minute)
	r.Load.CPU = 2.9
	r.within(10*second, "it grows", r.target(5))
	r.during(5*minute, "the four that report do not show all the load", r.target(5))
}

func TestLoadThatRoseUnseenIsNotScaledInOnWhenReportsReturn(t *testing.T) {
	r := start(t, 5, "windowSec: 1\nautoscalingPolicy: {maxNumReplicas: 9, coolDownPeriodSec: 0, stabilizationPeriodSec: 8}")
	r.Run(minute)
	r.Load.CPU = 2.25
	r.Run(4 * second)
	r.Deliver = func(string) []time.Duration { return nil }
	r.Run(20 * second)
	r.Load.CPU = 2.85
	r.Run(5 * second)
	r.Deliver = nil
	r.during(minute, "the old values shrink nothing", r.target(5))
}

package world_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/agents/health"
	"github.com/tideline/tideline/internal/world"
	"github.com/tideline/tideline/schemas"
)

func original(m *world.Machine) bool { return m.Created < 0 }

func TestASharedFaultNeverTakesTheWholeGroup(t *testing.T) {
	r := start(t, 10, plain+checked)
	r.Run(minute)
	down := true
	r.Check = func(result *health.Result) {
		if down {
			result.State = schemas.Unhealthy
		}
	}
	r.Load.CPU = 0.5
	r.during(time.Hour, "only two are ever tried", func() bool { return r.Fleet.Count(original) >= 8 && r.State().Target == 10 })
	assert.NotEmpty(t, r.status(schemas.RepairsLimited))
	assert.NotEmpty(t, r.status(schemas.InstancesFailing))
	assert.NotEmpty(t, r.status(schemas.AllInstancesUnhealthy))
	tried := r.Fleet.Recreated
	r.Run(time.Hour)
	assert.LessOrEqual(t, r.Fleet.Recreated-tried, 4, "it has slowed down")

	down, r.Load.CPU = false, 5.8
	r.within(35*minute, "the group is whole again", func() bool { return len(r.inState(schemas.Running)) == 10 })
	assert.Equal(t, 8, r.Fleet.Count(original), "those that recovered are left alone")
}

func TestAnInstanceThatNeverServesIsReplacedWithGrowingWaits(t *testing.T) {
	for name, test := range map[string]struct {
		file  string
		spoil func(*world.Machine)
	}{
		"never healthy": {checked, func(m *world.Machine) { m.Unhealthy = true }},
		"never reports": {"startupTimeoutSec: 120\n", func(m *world.Machine) { m.Silent = true }},
		"stops at once": {"", func(m *world.Machine) { m.Stopped = true }},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, 2, "autoscalingPolicy: {minNumReplicas: 3, maxNumReplicas: 3}\n"+test.file)
			var births []time.Duration
			r.Fleet.OnCreate = func(m *world.Machine) { test.spoil(m); births = append(births, m.Created) }
			r.during(90*minute, "it is not counted as serving, and none is left behind", func() bool {
				return len(r.inState(schemas.Running)) == 2 && len(r.Fleet.Machines) <= 3
			})
			require.Greater(t, len(births), 6)
			assert.Less(t, len(births), 11)
			for i := 3; i < 7; i++ {
				assert.Greater(t, births[i]-births[i-1], births[i-1]-births[i-2], "wait %d", i)
			}
			r.Fleet.OnCreate = nil
			r.within(3*minute, "the broken one is gone", r.machines(2))
			r.resize(3)
			r.within(minute, "an operator's word ends the wait", func() bool { return len(r.inState(schemas.Running)) == 3 })
		})
	}
}

func TestAStoppedOrVanishedInstanceIsRecreatedUnderItsName(t *testing.T) {
	r := start(t, 4, manual)
	r.Run(10 * second)
	r.Fleet.Machines[0].Stopped = true
	r.Fleet.Remove(r.Fleet.Machines[1])
	r.within(2*minute, "both are back", func() bool { return r.serving() == 4 })
	assert.Equal(t, 2, r.Fleet.Recreated)
	assert.Equal(t, 4, len(r.Fleet.Machines))
}

func TestACutOffCheckerRecreatesNothing(t *testing.T) {
	r := start(t, 4, plain+checked)
	r.Run(minute)
	r.Check = func(result *health.Result) { result.State, result.Unreachable = schemas.HealthTimeout, true }
	r.during(30*minute, "all serve", func() bool { return r.Fleet.Count(original) == 4 && r.State().Roster.Failing == 0 })
	assert.NotEmpty(t, r.status(schemas.CheckerCutOff))
	r.Check = nil
	r.within(10*second, "the status clears", func() bool { return r.status(schemas.CheckerCutOff) == "" })
}

func TestALoneInstanceThatHangsIsHealed(t *testing.T) {
	r := start(t, 1, plain+checked)
	r.Run(minute)
	hung := r.Fleet.Machines[0].Incarnation
	r.Check = func(result *health.Result) {
		if result.Incarnation == hung {
			result.State = schemas.HealthTimeout
		}
	}
	r.within(30*second, "it is recreated", func() bool { return r.Fleet.Recreated == 1 })
}

func TestAnOverloadedInstanceIsLeftUntilCapacityArrives(t *testing.T) {
	r := start(t, 4, "autoscalingPolicy: {maxNumReplicas: 8, coolDownPeriodSec: 100}\n"+checked, func(c *world.Config) { c.BootTime = 100 * second })
	r.Run(minute)
	r.Load.CPU = 4.4
	slow := r.Fleet.Machines[0].Incarnation
	r.Check = func(result *health.Result) {
		if result.Incarnation == slow && r.serving() == 4 {
			result.State = schemas.HealthTimeout
		}
	}
	r.Run(10 * minute)
	assert.Zero(t, r.Fleet.Recreated)
	assert.True(t, slices.ContainsFunc(r.Fleet.Machines, func(m *world.Machine) bool { return m.Incarnation == slow }))
}

func TestManyFailingChecksBlockScaleIn(t *testing.T) {
	r := start(t, 8, plain+checked)
	r.Fleet.OnCreate = func(m *world.Machine) { m.Unhealthy = true }
	r.Run(minute)
	for _, m := range r.Fleet.Machines[:3] {
		m.Unhealthy = true
	}
	r.Load.CPU = 0.5
	r.during(30*minute, "the size holds", r.target(8))
	assert.Equal(t, schemas.RuleUnhealthy, r.Explain().Rule)
}

func TestABootingOrSilentInstanceDoesNotHideThatTheCheckerIsCutOff(t *testing.T) {
	r := start(t, 4, manual+checked)
	r.Fleet.Machines[0].Silent = true
	r.Run(2 * minute)
	r.Check = func(result *health.Result) { result.State, result.Unreachable = schemas.HealthTimeout, true }
	r.Fleet.OnCreate = func(m *world.Machine) { m.Silent = true }
	r.resize(12)
	r.during(10*minute, "none is recreated", func() bool { return r.Fleet.Recreated == 0 })
	assert.NotEmpty(t, r.status(schemas.CheckerCutOff))
}

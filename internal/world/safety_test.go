package world_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/actuator"
	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/agents/health"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/world"
	"github.com/tideline/tideline/schemas"
)

func (r rig) onCreate(fate world.CallFate) {
	r.Call = func(call actuator.Call) world.CallFate {
		if call.Op == actuator.OpCreate {
			return fate
		}
		return world.CallFate{}
	}
}

func (r rig) restore(backup int) {
	r.Rewind(backup)
	r.operate(schemas.Spec{Action: schemas.ActionRestore})
	r.Restart()
}

// untouched holds while the machines of this moment all exist.
func (r rig) untouched() func() bool {
	machines := slices.Clone(r.Fleet.Machines)
	return func() bool {
		return !slices.ContainsFunc(machines, func(m *world.Machine) bool { return r.Fleet.Find(m.Incarnation) == nil })
	}
}

func TestARepairThatGetsNoReplacementKeepsItsPlace(t *testing.T) {
	for name, spoil := range map[string]func(rig){
		"sold out":      func(r rig) { r.onCreate(refusal(provider.SoldOut, "sold out")) },
		"creates fail":  func(r rig) { r.onCreate(world.CallFate{Err: errors.New("502")}) },
		"stops at once": func(r rig) { r.Fleet.OnCreate = func(m *world.Machine) { m.Stopped = true } },
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, 8, manual+checked)
			r.Run(minute)
			names := r.inState(schemas.Running)
			spoil(r)
			r.Check = func(result *health.Result) { result.State = schemas.Unhealthy }
			r.during(20*minute, "a broken check takes only two", func() bool { return r.Fleet.Count(original) >= 6 })
			r.Check, r.Call, r.Fleet.OnCreate = nil, nil, nil
			r.within(35*minute, "they come back under their names", func() bool { return slices.Equal(names, r.inState(schemas.Running)) })
		})
	}
}

func TestARepairMovesOutOfASoldOutZone(t *testing.T) {
	r := start(t, 4, manual+checked+"zones: [a, b]\n")
	r.Call = func(call actuator.Call) (fate world.CallFate) {
		if call.Op == actuator.OpCreate && call.Instance.Zone == "a" {
			return refusal(provider.SoldOut, "sold out")
		}
		return fate
	}
	r.Fleet.Machines[0].Unhealthy = true
	r.within(4*minute, "it is back", func() bool { return r.Fleet.Recreated == 1 && r.serving() == 4 })
}

func TestAnInstanceThatCanNeverBeCheckedIsReplaced(t *testing.T) {
	r := start(t, 2, manual+checked+"startupTimeoutSec: 200\n")
	r.Fleet.OnCreate = func(m *world.Machine) { m.Address = "" }
	r.resize(3)
	r.Run(190 * second)
	assert.Zero(t, r.Fleet.Recreated)
	r.Fleet.OnCreate = nil
	r.within(2*minute, "one with an address takes its place", func() bool { return len(r.inState(schemas.Running)) == 3 })
}

func TestAgentsOverruleAListingEvenWhereNoSignalNeedsThem(t *testing.T) {
	r := start(t, 0, "autoscalingPolicy: {maxNumReplicas: 9, customMetricUtilizations: [{metric: jobs, singleInstanceAssignment: 1}]}")
	r.Load.GroupMetrics = jobs(4)
	r.Run(2 * minute)
	r.List = func([]provider.Instance) []provider.Instance { return nil }
	r.during(10*minute, "none is deleted", r.untouched())
	r.Fleet.Remove(r.Fleet.Machines[0])
	r.within(minute, "one that has really gone is recreated", func() bool { return r.Fleet.Recreated == 1 })
}

func TestABackupOfAnotherFleetDeletesNoRunningInstance(t *testing.T) {
	r := start(t, 4, image("v1"))
	r.Run(minute)
	backup := len(r.Log)
	r.apply(image("v2"))
	r.replace(schemas.ActionReplace, 4, 0)
	r.within(10*minute, "all are replaced", r.rolledOut)
	r.Run(minute)
	r.restore(backup)
	r.during(9*minute, "the same machines run", r.untouched())
	assert.False(t, r.State().Unlisted)
	assert.Len(t, r.State().Roster.Instances, 4)
	assert.Len(t, r.Fleet.Machines, 4)
}

func TestARestoredRosterWaitsAWhileForAZoneThatCannotBeListed(t *testing.T) {
	r := start(t, 4, image("v1"))
	r.Run(minute)
	r.Unseen = []string{"b"}
	r.restore(len(r.Log))
	r.during(9*minute, "it is not believed", func() bool { return r.State().Unlisted })
	r.within(2*minute, "it is", func() bool { return !r.State().Unlisted })
}

func TestABackupOfAnUndoneRemovalDeletesNoRunningInstance(t *testing.T) {
	for name, hold := range map[string]func(rig){
		"draining": func(r rig) { r.all(func(m *world.Machine) { m.Busy = true }) },
		"spared":   func(r rig) { r.all(func(m *world.Machine) { m.ProtectSec = 5 }) },
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, 6, manual)
			hold(r)
			r.Run(minute)
			r.resize(2)
			r.Run(minute)
			backup := len(r.Log)
			r.resize(6)
			r.all(func(m *world.Machine) { m.Busy, m.ProtectSec = false, 0 })
			r.Run(15 * minute)
			r.restore(backup)
			r.during(9*minute, "the same machines run", r.untouched())
			assert.Equal(t, 6, r.serving())
		})
	}
}

func TestABackupOfARepairThatWasCalledOffRecreatesNothing(t *testing.T) {
	r := start(t, 2, manual+checked)
	r.Run(minute)
	r.Fleet.Machines[0].Unhealthy = true
	r.Run(minute)
	backup := slices.IndexFunc(r.Log, func(record group.Record) bool {
		event, ok := record.Data.(*schemas.Health)
		return ok && len(event.Verdicts) > 0 && event.Verdicts[0].Repair
	})
	r.Rewind(backup + 1)
	require.True(t, r.State().Roster.Instances[0].Repair)
	r.operate(schemas.Spec{Action: schemas.ActionRestore})
	assert.False(t, r.State().Roster.Instances[0].Repair)
}

func TestAfterARestartScaleInStillTakesTheBrokenFirst(t *testing.T) {
	r := start(t, 4, manual+checked)
	r.operate(schemas.Spec{Action: schemas.ActionPause})
	r.Fleet.Machines[0].Unhealthy = true // it takes the one place for a repair
	r.Fleet.Machines[1].Unhealthy, r.Fleet.Machines[1].Silent = true, true
	r.Run(3 * minute)
	r.Restart()
	r.resize(2)
	r.operate(schemas.Spec{Action: schemas.ActionResume})
	r.during(5*minute, "the two that work stay", func() bool { return r.serving() == 2 })
}

func TestTheBrakeDoesNotKeepAReplacementsSurge(t *testing.T) {
	const template = "provider: {exec: {command: [make], dir: /}}\n"
	r := start(t, 4, plain+checked)
	r.Run(minute)
	r.apply(plain + checked + template)
	r.replace(schemas.ActionReplace, 1, 0)
	r.within(minute, "the canary is made", r.machines(5))
	r.apply("autoscalingPolicy: {maxNumReplicas: 50, mode: ONLY_SCALE_OUT}\n" + checked + template)
	r.during(minute, "the target stays", r.target(4))
}

func TestARefusedTemplateWithNoGoodOneBehindItIsBackedOff(t *testing.T) {
	r := start(t, 2, image("v1"))
	r.all(func(m *world.Machine) { m.Unhealthy = true })
	r.operate(schemas.Spec{Action: schemas.ActionPause})
	r.Run(minute)
	r.apply(image("v2"))
	r.replace(schemas.ActionReplace, 1, 0)
	r.operate(schemas.Spec{Action: schemas.ActionResume})
	refused := refusal(provider.Invalid, "no such image")
	refused.Delay = second
	r.onCreate(refused)
	r.Run(10 * minute)
	assert.Less(t, len(r.changes()), 60)
}

func TestInstancesThatWaitToLeaveTheBalancerAreNotDeletedInIt(t *testing.T) {
	r := start(t, 12, manual, func(c *world.Config) { c.Traits = provider.Traits{Balancer: true, Parallel: 2} })
	r.Run(minute)
	r.Call = func(call actuator.Call) (fate world.CallFate) {
		if call.Op == actuator.OpDetach {
			fate.Delay = 5 * minute
		}
		if m := r.Fleet.Find(call.Instance.Incarnation); call.Op == actuator.OpDelete {
			assert.False(t, m.Attached, m.Name)
		}
		return fate
	}
	r.resize(2)
	r.within(30*minute, "ten go", r.machines(2))
}

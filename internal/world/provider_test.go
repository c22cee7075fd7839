package world_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/actuator"
	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/internal/world"
	"github.com/tideline/tideline/schemas"
)

func traits(t provider.Traits) func(*world.Config) { return func(c *world.Config) { c.Traits = t } }

func refusal(kind provider.Kind, text string) world.CallFate {
	return world.CallFate{Err: &provider.Error{Kind: kind, Err: errors.New(text)}}
}

func inZone(zone string) func(*world.Machine) bool {
	return func(m *world.Machine) bool { return m.Zone == zone }
}

func TestACreateThatTimesOutButSucceedsMakesOneInstance(t *testing.T) {
	r := start(t, 3, manual, traits(provider.Traits{ListingLag: 90 * second, ListInterval: 10 * second}))
	var names []string
	r.Call = func(call actuator.Call) (fate world.CallFate) {
		if call.Op == actuator.OpCreate {
			assert.NotNil(t, r.State().Roster.Find(call.Instance.Name), "the name is logged before the call")
			if names = append(names, call.Instance.Name); len(names) < 3 {
				fate = world.CallFate{Err: context.DeadlineExceeded, Anyway: true}
			}
		}
		return fate
	}
	r.resize(4)
	r.during(10*minute, "there are exactly 4", r.machines(4))
	assert.Len(t, slices.Compact(names), 1)
	assert.Len(t, r.inState(schemas.Running), 4)
	assert.Equal(t, 1, r.Fleet.Created)
}

func TestASlowDeleteAskedForSixTimesRemovesOne(t *testing.T) {
	r := start(t, 5, manual)
	r.Call = func(call actuator.Call) (fate world.CallFate) {
		if call.Op == actuator.OpDelete {
			fate.Delay = minute
		}
		return fate
	}
	for range 6 {
		r.resize(4)
		r.Run(10 * second)
		r.Restart()
	}
	r.Run(10 * minute)
	assert.Equal(t, 4, len(r.Fleet.Machines))
	assert.Len(t, r.State().Roster.Instances, 4)
	assert.Zero(t, r.Fleet.Created)
}

func TestADrainBlocksNothingAndIsCutShortAtItsDeadline(t *testing.T) {
	r := start(t, 6, manual)
	r.all(func(m *world.Machine) { m.Busy = true })
	r.resize(4)
	r.Run(2 * minute)
	draining := r.inState(schemas.Draining)
	require.Len(t, draining, 2)

	r.resize(5)
	r.within(second, "one goes back into service", func() bool { return len(r.inState(schemas.Draining)) == 1 })
	assert.Zero(t, r.Fleet.Created, "before any is created")
	r.during(8*minute-5*second, "the other may finish its work", r.machines(6))
	r.within(15*second, "until its deadline", r.machines(5))
	changes := r.changes()
	assert.Contains(t, changes[len(changes)-1].Note, "cut short")

	r.resize(4)
	r.Run(2 * minute)
	r.resize(9)
	r.within(second, "growth does not wait for a drain", r.machines(9))
}

func TestADrainEndsWhenTheWorkDoes(t *testing.T) {
	r := start(t, 2, manual)
	r.all(func(m *world.Machine) { m.Busy = true })
	r.resize(1)
	r.during(minute, "it waits", r.machines(2))
	r.all(func(m *world.Machine) { m.Busy = false })
	r.within(5*second, "it ends", r.machines(1))
}

func TestARateLimitIsWaitedOutAndAFailedListingIsNotAnEmptyGroup(t *testing.T) {
	r := start(t, 20, manual)
	var calls []time.Duration
	limitAt := time.Duration(-1)
	r.Call = func(actuator.Call) (fate world.CallFate) {
		if calls = append(calls, r.Elapsed()); limitAt < 0 && r.Elapsed() > time.Hour {
			limitAt, fate.Err = r.Elapsed(), &provider.Error{Kind: provider.RateLimit, RetryAfter: 30 * second, Err: errors.New("429")}
		}
		return fate
	}
	r.Run(time.Hour)
	assert.LessOrEqual(t, 10*len(calls), 3600/3, "ten idle groups use a third of 3,600 calls an hour")
	r.within(minute, "the limit shows", r.shows(schemas.ProviderRateLimited))
	r.resize(21)
	r.within(minute, "the create comes", r.machines(21))
	assert.Equal(t, limitAt+30*second, calls[slices.Index(calls, limitAt)+1], "no call is made before the time given")

	r.Call = func(actuator.Call) world.CallFate { return world.CallFate{Err: errors.New("502")} }
	r.during(20*minute, "nothing is recreated", func() bool { return len(r.inState(schemas.Deleting)) == 0 })
	assert.Contains(t, r.status(schemas.ProviderFailing), "502")
}

func TestAListingThatLiesIsOverruledByTheAgents(t *testing.T) {
	r := start(t, 5, plain)
	r.List = func([]provider.Instance) []provider.Instance { return nil }
	r.during(20*minute, "all stay", func() bool { return r.Fleet.Count(original) == 5 && len(r.inState(schemas.Running)) == 5 })
}

func TestASoldOutZoneIsBackedOffAndAnotherUsed(t *testing.T) {
	r := start(t, 4, manual+"zones: [a, b]")
	tries, soldOut := 0, map[string]bool{"a": true}
	r.Call = func(call actuator.Call) (fate world.CallFate) {
		if call.Op == actuator.OpCreate && soldOut[call.Instance.Zone] {
			tries++
			return refusal(provider.SoldOut, "no capacity for this type")
		}
		return fate
	}
	r.resize(8)
	r.within(2*second, "the other zone takes them", r.machines(8))
	assert.Equal(t, 6, r.Fleet.Count(inZone("b")))
	assert.Contains(t, r.status(schemas.ZoneStockout), "no capacity for this type")

	soldOut["b"], tries = true, 0
	r.resize(12)
	r.during(time.Hour, "failed creates are not capacity", func() bool { return len(r.State().Roster.Instances) == 8 && r.State().Target == 12 })
	assert.NotEmpty(t, r.status(schemas.RegionStockout))
	assert.Less(t, tries, 45)

	clear(soldOut)
	r.within(6*minute, "it recovers", r.machines(12))
	r.within(6*minute, "the status clears", func() bool { status, _ := r.State().Status(); return status == schemas.StatusActive })
}

func TestRefusalsShowInTheStatus(t *testing.T) {
	for kind, want := range map[provider.Kind]schemas.StatusType{
		provider.Quota: schemas.NotEnoughQuota, provider.NoTarget: schemas.TargetDoesNotExist, provider.Invalid: schemas.ProviderFailing,
	} {
		r := start(t, 1, manual)
		r.Tick()
		r.Call = func(actuator.Call) world.CallFate { return refusal(kind, "the reason") }
		r.resize(40)
		r.within(second, string(want), r.shows(want))
		assert.Contains(t, r.status(want), "the reason")
		status, _ := r.State().Status()
		assert.Equal(t, schemas.StatusError, status)
	}
}

func TestInstancesThatTheBalancerNeverTakesAreShownRetriedAndRemovedFirst(t *testing.T) {
	r := start(t, 10, manual, traits(provider.Traits{Balancer: true}))
	r.Run(10 * second)
	attempts := 0
	r.Call = func(call actuator.Call) (fate world.CallFate) {
		if call.Op == actuator.OpAttach {
			attempts++
			fate.Err = errors.New("target limit")
		}
		return fate
	}
	r.Fleet.OnCreate = func(m *world.Machine) { m.Weight = 2 } // by load alone they would stay
	r.resize(16)
	r.Run(5 * minute)
	assert.Contains(t, r.status(schemas.InstancesNotServing), "6 ready instances")
	assert.Greater(t, attempts, 12)
	r.resize(10)
	r.within(10*second, "six go", r.machines(10))
	assert.Equal(t, 10, r.Fleet.Count(func(m *world.Machine) bool { return m.Attached }))
}

func TestTheRemovalOrder(t *testing.T) {
	r := start(t, 6, manual+"zones: [a, b]\n"+"autoHealing: {healthCheck: {unhealthyThreshold: 1, httpHealthCheck: {}}}")
	first := slices.Clone(r.Fleet.Machines) // the even ones are in a
	for i, weight := range []float64{1, 0.5, 0.8, 1, 1.2, 1.1} {
		first[i].Weight = weight
	}
	r.operate(schemas.Spec{Action: schemas.ActionProtect, Instance: first[3].Name, ForSec: 3600})
	r.Run(minute)
	r.resize(7)
	r.Tick()
	booting := r.Fleet.Machines[6]
	r.operate(schemas.Spec{Action: schemas.ActionPause})
	first[5].Unhealthy = true
	r.Run(6 * second)
	r.resize(6)
	r.operate(schemas.Spec{Action: schemas.ActionResume})
	// Failing; booting; the idlest of the fullest zone; the idlest of equal zones; the fullest again; and never the protected.
	for i, want := range []*world.Machine{first[5], booting, first[2], first[1], first[0], first[4]} {
		r.resize(6 - i)
		r.within(4*second, "one goes", r.machines(6-i))
		assert.True(t, r.Fleet.Find(want.Incarnation) == nil, "removal %d", i+1)
	}
	r.resize(0)
	r.during(50*minute, "the lease holds", r.machines(1))
	assert.Contains(t, r.status(schemas.ScaleInBlocked), "protected")
	r.within(10*minute, "the lease ends", r.machines(0))
}

func TestAmongEqualsTheInstanceWhosePaidHourEndsSoonestGoes(t *testing.T) {
	r := start(t, 0, manual, traits(provider.Traits{BillingPeriod: time.Hour}))
	for size := 1; size <= 3; size++ {
		r.resize(size)
		r.Run(25 * minute)
	}
	second := r.Fleet.Machines[1] // their ages are 75, 50 and 25 minutes
	r.resize(2)
	r.within(minute, "one goes", r.machines(2))
	assert.True(t, r.Fleet.Find(second.Incarnation) == nil)
}

func TestPauseStopsEveryCreateDeleteAndRepair(t *testing.T) {
	r := start(t, 4, manual+checked)
	r.operate(schemas.Spec{Action: schemas.ActionPause})
	r.Call = func(call actuator.Call) world.CallFate {
		assert.Equal(t, actuator.OpList, call.Op)
		return world.CallFate{}
	}
	r.Fleet.Machines[0].Stopped, r.Fleet.Machines[1].Unhealthy = true, true
	for _, size := range []int{9, 1, 4} {
		r.resize(size)
		r.apply(manual + checked)
		r.Run(5 * minute)
	}
	r.Call = nil
	r.operate(schemas.Spec{Action: schemas.ActionResume})
	r.within(3*minute, "the repairs are made", func() bool { return r.serving() == 4 })
}

func TestDeletingAGroupLeavesNothingNotEvenALateCreate(t *testing.T) {
	r := start(t, 2, manual, traits(provider.Traits{ListingLag: minute}))
	other := r.Fleet.Add(provider.Instance{Identity: provider.Identity{Name: "web-other", Incarnation: "x", Installation: "elsewhere"}})
	r.Call = func(call actuator.Call) (fate world.CallFate) {
		if call.Op == actuator.OpCreate {
			fate.Delay = 40 * second
		}
		return fate
	}
	r.resize(3)
	r.Run(5 * second)
	r.Restart()
	r.operate(schemas.Spec{Action: schemas.ActionDelete})
	r.within(5*minute, "the group goes", func() bool { return !r.State().Exists() })
	r.Run(minute)
	assert.True(t, slices.Equal([]*world.Machine{other}, r.Fleet.Machines), "only the foreign one is left")
}

func TestAnotherInstallationsInstancesBlockCreationUntilAdopted(t *testing.T) {
	for _, installations := range [][]string{{"old"}, nil} {
		r := start(t, 0, "autoscalingPolicy: {minNumReplicas: 2, maxNumReplicas: 9}")
		for _, name := range []string{"web-a", "web-b", "web-c"} {
			r.Fleet.Add(provider.Instance{Identity: provider.Identity{Name: name, Incarnation: name, Installation: "old"}})
		}
		r.during(10*minute, "the fleet is not doubled", r.machines(3))
		assert.Contains(t, r.status(schemas.ForeignInstances), "old")
		r.operate(schemas.Spec{Action: schemas.ActionAdopt, Installations: installations})
		r.Run(20 * minute)
		assert.Empty(t, r.status(schemas.ForeignInstances))
		if installations != nil {
			assert.Len(t, r.inState(schemas.Running), 3)
			assert.Zero(t, r.Fleet.Created)
		} else {
			assert.Equal(t, 5, len(r.Fleet.Machines))
		}
	}
}

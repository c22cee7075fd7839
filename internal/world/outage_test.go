package world_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tideline/tideline/actuator"
	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/internal/world"
	"github.com/tideline/tideline/schemas"
)

// cutOff hides a zone from listings, and fails every call for an instance there.
func (r rig) cutOff(zone string) {
	r.Unseen = []string{zone}
	r.Call = func(call actuator.Call) (fate world.CallFate) {
		if slices.Contains(r.Unseen, call.Instance.Zone) {
			fate.Err = errors.New("no route")
		}
		return fate
	}
}

func TestAGroupGrowsAndHealsBesideAZoneThatCannotBeListed(t *testing.T) {
	r := start(t, 4, manual+"zones: [a, b]")
	r.cutOff("b")
	r.all(func(m *world.Machine) { m.Silent = m.Zone == "b" })
	r.Restart()
	r.during(20*minute, "unseen is not gone", func() bool { return len(r.inState(schemas.Running)) == 4 && r.Fleet.Created == 0 })
	assert.Contains(t, r.status(schemas.ProviderFailing), "cannot list the instances in b")

	r.resize(6)
	r.within(5*second, "it grows", r.machines(6))
	assert.Equal(t, 4, r.Fleet.Count(inZone("a")))
	r.Fleet.Machines[0].Stopped = true
	r.within(2*minute, "it heals", func() bool { return r.Fleet.Recreated == 1 })

	r.Unseen = nil
	r.within(minute, "the status clears", func() bool { return r.status(schemas.ProviderFailing) == "" })
	r.during(5*minute, "none was made twice", r.machines(6))
}

func TestUnhealthyInstancesOfAnUnseenZoneAreMadeUpForElsewhere(t *testing.T) {
	r := start(t, 6, manual+checked+"zones: [a, b, c]")
	r.cutOff("b")
	r.all(func(m *world.Machine) { m.Unhealthy = m.Zone == "b" })
	r.within(20*minute, "six serve again", func() bool { return r.serving() == 6 })
	r.during(10*minute, "and no more are made", r.machines(8))
	r.Unseen = nil
	r.within(6*minute, "the old ones go once their zone is back", r.machines(6))
	assert.Equal(t, 6, r.serving())
}

func TestAnInstanceWithNoZoneMayBeInTheUnseenOne(t *testing.T) {
	r := start(t, 2, manual)
	r.Unseen, r.List = []string{"b"}, func([]provider.Instance) []provider.Instance { return nil }
	r.all(func(m *world.Machine) { m.Silent = true })
	r.during(10*minute, "both stay", func() bool { return r.Fleet.Count(original) == 2 && r.Fleet.Created == 0 })
}

func TestADeletionWaitsOnlyForUnseenZonesOfItsOwn(t *testing.T) {
	r := start(t, 0, manual+"zones: [a, b]")
	r.cutOff("b")
	r.operate(schemas.Spec{Action: schemas.ActionDelete})
	r.during(10*minute, "an instance may be there", r.State().Exists)
	r.cutOff("elsewhere")
	r.within(minute, "the group goes", func() bool { return !r.State().Exists() })
}

func TestADeletionThatItsProviderHoldsUpNamesTheWayOut(t *testing.T) {
	r := start(t, 0, manual)
	r.Call = func(actuator.Call) world.CallFate { return refusal(provider.Invalid, "wrong token") }
	r.Restart()
	r.operate(schemas.Spec{Action: schemas.ActionDelete})
	r.Run(minute)
	_, details := r.State().Status()
	assert.Contains(t, details[len(details)-1].Message, "--keep-instances")
	r.operate(schemas.Spec{Action: schemas.ActionDelete, KeepInstances: true})
	assert.False(t, r.State().Exists())
}

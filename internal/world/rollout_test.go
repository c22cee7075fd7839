package world_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tideline/tideline/actuator"
	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/internal/world"
	"github.com/tideline/tideline/schemas"
)

func image(name string) string {
	return manual + checked + fmt.Sprintf("provider: {exec: {command: [make, %s], dir: /}}\n", name)
}

func (r rig) on(name string) func(*world.Machine) bool {
	id := parse(r.t, image(name)).Provider.TemplateID()
	return func(m *world.Machine) bool { return m.Template == id }
}

func (r rig) replace(action schemas.Action, surge, unavailable int) {
	r.operate(schemas.Spec{Action: action, Rollout: &schemas.Rollout{MaxSurge: surge, MaxUnavailable: unavailable}})
}

func (r rig) rolledOut() bool { return r.State().Templates.Rollout == nil }

func TestAReplacementStartsWithACanaryAndKeepsItsLimits(t *testing.T) {
	for _, limits := range [][2]int{{1, 0}, {3, 0}, {0, 1}, {0, 3}, {2, 2}, {20, 0}} {
		t.Run(fmt.Sprint(limits), func(t *testing.T) {
			r := start(t, 7, image("v1"))
			r.Run(minute)
			r.apply(image("v2"))
			r.resize(8)
			r.Run(2 * minute)
			assert.Equal(t, 8, r.Fleet.Count(r.on("v1")), "scale-out keeps to the last good template")
			assert.NotEmpty(t, r.status(schemas.TemplatePending))

			r.replace(schemas.ActionReplace, limits[0], limits[1])
			r.during(minute, "one canary goes first", func() bool { return r.Fleet.Count(r.on("v2")) <= 1 })
			r.within(20*minute, "it is done", func() bool {
				assert.LessOrEqual(t, len(r.Fleet.Machines), 8+limits[0])
				assert.GreaterOrEqual(t, r.serving(), 8-limits[1])
				return r.rolledOut()
			})
			r.Run(10 * second)
			assert.Equal(t, 8, len(r.Fleet.Machines))
			assert.Equal(t, 8, r.Fleet.Count(r.on("v2")))
			assert.Equal(t, 1+8, r.Fleet.Created)

			r.replace(schemas.ActionRollback, 2, 0)
			r.within(20*minute, "it is undone", r.rolledOut)
			assert.Equal(t, 8, r.Fleet.Count(r.on("v1")))
		})
	}
}

func TestABrokenTemplateStopsTheReplacement(t *testing.T) {
	for name, spoil := range map[string]func(r rig){
		"unhealthy": func(r rig) { r.Fleet.OnCreate = func(m *world.Machine) { m.Unhealthy = r.on("v2")(m) } },
		"crashing":  func(r rig) { r.Fleet.OnCreate = func(m *world.Machine) { m.Stopped = r.on("v2")(m) } },
		"refused": func(r rig) {
			r.Call = func(call actuator.Call) (fate world.CallFate) {
				if call.Op == actuator.OpCreate && call.Template == r.State().Templates.Applied && call.Template != r.State().Templates.Good {
					return refusal(provider.Invalid, "no such image")
				}
				return fate
			}
		},
		"after the canary": func(r rig) {
			r.Fleet.OnCreate = func(m *world.Machine) { m.Unhealthy = r.on("v2")(m) && r.Fleet.Count(r.on("v2")) > 1 }
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, 4, image("v1"))
			r.Run(minute)
			r.apply(image("v2"))
			spoil(r)
			r.replace(schemas.ActionReplace, 1, 0)
			r.during(15*minute, "four serve throughout", func() bool { return r.serving() >= 4 })
			assert.NotEmpty(t, r.status(schemas.RolloutFailed))
			assert.Equal(t, 4, len(r.Fleet.Machines))
			assert.GreaterOrEqual(t, r.Fleet.Count(r.on("v1")), 3)

			r.resize(6)
			r.within(minute, "scale-out still works", func() bool { return r.serving() == 6 })
			r.replace(schemas.ActionRollback, 1, 0)
			r.within(10*minute, "it is rolled back", r.rolledOut)
			r.Run(10 * second)
			assert.Equal(t, 6, r.Fleet.Count(r.on("v1")))
			assert.Equal(t, 6, len(r.Fleet.Machines))
			assert.Equal(t, "v1", r.State().Spec.Provider.Exec.Command[1])
		})
	}
}

func TestAReplacementWaitsForAProtectedInstance(t *testing.T) {
	r := start(t, 3, image("v1"))
	kept := r.Fleet.Machines[0]
	kept.ProtectSec = 30
	r.Run(minute)
	r.apply(image("v2"))
	r.replace(schemas.ActionReplace, 1, 0)
	r.during(20*minute, "it stays", kept.Serving)
	kept.ProtectSec = 0
	r.within(minute, "it goes", r.rolledOut)
}

func TestAFixForATemplateThatNeverWorkedIsUsedAtOnce(t *testing.T) {
	r := start(t, 0, image("v1"))
	r.Fleet.OnCreate = func(m *world.Machine) { m.Stopped = r.on("v1")(m) }
	r.resize(2)
	r.Run(30 * minute)
	r.apply(image("v2"))
	r.within(minute, "both serve", func() bool { return r.serving() == 2 })
}

func TestACanaryThatTheBalancerNeverTakesStopsTheReplacement(t *testing.T) {
	r := start(t, 4, image("v1"), func(c *world.Config) { c.Traits.Balancer = true })
	r.Run(minute)
	r.apply(image("v2"))
	r.Call = func(call actuator.Call) (fate world.CallFate) {
		if call.Op == actuator.OpAttach && call.Template == r.State().Templates.Applied {
			fate.Err = errors.New("wrong subnet")
		}
		return fate
	}
	r.replace(schemas.ActionReplace, 1, 0)
	r.during(20*minute, "the four that get traffic stay", func() bool { return r.Fleet.Count(original) == 4 })
	assert.Contains(t, r.status(schemas.RolloutFailed), "no traffic")
	assert.Len(t, r.Fleet.Machines, 4)
}

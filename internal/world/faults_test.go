package world_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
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

var faultSeeds = flag.Int("seeds", 200, "how many seeds the fault simulation runs")

const (
	stormLength   = 8 * minute
	stabilization = 60
	largest       = 12
	listingLag    = 20 * second
	longestCall   = 25 * second
)

// A storm is one seeded run of the real cores under every kind of fault, with the invariants checked each second.
type storm struct {
	*world.World
	random   *rand.Rand
	foreign  *world.Machine
	revision int
	// needs is the size that the true load called for, second by second.
	needs []int
	// unlogged leaves the actuator's intents out of the log.
	unlogged bool
	// byCPU has CPU lead in place of a queue, and need is the size that the load calls for now.
	byCPU bool
	need  int
	operations
}

func newStorm(t *testing.T, random *rand.Rand) *storm {
	healing := pick(random, "", "autoHealing: {initialDelaySec: 30, healthCheck: {tcpHealthCheck: {}}},")
	file := parse(t, fmt.Sprintf(`{%s zones: [a, b], drain: {timeoutSec: 30}, autoscalingPolicy: {minNumReplicas: 1, maxNumReplicas: %d,
		coolDownPeriodSec: 15, stabilizationPeriodSec: %d, customMetricUtilizations: [{metric: jobs, singleInstanceAssignment: 1}], cpuUtilization: {}}}`,
		healing, largest, stabilization))
	w, err := world.New(world.Config{
		Group: file, Size: 4, Start: monday, BootTime: 10 * second, Seed: random.Uint64(), KeepLog: true,
		Traits: provider.Traits{ListInterval: 5 * second, ListingLag: listingLag, Balancer: random.IntN(2) == 0},
	})
	require.NoError(t, err)
	s := &storm{World: w, random: random, revision: 1, byCPU: random.IntN(2) == 0}
	s.foreign = w.Fleet.Add(provider.Instance{Identity: provider.Identity{Name: "web-00001", Incarnation: "theirs", Installation: "elsewhere"}})
	s.setLoad(4)
	s.Deliver, s.Store, s.Call, s.List, s.Check = s.deliver, s.store, s.call, s.list, s.check
	return s
}

func (s *storm) chance(in int) bool { return s.random.IntN(in) == 0 }

func (s *storm) setLoad(need int) {
	s.need, s.Load = need, world.Load{CPU: 0.1, GroupMetrics: jobs(float64(need))}
	if s.byCPU {
		s.Load = world.Load{CPU: 0.6*float64(need) - 0.1, GroupMetrics: jobs(0)}
	}
}

func (s *storm) deliver(string) []time.Duration {
	switch s.random.IntN(20) {
	case 0, 1:
		return nil
	case 2:
		return []time.Duration{0, 0, 3 * second}
	case 3:
		return []time.Duration{time.Duration(s.random.IntN(120)) * second}
	}
	return []time.Duration{0}
}

func (s *storm) store(data schemas.Data) world.Fate {
	event, acts := data.(*schemas.Instances)
	if acts {
		s.checkRemovals(event)
	}
	if s.unlogged && acts && slices.ContainsFunc(event.Changes, func(i schemas.Instance) bool { return i.State == schemas.Creating }) {
		return world.Unlogged
	}
	if _, decides := data.(*schemas.Decision); (acts || decides) && s.chance(10) || s.chance(40) {
		return pick(s.random, world.Lost, world.Unacknowledged, world.Held)
	}
	return world.Stored
}

func (s *storm) call(call actuator.Call) (fate world.CallFate) {
	s.checkCall(call)
	if call.Op != actuator.OpList && s.chance(3) {
		fate.Delay = time.Duration(s.random.Int64N(int64(longestCall)))
	}
	switch s.random.IntN(16) {
	case 0:
		fate.Err = errors.New("502")
	case 1:
		fate.Err, fate.Anyway = errors.New("timed out"), true
	case 2:
		fate.Err = &provider.Error{Kind: provider.RateLimit, RetryAfter: 3 * second, Err: errors.New("429")}
	case 3:
		// It may lie, and make the instance all the same.
		fate.Err, fate.Anyway = &provider.Error{Kind: provider.SoldOut, Err: errors.New("sold out")}, s.chance(2)
	}
	return fate
}

func (s *storm) list(listed []provider.Instance) []provider.Instance {
	if s.chance(6) {
		return slices.DeleteFunc(listed, func(provider.Instance) bool { return s.chance(2) })
	}
	return listed
}

func (s *storm) disturb() error {
	switch {
	case !s.Up() && s.chance(pick(s.random, 2, 2, 2, 60)):
		s.Restart()
	case s.Up() && s.chance(25):
		s.thaw()
	case s.chance(200):
		s.Freeze()
	case s.chance(100):
		s.Skew = time.Duration(s.random.NormFloat64() * float64(24*time.Hour))
	case s.chance(50):
		s.setLoad(1 + s.random.IntN(10))
	case s.chance(150):
		m := pick(s.random, s.Fleet.Machines...)
		m.Stopped = m != s.foreign
	case s.chance(200):
		return s.apply(s.State().Spec)
	}
	return s.operate()
}

// second runs one second, and checks what must hold after each.
func (s *storm) second() error {
	before, target := slices.Clone(s.Fleet.Machines), s.State().Target
	s.needs = append(s.needs, s.need)
	s.Tick()
	state := s.State()
	// The load may have risen unseen in the last moments, but no size is right that it has exceeded for a whole period.
	if least := slices.Min(s.needs[max(0, len(s.needs)-stabilization-int(schemas.Freshness.Seconds())):]); state.Target < min(target, least) && !s.deleted {
		return fmt.Errorf("a fault shrank the group from %d to %d, where the load needs %d", target, state.Target, least)
	}
	if s.Fleet.Find(s.foreign.Incarnation) == nil {
		return errors.New("a foreign instance was deleted")
	}
	for _, m := range s.Fleet.Machines {
		if logged := state.Roster.Find(m.Name); m != s.foreign && !s.mayBeUnknown(m) && (logged == nil || logged.Incarnation != m.Incarnation) && !s.buried(m) {
			return fmt.Errorf("%s runs and the log does not know it, so a crash now would create it twice", m.Name)
		}
	}
	for _, m := range before {
		logged := state.Roster.Find(m.Name)
		if s.Fleet.Find(m.Incarnation) == nil && logged != nil && logged.Incarnation == m.Incarnation && logged.State != schemas.Deleting && !s.mayBeUnknown(m) {
			return fmt.Errorf("%s was deleted while the log has it %s", m.Name, logged.State)
		}
	}
	return errors.Join(s.Err, s.broken, s.checkRepairs())
}

func (s *storm) buried(m *world.Machine) bool {
	for _, tombstone := range s.State().Roster.Tombstones {
		if tombstone.Incarnation == m.Incarnation {
			return true
		}
	}
	return false
}

func (s *storm) run() error {
	for s.Elapsed() < stormLength {
		if err := errors.Join(s.disturb(), s.second()); err != nil {
			return fmt.Errorf("at %s: %w", s.Elapsed(), err)
		}
	}
	s.Faults = world.Faults{Unfenced: s.Unfenced}
	s.Restart()
	s.thaw()
	if err := s.mend(); err != nil {
		return err
	}
	for calm := 0; calm < 90; calm++ {
		if err := s.second(); err != nil {
			return fmt.Errorf("at %s: %w", s.Elapsed(), err)
		}
		if err := s.settled(); err != nil && s.Elapsed() > stormLength+80*minute {
			return err
		} else if err != nil {
			calm = 0
		}
	}
	if s.State().Revision != s.revision {
		return errors.New("an acknowledged apply was lost")
	}
	return verify(s.World)
}

func (s *storm) settled() error {
	want, state := s.need, s.State()
	if s.deleted {
		want = 0
	}
	if r := state.Templates.Rollout; state.Exists() == s.deleted || r != nil && r.Phase != schemas.PhaseFailed {
		return fmt.Errorf("a deletion or a replacement does not end: %+v", r)
	}
	serving := s.Fleet.Count((*world.Machine).Serving)
	if state.Target != want || len(state.Roster.Instances) != want || serving != want || len(s.Fleet.Machines) != want+1 {
		return fmt.Errorf("the load needs %d, but the target is %d, the log has %d, %d serve and %d exist\n%s",
			want, state.Target, len(state.Roster.Instances), serving, len(s.Fleet.Machines)-1, s.Explain().Text())
	}
	return nil
}

func TestTheInvariantsHoldUnderFaults(t *testing.T) {
	seeds(t, *faultSeeds, func(t *testing.T, random *rand.Rand) { require.NoError(t, newStorm(t, random).run()) })
}

func TestASeedReproduces(t *testing.T) {
	var exports [2]string
	for i := range exports {
		s := newStorm(t, rand.New(rand.NewPCG(3, 0)))
		require.NoError(t, s.run())
		exports[i] = export(s.World).String()
	}
	assert.Equal(t, exports[0], exports[1])
}

func TestTheSimulationCatchesABrokenDesign(t *testing.T) {
	for name, spoil := range map[string]func(*storm){
		"no fence":         func(s *storm) { s.Unfenced = true },
		"no logged intent": func(s *storm) { s.unlogged = true },
	} {
		caught := 0
		for seed := range uint64(20) {
			s := newStorm(t, rand.New(rand.NewPCG(seed, 0)))
			spoil(s)
			if err := s.run(); err != nil {
				caught++
				t.Logf("%s, seed %d: %.150s", name, seed, err)
			}
		}
		assert.GreaterOrEqual(t, caught, 5, name)
	}
}

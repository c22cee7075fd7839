package world_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/decider"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/world"
	"github.com/tideline/tideline/schemas"
)

// seeds runs a test once for each seed, under the seed's name, so that -run repeats one.
func seeds(t *testing.T, n int, test func(*testing.T, *rand.Rand)) {
	for seed := range uint64(n) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			test(t, rand.New(rand.NewPCG(seed, 0)))
		})
	}
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func randomPolicy(random *rand.Rand) string {
	least := random.IntN(4)
	target := 0.3 + 0.6*random.Float64()
	return fmt.Sprintf("autoscalingPolicy: {minNumReplicas: %d, maxNumReplicas: %d, coolDownPeriodSec: %d, stabilizationPeriodSec: %d, %s%s}",
		least, least+1+random.IntN(14), pick(random, 0, 30, 60), pick(random, 0, 45, 120),
		pick(random,
			fmt.Sprintf("cpuUtilization: {utilizationTarget: %v}", target),
			fmt.Sprintf("loadBalancingUtilization: {utilizationTarget: %v}", target),
			fmt.Sprintf("customMetricUtilizations: [{metric: jobs, singleInstanceAssignment: %v}]", target),
			fmt.Sprintf("cpuUtilization: {}, customMetricUtilizations: [{metric: hits, utilizationTarget: %v, utilizationTargetType: DELTA_PER_SECOND}]", target)),
		pick(random, "", "", ", scaleInControl: {maxScaledInReplicas: {percent: 50}, timeWindowSec: 60}"))
}

func (r rig) load(n float64) {
	r.Load = world.Load{CPU: n, Balancer: n, GroupMetrics: jobs(n), InstanceMetrics: map[string]float64{"hits": n}}
}

func TestLimitsHoldUnderAnyLoad(t *testing.T) {
	seeds(t, 30, func(t *testing.T, random *rand.Rand) {
		r := start(t, random.IntN(12), randomPolicy(random))
		for range 8 {
			if r.load(pick(random, 0, 1, 10, 1e17) * random.Float64()); random.IntN(4) == 0 {
				r.apply(randomPolicy(random))
			}
			policy := r.State().Policy()
			r.during(time.Duration(1+random.IntN(90))*second, "the limits hold", func() bool {
				return policy.Min() <= r.State().Target && r.State().Target <= policy.MaxNumReplicas
			})
		}
	})
}

func TestAHigherSteadyLoadNeverSettlesSmaller(t *testing.T) {
	seeds(t, 20, func(t *testing.T, random *rand.Rand) {
		policy, load, settled := randomPolicy(random), 0.0, 0
		for range 3 {
			load += 3 * random.Float64()
			r := start(t, 1+random.IntN(10), policy)
			r.load(load)
			r.Run(12 * minute)
			require.GreaterOrEqual(t, r.State().Target, settled, "%s under %v", policy, load)
			settled = r.State().Target
		}
	})
}

func TestMissingDataNeverShrinksAGroup(t *testing.T) {
	seeds(t, 30, func(t *testing.T, random *rand.Rand) {
		r := start(t, 1+random.IntN(10), randomPolicy(random))
		r.load(6 * random.Float64())
		r.Run(12 * minute)
		size, all := r.State().Target, random.IntN(2) == 0
		r.Deliver = func(source string) []time.Duration {
			if all || source[len(source)-1]%2 == 0 {
				return nil
			}
			return []time.Duration{0}
		}
		if all {
			r.load(0)
		}
		r.during(6*minute, "it is no smaller", func() bool { return r.State().Target >= size })
	})
}

func TestAFoldResumedFromAnyCheckpointEqualsTheUnbrokenOne(t *testing.T) {
	seeds(t, 8, func(t *testing.T, random *rand.Rand) {
		r := start(t, 3, randomPolicy(random)+"\n"+checked)
		for range 6 {
			if r.load(8 * random.Float64()); len(r.Fleet.Machines) > 0 {
				pick(random, r.Fleet.Machines...).Unhealthy = random.IntN(2) == 0
			}
			r.Run(40 * second)
			r.operate(schemas.Spec{Action: pick(random, schemas.ActionResize, schemas.ActionRestore, schemas.ActionUnpin), Size: new(2), ForSec: 20})
		}
		unbroken := &group.Replica{State: group.New("web"), Follower: decider.New()}
		resumed := &group.Replica{State: group.New("web"), Follower: decider.New()}
		// Resuming at every position covers resuming at any one.
		for _, record := range r.Log {
			require.NoError(t, unbroken.Apply(record))
			require.NoError(t, resumed.Apply(record))
			want, err := unbroken.Checkpoint()
			require.NoError(t, err)
			got, err := resumed.Checkpoint()
			require.NoError(t, err)
			require.Equal(t, want, got, "at %d", record.Sequence)
			resumed, err = group.RestoreReplica(got, decider.New())
			require.NoError(t, err)
			assert.Equal(t, decider.Of(unbroken).Explain(unbroken.State).Text(), decider.Of(resumed).Explain(resumed.State).Text())
		}
	})
}

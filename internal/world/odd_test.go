package world_test

import (
	"errors"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/actuator"
	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/decider"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/replay"
	"github.com/tideline/tideline/schemas"
)

// member matches the start of a JSON member, and all of its value if that is a number or a word.
var member = regexp.MustCompile(`"\w+":(-?[\d.]+|"[\w-]*")?`)

// garble drops one member of an event, by renaming it, or gives it an odd value.
func garble(random *rand.Rand, line string) string {
	at := pick(random, member.FindAllStringIndex(line, -1)...)
	name, value, _ := strings.Cut(line[at[0]:at[1]], ":")
	switch {
	case value == "" || random.IntN(3) == 0:
		name = `"unknown"`
	case value[0] == '"':
		value = `"` + pick(random, "", "x", "PINNED", "SIZE_PINNED", "SCALE_IN_CONTROL", "CUSTOM_METRIC_INVALID", "SIGNAL", "MODE", "DELETED", "cpu") + `"`
	default:
		value = pick(random, "0", "-1", "-7", "1", "10000", "9000000000000000000", "1e308")
	}
	return line[:at[0]] + name + ":" + value + line[at[1]:]
}

func TestNoOddEventOrCheckpointPanicsTheFold(t *testing.T) {
	r := start(t, 2, checked+`autoscalingPolicy: {maxNumReplicas: 9, cpuUtilization: {predictiveMethod: OPTIMIZE_AVAILABILITY},
  customMetricUtilizations: [{metric: jobs, singleInstanceAssignment: 1}], scaleInControl: {maxScaledInReplicas: {fixed: 1}, timeWindowSec: 60},
  scalingSchedules: {a: {schedule: "0 0 * * *", durationSec: 300, minRequiredReplicas: 1}}}`)
	r.Load.GroupMetrics = jobs(3)
	r.operate(schemas.Spec{Action: schemas.ActionSeed, Seed: &schemas.Seed{StepSec: 60}})
	r.Run(90 * second)
	r.operate(schemas.Spec{Action: schemas.ActionResize, Size: new(2), ForSec: 20})
	r.Run(30 * second)
	lines := strings.SplitAfter(strings.TrimSpace(export(r.World).String()), "\n")
	var starts []int
	for i, line := range lines {
		if i == 0 || strings.Contains(line, schemas.TypeCheckpoint) {
			starts = append(starts, i)
		}
	}
	seeds(t, *faultSeeds, func(t *testing.T, random *rand.Rand) {
		odd := slices.Clone(lines[pick(random, starts...):])
		at := pick(random, 0, 0, random.IntN(len(odd)))
		odd[at] = garble(random, garble(random, odd[at]))
		require.NotPanics(t, func() { foldAndAct(strings.Join(odd, "")) }, odd[at])
	})
}

func foldAndAct(export string) {
	var replica *group.Replica
	core := actuator.New("world", func(string) provider.Traits { return provider.Traits{} }, rand.New(rand.NewPCG(0, 0)))
	_ = replay.Read(strings.NewReader(export), func(_ int, record group.Record) (err error) {
		if replica != nil {
			if err := replica.Apply(record); errors.Is(err, group.ErrPanic) {
				panic(err)
			}
		} else if replica, err = replay.Start(record); err != nil {
			return err
		}
		if replica.Managed() {
			decider.Of(replica).Decide(replica.State)
			decider.Of(replica).Explain(replica.State)
			replica.Status()
			for _, call := range core.Step(replica.State, replica.Now).Calls {
				core.Done(actuator.Result{Call: call}, replica.Now)
			}
		}
		return nil
	})
}

type brokenFollower struct{ group.Follower }

func TestAPanicInTheFoldSetsTheEventAside(t *testing.T) {
	r := start(t, 2, plain)
	replica := &group.Replica{State: group.New("web"), Follower: brokenFollower{}}
	require.ErrorIs(t, replica.Apply(r.Log[0]), group.ErrPanic)
	require.Equal(t, 1, replica.SetAside.Count)
}

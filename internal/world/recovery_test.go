package world_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/replay"
	"github.com/tideline/tideline/internal/world"
	"github.com/tideline/tideline/schemas"
)

func TestRestartsChangeNeitherTheTimeOfAScaleInNorItsResult(t *testing.T) {
	r := start(t, 10, plain)
	r.Run(minute)
	r.Load.CPU = 2.3
	r.Run(6 * minute)
	r.Crash()
	r.Run(5 * second)
	r.Restart()
	r.Store = func(data schemas.Data) world.Fate {
		if event, ok := data.(*schemas.Instances); ok && len(event.Changes) > 0 && event.Changes[0].State == schemas.Draining {
			return world.Unacknowledged
		}
		return world.Stored
	}
	r.within(5*minute, "it scales in", r.target(4))
	assert.InDelta(t, (11 * minute).Seconds(), r.Elapsed().Seconds(), 15)
	r.within(2*second, "the actuator dies between the drain and the delete", func() bool { return !r.Up() })
	r.Restart()
	r.within(10*second, "the removal is finished", r.machines(4))
	assert.Zero(t, r.Fleet.Created)
}

func TestAFrozenDecidersWriteIsRefusedWhereItLands(t *testing.T) {
	r := start(t, 6, plain)
	r.Load.CPU = 2.3
	r.Store = func(data schemas.Data) world.Fate {
		if d, ok := data.(*schemas.Decision); ok && d.TargetSize == 4 {
			return world.Held
		}
		return world.Stored
	}
	r.within(11*minute, "it freezes having chosen 4", func() bool { return !r.Up() })
	r.Store, r.Load.CPU = nil, 5.3
	r.operate(schemas.Spec{Action: schemas.ActionResize, Size: new(6), ForSec: 10})
	r.Restart()
	r.within(45*second, "the standby chooses 9", r.target(9))
	r.Thaw()
	r.during(5*minute, "9 stands", r.target(9))
}

func TestAGapInTheHistoryRestartsStabilization(t *testing.T) {
	r := start(t, 10, plain)
	r.Load.CPU = 1
	r.Run(9 * minute)
	r.Crash()
	r.Run(2 * minute)
	r.Restart()
	r.during(10*minute, "it waits again", r.target(10))
	r.within(30*second, "it scales in", r.target(2))
}

func TestAJumpOfTheWallClockMovesNoPeriod(t *testing.T) {
	for _, jump := range []time.Duration{-400 * time.Hour, 400 * time.Hour} {
		r := start(t, 10, plain)
		r.Load.CPU = 1
		r.Run(minute)
		r.Skew = jump
		r.during(9*minute, "stabilization is not cut", r.target(10))
		r.within(15*second, "nor stretched", r.target(2))
	}
}

func TestAnOldBackupDeletesNoRunningInstance(t *testing.T) {
	r := start(t, 3, "autoscalingPolicy: {maxNumReplicas: 4}")
	r.Run(minute)
	backup := len(r.Log)
	r.apply(plain)
	r.Fleet.Machines[0].Stopped = true // its name goes to a later incarnation
	r.Load.CPU = 7
	r.Run(20 * minute)
	running := slices.Clone(r.Fleet.Machines)
	require.Len(t, running, 12)

	r.Rewind(backup)
	r.operate(schemas.Spec{Action: schemas.ActionRestore})
	r.Load.CPU = 1
	r.Restart()
	r.during(10*minute, "the same machines run, though the old maximum is 4", func() bool { return slices.Equal(running, r.Fleet.Machines) })
	assert.Len(t, r.inState(schemas.Running), 12)
	r.within(minute, "then the policy applies", func() bool { return len(r.Fleet.Machines) <= 4 })
}

func TestReplayNamesAnEditedOrMissingDecision(t *testing.T) {
	r := start(t, 4, plain)
	r.Run(minute)
	r.Load.CPU = 3.5
	r.Run(3 * minute)
	r.Restart()
	r.Load.CPU = 1
	r.Run(12 * minute)
	lines := strings.SplitAfter(export(r.World).String(), "\n")
	check := func(lines []string) replay.Report {
		report, err := replay.Verify(strings.NewReader(strings.Join(lines, "")))
		require.NoError(t, err)
		return report
	}
	whole := check(lines)
	assert.Nil(t, whole.Difference)
	decisions := strings.Count(export(r.World).String(), `"id":"decision-`)
	assert.GreaterOrEqual(t, decisions, 3)
	assert.Equal(t, decisions, whole.Verified)

	at := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, `"targetSize":6,"prev`) })
	edit := func(from, to string) []string {
		edited := slices.Clone(lines)
		edited[at] = strings.Replace(edited[at], from, to, 1)
		require.NotEqual(t, lines[at], edited[at])
		return edited
	}
	difference := check(edit(`"targetSize":6`, `"targetSize":7`)).Difference
	require.NotNil(t, difference)
	assert.Equal(t, at+1, difference.Line)
	assert.Equal(t, "targetSize is recorded as 7, but the log gives 6", difference.Message)
	assert.ErrorContains(t, check(edit("CPU", "GPU")).Difference, "reason is recorded as")
	assert.ErrorContains(t, check(slices.Delete(slices.Clone(lines), at, at+1)).Difference, "missing")
	assert.ErrorContains(t, check(slices.Delete(slices.Clone(lines[:at+12]), at, at+1)).Difference, "missing")

	other := check(edit(`"rulesVersion":1`, `"rulesVersion":99`))
	assert.Nil(t, other.Difference)
	assert.Equal(t, 1, other.Unverified, "verifying goes on from the next checkpoint")

	for i, line := range lines {
		if strings.Contains(line, schemas.TypeCheckpoint) {
			assert.Nil(t, check(lines[i:]).Difference, "from the checkpoint on line %d", i+1)
		}
	}
	for input, want := range map[string]string{
		"": "no events", "{}\n": "line 1", lines[0] + "oops\n": "line 2", lines[0] + lines[0]: "repeated", lines[at]: "starts with a checkpoint",
	} {
		_, err := replay.Verify(strings.NewReader(input))
		assert.ErrorContains(t, err, want)
	}
	saved, err := replay.Verify(strings.NewReader("\ufeff" + strings.ReplaceAll(strings.Join(lines, ""), "\n", "\r\n\r\n")))
	require.NoError(t, err)
	assert.Equal(t, whole, saved)
}

func FuzzVerify(f *testing.F) {
	w, err := world.New(world.Config{Group: parse(f, cpuQueue), Size: 2, Start: monday, KeepLog: true})
	require.NoError(f, err)
	w.Run(30 * second)
	whole := export(w).String()
	f.Add(whole)
	f.Add(whole[strings.LastIndex(whole[:strings.Index(whole, schemas.TypeCheckpoint)], "\n")+1:])
	f.Fuzz(func(t *testing.T, text string) {
		if report, err := replay.Verify(strings.NewReader(text)); err == nil {
			assert.Positive(t, report.Events)
		}
	})
}

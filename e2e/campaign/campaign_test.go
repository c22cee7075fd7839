//go:build linux

package main

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/e2e/rig"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/testenv"
	"github.com/tideline/tideline/schemas"
)

// The short form has steady demand, and checks for harm only, since times depend on the machine.
func TestAShortCampaignDoesNoHarm(t *testing.T) {
	testenv.Need(t, "bash")
	script := []string{"kill-collector", "kill-decider", "freeze-actuator", "kill-watch", "reconnect-agents", "partition-watcher", "kill-api", "kill-leader"}
	if rig.HasPrivateMounts() {
		script[len(script)-1] = "fill-all-disks" // which ends with a SIGKILL of each node
	} else if again, err := rig.WithPrivateMounts("-test.v", "-test.run", "^"+t.Name()+"$"); err != nil {
		t.Log("skipping the full disks:", err)
	} else {
		out, err := again.CombinedOutput()
		t.Logf("%s", out)
		require.NoError(t, err)
		return
	}
	dir, err := os.MkdirTemp("", "campaign")
	require.NoError(t, err)
	result, err := run(t.Context(), config{dir: dir, faults: len(script), script: script, seed: 1, pace: time.Second / 2, out: t.Output()})
	require.NoError(t, err, "the logs are in %s", dir)
	result.print(t.Output())
	require.NoError(t, result.harm(), "the logs are in %s", dir)
	assert.Positive(t, result.decisions)
	assert.NoError(t, os.RemoveAll(dir))
}

func TestTheChecksCanFail(t *testing.T) {
	now := time.Now()
	c := &campaign{
		Rig: &rig.Rig{Cloud: new(rig.Cloud)}, acknowledged: []string{"lost"}, watch: &rig.Service{Output: os.DevNull},
		levels: map[string][]level{notes: {{now.Add(-time.Hour), 3}, {now.Add(-time.Minute), 4}}},
	}
	shrink := func(to int) []entry {
		return []entry{{Record: group.NewRecord(schemas.Event{Group: notes, Time: now, Data: &schemas.Decision{PreviousTargetSize: 5, TargetSize: to}}, 1)}}
	}
	assert.NoError(t, c.checkScaleIn(shrink(4), new(result)))
	assert.Error(t, c.checkScaleIn(shrink(3), new(result)))
	assert.Error(t, c.checkApplies(nil))
	assert.Error(t, c.checkWatch(shrink(4), new(result)))
}

package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/e2e/harness"
	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/internal/serve"
	"github.com/tideline/tideline/schemas"
)

var updateFixture = flag.Bool("update-fixture", false, "write the fixture of this release's format; never after that format has been released")

const (
	fixtureQueue = `
name: queue
windowSec: 1
autoscalingPolicy:
  maxNumReplicas: 20
  customMetricUtilizations: [{metric: jobs, singleInstanceAssignment: 10, predictiveMethod: OPTIMIZE_AVAILABILITY}]
`
	fixtureWorkers = `
name: workers
provider: {process: {command: [sleep, "600"], dir: /}}
autoscalingPolicy:
  minNumReplicas: 2
  maxNumReplicas: 4
  coolDownPeriodSec: 0
  scalingSchedules: {never: {minRequiredReplicas: 3, schedule: "0 9 * * *", durationSec: 600, disabled: true}}
`
	fixtureSecret = "url: https://prometheus.example.com\nuser: tideline\npassword: throwaway\n"
)

// writeFixture backs up a group that has peaked at 7 and fallen to 2, and a paused one with two instances.
func writeFixture(t *testing.T, folder string) {
	s := harness.Start(t, harness.Options{Flags: []string{"--advertise", "localhost"}})
	s.Apply(fixtureQueue)
	s.Apply(fixtureWorkers)
	for _, step := range [][2]int{{70, 7}, {20, 2}} {
		s.Until("queue", "the queue to be seen", func(d *api.Detail) bool {
			s.Must("push", "queue", "jobs", fmt.Sprint(step[0]))
			return d.TargetSize == 7 && strings.Contains(s.Must("explain", "queue"), fmt.Sprint("needs ", step[1]))
		})
	}
	s.Settled("workers", 2)
	s.Must("pause", "workers")
	s.Must("creds", "viewer", "vera", "--out", filepath.Join(s.Dir, "vera.json"))
	require.NoError(t, os.Mkdir(filepath.Join(s.Data, "secrets"), 0o700))
	s.Write("data/secrets/monitoring.yaml", fixtureSecret)
	s.Write("data/"+serve.AllowedFile, "process: [{command: [sleep, \"600\"], dir: /}]\n")
	s.Stop()

	// A checkpoint of all this would otherwise take minutes to fall due.
	server, err := serve.Start(t.Context(), serve.Config{Data: s.Data, Network: serve.Network{Listen: "127.0.0.1:0"}})
	require.NoError(t, err)
	require.NoError(t, server.Mirror.Trim(t.Context(), bus.DefaultRetention, time.Now().Add(time.Hour)))
	require.NoError(t, server.Close())

	s.Restart()
	require.NoError(t, os.RemoveAll(folder))
	require.NoError(t, os.MkdirAll(folder, 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(folder, "queue.jsonl"), []byte(s.Must("export", "queue")), 0o644))
	s.Must("backup", filepath.Join(folder, "backup.zip"))
}

// The fixtures' secrets are throwaways.
func TestEveryReleasedFormatStillOpens(t *testing.T) {
	t.Parallel()
	for format := 1; format <= schemas.FormatVersion; format++ {
		folder, err := filepath.Abs(fmt.Sprint("testdata/format", format))
		require.NoError(t, err)
		if *updateFixture && format == schemas.FormatVersion {
			writeFixture(t, folder)
		}
		s := harness.New(t, harness.Options{Flags: []string{"--retention", "36500d"}})
		s.Must("replay", "--verify", filepath.Join(folder, "queue.jsonl"))
		assert.Contains(t, s.Must("restore", filepath.Join(folder, "backup.zip")), "queue, workers")
		for _, name := range []string{"ca-key.pem", serve.AllowedFile, "secrets/monitoring.yaml"} {
			info, err := os.Stat(filepath.Join(s.Data, name))
			require.NoError(t, err)
			assert.EqualValues(t, 0o600, info.Mode().Perm(), name)
		}
		require.NoError(t, os.Remove(filepath.Join(s.Data, "ports.json")), "they may be taken here")
		s.Restart()

		queue, workers := s.Get("queue"), s.Get("workers")
		assert.Equal(t, 7, queue.TargetSize)
		assert.Equal(t, 20, *queue.MaxNumReplicas)
		assert.True(t, workers.Paused)
		assert.Equal(t, 2, workers.TargetSize)
		assert.Contains(t, s.Must("creds", "list"), "vera")
		export, err := os.ReadFile(filepath.Join(folder, "queue.jsonl"))
		require.NoError(t, err)
		before, after := harness.DecodeEvents(t, string(export)), s.Events("queue")
		require.Greater(t, len(after), len(before))
		assert.Equal(t, before, after[:len(before)], "events keep their sequences")
		assert.True(t, slices.ContainsFunc(after, func(e schemas.Event) bool {
			spec, ok := e.Data.(*schemas.Spec)
			return ok && spec.Action == schemas.ActionRestore
		}))
		assert.Contains(t, s.Must("explain", "queue", "--at", before[len(before)-1].Time.Add(time.Second).Format(time.RFC3339)), "7", "and their times")
		s.Verify("queue")
		s.Verify("workers")
		assert.NotContains(t, s.Serve.Log(), "set aside", "a checkpoint or event no longer reads")
	}
}

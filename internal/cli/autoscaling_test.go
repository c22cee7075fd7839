package cli_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/agents/schedule"
	"github.com/tideline/tideline/decider"
	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/bus/bustest"
	"github.com/tideline/tideline/internal/cli"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/stage/stagetest"
	"github.com/tideline/tideline/schemas"
	"github.com/tideline/tideline/schemas/groupfile"
)

// autoscalingPlane serves a group "web" without a policy. Its function runs a
// command line, checks the exit code and returns all that was printed.
func autoscalingPlane(t *testing.T) (*stagetest.Plane, func(code int, line string, more ...string) string) {
	server := bustest.Server(t)
	plane := stagetest.Start(t, bustest.Connect(t, server), decider.NewFollower, &decider.Role{}, schedule.Role{})
	wait, err := (&api.Server{Mirror: plane.Mirror}).Start(t.Context())
	require.NoError(t, err)
	t.Cleanup(wait)
	plane.Apply(&schemas.Group{Name: "web", WindowSec: new(5)})
	credential, err := json.Marshal(schemas.Credential{URL: server.ClientURL(), User: "test"})
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "creds")
	require.NoError(t, os.WriteFile(path, credential, 0o600))
	return plane, func(code int, line string, more ...string) string {
		t.Helper()
		var out strings.Builder
		args := append(append(strings.Fields(line), more...), "--creds", path, "--connect-timeout", "1m")
		assert.Equal(t, code, cli.Run(t.Context(), args, nil, &out, &out), "%s: %s", line, &out)
		return out.String()
	}
}

func TestAutoscalingCommandsCarryAPolicyThroughItsLife(t *testing.T) {
	t.Parallel()
	plane, run := autoscalingPlane(t)
	file := filepath.Join(t.TempDir(), "autoscaler.json")

	assert.Contains(t, run(1, "update-autoscaling web --mode off"), "no autoscaler")
	run(1, "set-autoscaling other --max-num-replicas 9")
	run(0, "set-autoscaling web --max-num-replicas 9 --scale-based-on-cpu --scale-based-on-load-balancing --zone z --quiet")
	assert.Contains(t, run(2, "update-autoscaling web --min-num-replicas 10"), "at least minNumReplicas")
	assert.Contains(t, run(0, "update-autoscaling web --max-num-replicas 30 --dry-run"), "9 -> 30")
	assert.JSONEq(t, `{"autoscalingPolicy": {"maxNumReplicas": 9, "cpuUtilization": {}, "loadBalancingUtilization": {}}}`, run(0, "export-autoscaling web"))

	run(0, "update-autoscaling web --set-schedule always --schedule-duration-sec 300 --schedule-min-required-replicas 7 --schedule-cron", "* * * * *")
	plane.Until("web", "the schedule sets the size", func(s *group.State) bool { return s.Target == 7 })

	run(0, "export-autoscaling web --autoscaling-file", file)
	run(0, "stop-autoscaling web")
	assert.Equal(t, "null\n", run(0, "export-autoscaling web"))
	plane.Until("web", "the size stays", func(s *group.State) bool { return s.Target == 7 && s.Policy() == nil && *s.Spec.WindowSec == 5 })

	run(0, "set-autoscaling web --autoscaling-file", file)
	exported, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.Equal(t, string(exported), run(0, "export-autoscaling web"))
	assert.Contains(t, run(0, "set-autoscaling web --max-num-replicas 9"), "- autoscalingPolicy.scalingSchedules", "what a replacement drops is shown")
}

func TestConcurrentAutoscalingUpdatesLoseNothing(t *testing.T) {
	t.Parallel()
	_, run := autoscalingPlane(t)
	run(0, "set-autoscaling web --max-num-replicas 9")

	var updates sync.WaitGroup
	for i := range 8 {
		updates.Go(func() {
			run(0, fmt.Sprintf("update-autoscaling web --set-schedule s%d --schedule-duration-sec 300 --schedule-min-required-replicas 3 --schedule-cron", i), "0 9 * * *")
		})
	}
	updates.Wait()

	exported, err := groupfile.Parse("export", []byte(run(0, "export-autoscaling web")))
	require.NoError(t, err)
	assert.Len(t, exported.AutoscalingPolicy.ScalingSchedules, 8)
}

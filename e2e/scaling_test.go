// Package e2e tests the built binaries, as an operator runs them.
package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/decider"
	"github.com/tideline/tideline/e2e/harness"
	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/schemas"
)

// identities tell a process from its replacement.
func identities(d *api.Detail) (all []string) {
	for _, i := range d.Instances {
		all = append(all, fmt.Sprint(i.Name, " ", i.Incarnation, " ", i.ID))
	}
	return all
}

func decisions(events []schemas.Event) (all []*schemas.Decision) {
	for _, event := range events {
		if decision, ok := event.Data.(*schemas.Decision); ok {
			all = append(all, decision)
		}
	}
	return all
}

// awaitBaseline waits until the collector has enough readings to tell a step from noise.
func awaitBaseline(s *harness.Server, group string) {
	s.Until(group, "some seconds of load", func(*api.Detail) bool {
		seconds := 0
		for _, event := range s.Events(group) {
			if window, ok := event.Data.(*schemas.Window); ok && len(window.Loads) > 0 {
				seconds += window.Loads[0].Seconds
			}
		}
		return seconds >= 4
	})
}

func explain(t *testing.T, s *harness.Server, group string) (explanation decider.Explanation) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(s.Must("explain", group, "-o", "json")), &explanation))
	return explanation
}

func aGroupGrowsWithCPUAndIsAdoptedAfterAKill(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{})
	workers := s.Workers()
	const file = `
name: web
windowSec: 1
provider: {process: {command: %s, cpus: 0.04}}
autoscalingPolicy:
  minNumReplicas: 1
  maxNumReplicas: 3
  coolDownPeriodSec: 1
  stabilizationPeriodSec: %d
  cpuUtilization: {utilizationTarget: 0.5}
`
	s.Apply(file, workers.Command, 1800)
	s.Settled("web", 1)
	awaitBaseline(s, "web")

	workers.Steer(harness.Behaviour{SharedCPU: 0.07})
	s.Settled("web", 3)
	s.Until("web", "the peak to be observed load", func(*api.Detail) bool {
		e := explain(t, s, "web")
		return e.Rule == schemas.RuleMaximum && !strings.Contains(e.Reason, "surged") && !strings.Contains(e.Reason, "saturated")
	})
	workers.Steer(harness.Behaviour{})
	idle := func(*api.Detail) bool {
		e := explain(t, s, "web")
		return e.Signals[0].Value != nil && e.Signals[0].Need == 1
	}
	before, processes := s.Until("web", "the load to end", idle), harness.InstanceProcesses(t, s.Data)
	held := explain(t, s, "web")
	require.NotNil(t, held.NextScaleIn, held.Text())

	s.Restart()

	after := s.Until("web", "every agent to report again", func(d *api.Detail) bool {
		return !slices.ContainsFunc(d.Instances, func(i api.Instance) bool { return !i.Reporting }) && idle(d)
	})
	assert.Equal(t, identities(before), identities(after))
	assert.Equal(t, processes, harness.InstanceProcesses(t, s.Data), "no process is lost or doubled")
	assert.Equal(t, 3, after.TargetSize)
	restarted := explain(t, s, "web")
	require.NotNil(t, restarted.NextScaleIn, restarted.Text())
	assert.Regexp(t, "recent (peak|need)", restarted.Reason)
	// Seconds without data may put the scale-in off, and nothing may bring it forward.
	assert.WithinRange(t, *restarted.NextScaleIn, held.NextScaleIn.Add(-5*time.Second), time.Now().Add(1801*time.Second))

	s.Apply(file, workers.Command, 1)
	last := s.Settled("web", 1).Instances[0]
	assert.Len(t, harness.InstanceProcesses(t, s.Data), 2, "one worker and its supervisor")
	checkReplay(t, s)

	pid, err := strconv.Atoi(last.ID)
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	s.Until("web", "the dead worker's replacement", func(d *api.Detail) bool {
		return d.ServingSize == 1 && d.CurrentSize == 1 && d.Instances[0].Incarnation != last.Incarnation
	})

	s.Must("delete", "web", "--yes", "--wait")
	assert.Empty(t, harness.InstanceProcesses(t, s.Data))
	s.Verify("web")
}

func checkReplay(t *testing.T, s *harness.Server) {
	export := s.Must("export", "web")
	recorded := len(decisions(harness.DecodeEvents(t, export)))

	same := s.Pipe(export, "replay", "--verify", "-")
	assert.Zero(t, same.Code, same.Stderr)
	assert.Contains(t, same.Stdout, fmt.Sprintf(" %d decisions identical\n", recorded))

	const decided, edited = `"data":{"targetSize":3,`, `"data":{"targetSize":4,`
	require.Contains(t, export, decided)
	line := strings.Count(export[:strings.Index(export, decided)], "\n") + 1
	differs := s.Pipe(strings.Replace(export, decided, edited, 1), "replay", "--verify", "-")
	assert.Equal(t, 1, differs.Code)
	assert.Regexp(t, fmt.Sprintf(`line %d .*targetSize is recorded as 4, but the log gives 3`, line), differs.Stderr)
}

func TestAPushedQueueTakesAGroupToZeroAndBackAndAPauseHoldsIt(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{})
	s.Apply(`
name: jobs
windowSec: 1
provider: {process: {command: %s}}
autoscalingPolicy:
  minNumReplicas: 0
  maxNumReplicas: 3
  coolDownPeriodSec: 0
  stabilizationPeriodSec: 0
  customMetricUtilizations:
    - {metric: mail, singleInstanceAssignment: 10}
    - {metric: video, singleInstanceAssignment: 1}
`, s.Workers().Command)
	s.Settled("jobs", 0)
	push := func(mail string, size int) {
		s.Until("jobs", "the pushed value to count", func(d *api.Detail) bool {
			s.Must("push", "jobs", "mail", mail)
			s.Must("push", "jobs", "video", "0")
			return d.TargetSize == size
		})
	}

	push("20", 2)
	awaitBaseline(s, "jobs")
	kept := s.Settled("jobs", 2).Instances[1]
	s.Must("protect", "jobs", kept.Name)
	push("0", 0)
	left := s.Until("jobs", "only the protected instance to stay", func(d *api.Detail) bool { return d.CurrentSize == 1 })
	assert.Equal(t, kept.Incarnation, left.Instances[0].Incarnation)
	s.Must("protect", "jobs", kept.Name, "--release")
	s.Settled("jobs", 0)

	s.Must("pause", "jobs")
	push("10", 1)
	assert.Contains(t, s.Must("resize", "jobs", "2", "--for", "1h"), "tideline resume jobs")
	assert.Empty(t, s.Get("jobs").Instances)
	s.Must("resume", "jobs")
	s.Settled("jobs", 2)
	s.Verify("jobs")
}

func TestReplaceRollsATemplateThroughAndRollbackUndoesIt(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{})
	workers := s.Workers()
	const file = `{name: web, windowSec: 1, provider: {process: {command: %s, env: {RELEASE: %s}}},
	  autoscalingPolicy: {minNumReplicas: 2, maxNumReplicas: 2, coolDownPeriodSec: 0}}`
	s.Apply(file, workers.Command, "one")
	first := s.Settled("web", 2)
	s.Apply(file, workers.Command, "two")
	assert.Equal(t, 2, s.Get("web").Outdated)

	s.Must("replace", "web", "--max-surge", "2", "--wait")
	assert.Zero(t, s.Settled("web", 2).Outdated)
	assert.Contains(t, s.Must("replace", "web"), "nothing to replace")

	s.Must("rollback", "web", "--max-surge", "2", "--wait")
	for _, instance := range s.Settled("web", 2).Instances {
		assert.Equal(t, first.Template, instance.Template)
	}

	working := s.Get("web")
	s.Apply(file, `[sh, -c, "exit 3"]`, "three")
	stopped := s.Run("replace", "web", "--wait")
	assert.Equal(t, 1, stopped.Code)
	assert.Contains(t, stopped.Stderr, "tideline rollback web")
	assert.Subset(t, identities(s.Get("web")), identities(working))
}

func TestInstancesOfALostInstallationBlockCreationUntilTheyAreAdopted(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{})
	const file = "{name: web, windowSec: 1, provider: {process: {command: %s}}, autoscalingPolicy: {minNumReplicas: 2, maxNumReplicas: 2}}"
	workers := s.Workers()
	s.Apply(file, workers.Command)
	before, processes := s.Settled("web", 2), harness.InstanceProcesses(t, s.Data)
	s.Kill()
	for _, name := range []string{"installation.json", "jetstream"} {
		require.NoError(t, os.RemoveAll(filepath.Join(s.Data, name)))
	}
	s.Restart()

	s.Apply(file, workers.Command)
	blocked := s.Until("web", "the block", func(d *api.Detail) bool { return harness.HasStatus(d, schemas.ForeignInstances) })
	assert.Empty(t, blocked.Instances)
	s.Must("adopt", "web")

	adopted := s.Until("web", "the adoption", func(d *api.Detail) bool { return d.CurrentSize == 2 && !harness.HasStatus(d, schemas.ForeignInstances) })
	assert.Equal(t, identities(before), identities(adopted))
	assert.Equal(t, processes, harness.InstanceProcesses(t, s.Data))
}

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/e2e/harness"
	"github.com/tideline/tideline/internal/demo"
)

// startDemo gives the demo a folder of the test's own as its temporary one.
func startDemo(t *testing.T, args ...string) (*harness.Process, string) {
	s := harness.New(t, harness.Options{})
	cmd := s.Command(append([]string{"demo"}, args...)...)
	cmd.Env = append(cmd.Env, "TMPDIR="+s.Dir)
	return harness.Spawn(t, cmd), s.Dir
}

func assertNothingLeft(t *testing.T, dir string) {
	assert.Empty(t, harness.InstanceProcesses(t, dir))
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, files)
}

func theDemoScalesOutAndBackIn(t *testing.T) {
	t.Parallel()
	process, dir := startDemo(t, "--duration", demo.ShortestWave.String(), "-o", "json")

	result := process.Wait()

	require.Zero(t, result.Code, result.Stderr)
	var report demo.Report
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &report))
	assert.True(t, report.Complete)
	assert.Greater(t, report.PeakSize, max(report.FirstSize, report.LastSize))
	assert.Zero(t, report.Failed)
	assert.Regexp(t, `(?s)scale out 1 -> \d  CPU .*scale in `, result.Stderr)
	assert.NotContains(t, result.Stderr, "\x1b")
	assertNothingLeft(t, dir)
}

func TestTheDemoLeavesNoProcessHoweverItEnds(t *testing.T) {
	t.Parallel()
	interrupted, dir := startDemo(t)
	killed, killedDir := startDemo(t)
	interrupted.Await("serving")
	killed.Await("serving")
	require.NotEmpty(t, harness.InstanceProcesses(t, dir))
	require.NotEmpty(t, harness.InstanceProcesses(t, killedDir))

	interrupted.Signal(syscall.SIGINT)
	killed.Signal(syscall.SIGKILL)

	assert.Zero(t, interrupted.Wait().Code, interrupted.Log())
	assertNothingLeft(t, dir)
	harness.Eventually(t, "the workers of the killed demo to end", func() error {
		if left := harness.InstanceProcesses(t, killedDir); len(left) > 0 {
			return fmt.Errorf("left: %v", left)
		}
		return nil
	})
}

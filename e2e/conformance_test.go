package e2e

import (
	"encoding/json"
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/actuator/provider/conformance"
	"github.com/tideline/tideline/e2e/harness"
)

func TestConformanceReportsABrokenProvider(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{})
	file := s.Write("group.yaml", `provider: {exec: {command: [echo, '{"instances": [{"name": "stranger"}]}']}}`)
	result := s.Run("conformance", file, "-o", "json")
	assert.Equal(t, 1, result.Code)
	var report conformance.Report
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &report))
	assert.ErrorContains(t, report.Err(), "the listing has stranger")

	assert.Equal(t, 2, s.Run("conformance", s.Write("none.yaml", "name: web")).Code)
}

func TestConformanceCleansUpAfterCtrlC(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{})
	cmd := s.Command("conformance", s.Write("group.yaml", fmt.Sprintf("provider: {process: {command: %s}}", s.Workers().Command)))
	cmd.Env = append(cmd.Env, "TMPDIR="+s.Dir)
	run := harness.Spawn(t, cmd)
	run.Await("a created instance is listed")
	run.Signal(syscall.SIGINT)
	assert.Regexp(t, `passed +nothing is left`, run.Wait().Stdout)
	assert.Empty(t, harness.InstanceProcesses(t, s.Dir))
}

package scenario_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/scenario"
	"github.com/tideline/tideline/internal/yamlfile"
)

func read(text string) (*scenario.Scenario, error) {
	doc, err := yamlfile.Parse("s.yaml", []byte(text))
	if err != nil {
		return nil, err
	}
	return scenario.Read(doc)
}

func TestEveryScenarioPasses(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range append(paths, "../../examples/scenario.yaml") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			s, err := read(string(text))
			require.NoError(t, err)
			failures, err := s.Run()
			require.NoError(t, err)
			assert.Empty(t, failures)
		})
	}
}

const head = "size: 4\ngroup: {autoscalingPolicy: {maxNumReplicas: 20}}\nsteps:\n"

func TestAFailureGivesExpectedActualAndReason(t *testing.T) {
	s, err := read(head + `
  - {at: 0s, load: {cpu: 3}}
  - {at: 1m, until: 2m, expect: {targetSize: [6, 7]}}
  - {at: 2m, expect: {status: [MODE_OFF]}}
  - {at: 2m, expect: {serving: "5"}}`)
	require.NoError(t, err)
	failures, err := s.Run()
	require.NoError(t, err)
	reason := "CPU is at 75% against a target of 60%, which needs 5."
	require.Len(t, failures, 2)
	assert.Equal(t, scenario.Failure{Line: 6, At: "1m0s", Field: "targetSize", Expected: "6 to 7", Actual: "5", Reason: failures[0].Reason}, failures[0])
	assert.Contains(t, failures[0].Reason, reason[len(reason)-30:])
	assert.Equal(t, "[MODE_OFF]", failures[1].Expected)
}

func TestAnInvalidFileNamesThePlace(t *testing.T) {
	const expect = "\n  - {at: 1h, expect: {targetSize: 1}}"
	for step, want := range map[string]string{
		`{at: 5, load: {cpu: 1}}`:                                  "s.yaml:4: steps[0].at",
		`{at: 2h, load: {cpu: 1}}`:                                 "time order",
		`{at: 0s, load: {cpu: -1}}`:                                "steps[0].load.cpu",
		`{at: 0s, laod: {cpu: 1}}`:                                 "load",
		`{at: 0s}`:                                                 "exactly one of",
		`{at: 0s, resize: 1, unhealthy: 1}`:                        "exactly one of",
		`{at: 0s, silent: most}`:                                   "steps[0].silent",
		`{at: 0s, until: 1m, resize: 3}`:                           "only an expect",
		`{at: 0s, expect: {}}`:                                     "expects nothing",
		`{at: 0s, expect: {serving: [3, 2]}}`:                      "[low, high]",
		`{at: 0s, until: 9999h, expect: {serving: 1}}`:             "62 days",
		`{at: 0s, set: {autoscalingPolicy: {minNumReplicas: 99}}}`: "s.yaml:4: steps[0].set.autoscalingPolicy",
	} {
		_, err := read(head + "  - " + step + expect)
		assert.ErrorContains(t, err, want, step)
	}
	_, err := read(head + "  - {at: 0s, resize: 1}")
	assert.ErrorContains(t, err, "could never fail")
}

func FuzzRead(f *testing.F) {
	f.Add(head + "  - {at: 0s, set: {windowSec: 2}}\n  - {at: 0s, silent: all}\n  - {at: 9s, expect: {serving: [1, 4]}}")
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := read(text); err != nil {
			assert.True(t, strings.HasPrefix(err.Error(), "s.yaml"), err)
		} else {
			assert.NotEmpty(t, s.Steps)
		}
	})
}

func TestAScenarioThatWouldRunForHoursIsRefused(t *testing.T) {
	_, err := read(strings.Replace(head, "4", "10000", 1) + "  - {at: 1000h, expect: {targetSize: 1}}")
	assert.ErrorContains(t, err, "instance-seconds")
}

func TestStepsAtOneTimeGoInTheOrderOfTheFile(t *testing.T) {
	s, err := read(head + `
  - {at: 0s, until: 1m, expect: {targetSize: 4}}
  - {at: 1m, set: {autoscalingPolicy: {minNumReplicas: 9}}}
  - {at: 1m, expect: {targetSize: 9}}`)
	require.NoError(t, err)
	failures, err := s.Run()
	require.NoError(t, err)
	assert.Empty(t, failures)
}

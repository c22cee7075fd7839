package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTimesAsPeopleWriteThem(t *testing.T) {
	now := time.Date(2027, 1, 2, 10, 0, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"90m":                  "2027-01-02T08:30:00+01:00",
		"-1.5h":                "2027-01-02T08:30:00+01:00",
		"2d ago":               "2026-12-31T10:00:00+01:00",
		"3:15":                 "2027-01-02T03:15:00+01:00",
		"23:00:05":             "2027-01-01T23:00:05+01:00",
		"2027-01-01":           "2027-01-01T00:00:00+01:00",
		" 2027-01-01 12:30 ":   "2027-01-01T12:30:00+01:00",
		"2027-01-01t12:30z":    "2027-01-01T12:30:00Z",
		"2027-01-01T12:30:05Z": "2027-01-01T12:30:05Z",
	} {
		got, err := parseTime(text, now)
		require.NoError(t, err, text)
		assert.Equal(t, want, got.Format(time.RFC3339), text)
	}
	for _, text := range []string{"", "15", "01/02/2027", "25:00", "--1h", "999999y"} {
		_, err := parseTime(text, now)
		assert.Error(t, err, text)
	}
}

func TestAShortDurationIsAtLeastASecond(t *testing.T) {
	for d, want := range map[time.Duration]int{0: 0, 1: 1, time.Second: 1, time.Second + 1: 2, time.Hour: 3600} {
		assert.Equal(t, want, durationFlag(d).seconds(), d)
	}
}

func FuzzParseTime(f *testing.F) {
	for _, seed := range []string{"90m", "3:15", "2027-01-01 12:30", "2027-01-01T12:30:05+02:00"} {
		f.Add(seed)
	}
	now := time.Date(2027, 1, 2, 10, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := parseTime(text, now)
		if year := parsed.UTC().Year(); err != nil || year < 0 || year > 9999 {
			return
		}
		again, err := parseTime(parsed.UTC().Format(time.RFC3339Nano), now)
		require.NoError(t, err)
		assert.True(t, parsed.Equal(again))
	})
}

func TestEveryCommandCanNameItsMissingArguments(t *testing.T) {
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		for _, args := range [][]string{{}, {"a"}, {"a", "b"}} {
			assert.NotPanics(t, func() { _ = cmd.ValidateArgs(args) }, cmd.Use)
		}
		for _, sub := range cmd.Commands() {
			check(sub)
		}
	}
	check(new(app).root())
}

func TestAScenarioCanComeFromStdin(t *testing.T) {
	const file = "{size: 2, group: {autoscalingPolicy: {maxNumReplicas: 4}}, steps: [{at: 1s, expect: {targetSize: 2}}]}"
	var stdout, stderr strings.Builder
	assert.Equal(t, exitOK, Run(t.Context(), []string{"test", "-"}, strings.NewReader(file), &stdout, &stderr), stderr.String())
	assert.Contains(t, stdout.String(), "1 passed")
}

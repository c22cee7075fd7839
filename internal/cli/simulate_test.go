package cli_test

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/decider"
	"github.com/tideline/tideline/internal/cli"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/simulate"
	"github.com/tideline/tideline/schemas"
)

const (
	exampleTrace  = "../../examples/simulate/requests.csv"
	examplePolicy = "../../examples/simulate/reactive.yaml"
	risingTrace   = "time,load\n2025-03-03T00:00:00Z,7\n2025-03-03T00:20:00Z,7\n2025-03-03T00:20:01Z,8.4\n2025-03-03T01:00:00Z,8.4\n"
)

func simulateWith(t *testing.T, code int, trace string, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	assert.Equal(t, code, cli.Run(t.Context(), append([]string{"simulate", "--trace", "-"}, args...), strings.NewReader(trace), &out, &errs), errs.String())
	return out.String(), errs.String()
}

func TestSimulateListsDecisionsAsCSV(t *testing.T) {
	out, notes := simulateWith(t, 0, risingTrace, "--output", "csv", "--initial-size", "11", "--boot-time", "90s", examplePolicy)
	assert.Regexp(t, `^time,target_size,recommended_size,serving,demand,rule
2025-03-03T00:00:00Z,11,11,11,7.000,STABILIZATION
2025-03-03T00:10:00Z,10,10,10,7.000,SIGNAL
2025-03-03T00:20:0\dZ,12,12,10,8.400,SURGE
$`, out)
	assert.Contains(t, notes, "serves 1m30s after")
}

func TestSweepTradesCostAgainstUnservedDemand(t *testing.T) {
	out, _ := simulateWith(t, 0, risingTrace, "--sweep", "0.6:1:0.2", "--price", "2", "-o", "json", examplePolicy)
	var report simulate.Report
	require.NoError(t, json.Unmarshal([]byte(out), &report))
	require.Len(t, report.Runs, 3)
	assert.Equal(t, examplePolicy+" at 0.8", report.Runs[1].Name)
	assert.Greater(t, *report.Runs[0].Cost, *report.Runs[1].Cost)

	out, _ = simulateWith(t, 0, risingTrace, "--sweep", "0.6,0.9", examplePolicy)
	assert.Regexp(t, `(?s)━.*!.*at 0.6 +13.3 +0% +0s +2 +12 to 14\n.*at 0.9 `, out)
}

func TestChartsKeepANameAsText(t *testing.T) {
	dir := t.TempDir()
	policy := filepath.Join(dir, "<script>&\x1b.yaml")
	require.NoError(t, os.WriteFile(policy, []byte("autoscalingPolicy: {maxNumReplicas: 5}"), 0o600))
	for _, name := range []string{"chart.svg", "chart.HTML"} {
		out, _ := simulateWith(t, 0, risingTrace, "--chart", filepath.Join(dir, name), policy)
		assert.NotContains(t, out, "\x1b")
		assert.Contains(t, out, "maxNumReplicas is 5")
		chart, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		assert.NotContains(t, string(chart), "<script")
		_, svg, _ := strings.Cut(string(chart), "<svg")
		var image struct {
			Names []string `xml:"g>text>tspan"`
		}
		require.NoError(t, xml.Unmarshal([]byte("<svg"+svg), &image))
		assert.Contains(t, image.Names[0], `<script>&\x1b.yaml`)
	}
}

func TestSimulateDrawsTheSmallestAndTheLargestLoads(t *testing.T) {
	for _, trace := range []string{"1741964400,0\n1741964401,0\n", "time,load\n1741964400.5,1e18\n1741964401.6,0\n"} {
		out, _ := simulateWith(t, 0, trace, "--load-per-instance", "1e-9", "--chart", filepath.Join(t.TempDir(), "c.svg"), examplePolicy)
		assert.Contains(t, out, "INSTANCE-HOURS")
	}
}

func TestSimulateRefusesWhatItCannotRun(t *testing.T) {
	for args, want := range map[string]string{
		"--sweep 0.5:0.9":           "FROM:TO:STEP",
		"--sweep 0.1:0.9:0.00001":   "up to 100",
		"--sweep 0.5,70":            "utilizationTarget",
		"--sweep 0.5,0.6 -o csv":    "one policy",
		"-o yaml":                   "text, json or csv",
		"--load-per-instance NaN":   "above 0",
		"--initial-size -1":         "from 0 to",
		"--signal lb":               `"cpu"`,
		"--time-zone Mars/Olympus":  "--time-zone",
		"--chart requests.csv":      ".svg or .html",
		"--column requests":         "`load`",
		"--decimal ; --repeats all": "point or comma",
	} {
		_, stderr := simulateWith(t, 2, risingTrace, append(strings.Fields(args), examplePolicy)...)
		assert.Contains(t, stderr, want, args)
	}
}

func TestSeedGivesALiveForecastItsHistory(t *testing.T) {
	t.Parallel()
	plane, run := autoscalingPlane(t)
	assert.Contains(t, run(2, "seed web --trace", exampleTrace), "no autoscalingPolicy")
	run(0, "set-autoscaling web --max-num-replicas 60")
	assert.Contains(t, run(2, "seed web --trace", exampleTrace), "give --load-per-instance")
	future := filepath.Join(t.TempDir(), "future.csv")
	require.NoError(t, os.WriteFile(future, fmt.Appendf(nil, "%d,1\n%d,1\n", time.Now().Unix(), time.Now().Unix()+7200), 0o600))
	assert.Contains(t, run(2, "seed web --trace", future), "in the future")

	assert.Contains(t, run(0, "seed web --load-per-instance 200 --trace", exampleTrace), "cpu has a history from 2025-03-03T00:00:00Z to 2025-03-17T00:00:00Z")
	plane.Group("web").Read(func(r *group.Replica, _ schemas.LogTime) {
		assert.Equal(t, 14*24*60, decider.Of(r).Explain(r.State).Forecasts[0].HistoryMinutes)
	})
}

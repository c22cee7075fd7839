package web_test

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/testenv"
	"github.com/tideline/tideline/schemas"
)

const alertRules = "../../deploy/prometheus/alerts"

// troubledMetrics are those of a group with a missing signal, dropped samples and a bad event.
func troubledMetrics(t *testing.T) string {
	s, now := newSite(t), time.Now()
	f := s.feed("web", `autoscalingPolicy:
  maxNumReplicas: 4
  cpuUtilization: {utilizationTarget: 0.5}
  customMetricUtilizations: [{metric: jobs, singleInstanceAssignment: 10}]`, now)
	for i := range 2 {
		f.write(now, &schemas.Window{
			At: schemas.LogTime(1000 * (i + 1)), Members: 2, Serving: 2, Warm: 2, Dropped: 7,
			Loads: []schemas.Load{{Signal: "cpu", Seconds: 1, Total: 1.5, Reporting: 2}},
		})
	}
	f.settle()
	ack, err := s.js.Publish(t.Context(), schemas.LogSubject("web", schemas.TopicWindow), []byte("no event"))
	require.NoError(t, err)
	require.NoError(t, s.WaitFor(t.Context(), ack.Sequence))
	_, text := s.ask("/metrics", "")
	return text
}

func TestMetricsHaveWhatTheRulesAndTheDocsName(t *testing.T) {
	t.Parallel()
	text := troubledMetrics(t)
	for _, line := range []string{
		`log_readable 1`, `log_writable 1`, `log_write_errors_total 3`,
		`group_target_size{group="web"} 3`, `group_serving_size{group="web"} 2`, `group_max_size{group="web"} 4`,
		`group_status{group="web",status="ACTIVE"} 1`, `group_status_detail{group="web",type="BAD_EVENTS_SET_ASIDE"} 1`,
		`group_dropped_samples_total{group="web"} 14`, `group_events_set_aside_total{group="web"} 1`,
		`group_decisions_total{direction="out",group="web"} 2`,
		`signal_value{group="web",signal="cpu"} 0.75`, `signal_needed_size{group="web",signal="cpu"} 3`,
		`signal_missing{group="web",signal="metric:jobs"} 1`,
	} {
		assert.Contains(t, text, "\ntideline_"+line+"\n")
	}
	names := func(text string) map[string]bool {
		found := map[string]bool{}
		for _, name := range regexp.MustCompile(`\btideline_[a-z_]+`).FindAllString(text, -1) {
			found[name] = true
		}
		return found
	}
	rules, err := os.ReadFile(alertRules + ".yaml")
	require.NoError(t, err)
	assert.Subset(t, names(text), names(string(rules)))
	docs, err := os.ReadFile("../../docs/monitoring.md")
	require.NoError(t, err)
	assert.Equal(t, names(text), names(string(docs)))
}

func TestPromtoolAcceptsTheMetricsAndTheRules(t *testing.T) {
	t.Parallel()
	promtool := testenv.Need(t, "promtool")
	check := exec.Command(promtool, "check", "metrics")
	check.Stdin = strings.NewReader(troubledMetrics(t))
	for _, cmd := range []*exec.Cmd{check, exec.Command(promtool, "test", "rules", alertRules+"_test.yaml")} {
		out, err := cmd.CombinedOutput()
		assert.NoError(t, err, "%s", out)
	}
}

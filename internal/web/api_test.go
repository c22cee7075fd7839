package web_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/agents/schedule"
	"github.com/tideline/tideline/decider"
	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/simulate"
	"github.com/tideline/tideline/internal/web/timeline"
	"github.com/tideline/tideline/schemas"
)

const managed = "provider: {process: {command: [server]}}\n"

func TestTheListHasTheSignalOfTheLastWindow(t *testing.T) {
	t.Parallel()
	s, now := newSite(t), time.Now()
	assert.Equal(t, []any{}, fetch[map[string]any](s, groups, "")["groups"])
	f := s.feed("web", policy, now.Add(-time.Hour))
	for i := range 30 {
		f.window(now.Add(time.Duration(i-30)*10*time.Second), 2.5+0.4*float64(min(1, i/10)))
	}
	f.settle()
	list := fetch[struct {
		Groups []struct {
			api.Summary
			Readings []schemas.SignalNeed
			Trend    [][2]int64
		}
	}](s, groups, "")
	require.Len(t, list.Groups, 1)
	g := list.Groups[0]
	assert.Equal(t, 5, g.TargetSize)
	assert.InDelta(t, 2.9/5, *g.Readings[0].Value, 1e-6, "no decision has this value")
	assert.Equal(t, [][2]int64{{f.born.Unix(), 2}, {now.Unix() - 300, 5}}, g.Trend)
}

func instance(n int, state schemas.InstanceState) schemas.Instance {
	return schemas.Instance{Name: fmt.Sprint("web-", n), Incarnation: "a", State: state, Address: fmt.Sprint("fd00::", n), Zone: fmt.Sprint("zone", n%2)}
}

func TestTargetsLeaveOutFailingInstancesUnlessAllFail(t *testing.T) {
	t.Parallel()
	s, now := newSite(t), time.Now()
	f := s.feed("web", managed+policy+"loadBalancer: {haproxy: {}, maxRatePerInstance: 9, port: 8080}\n"+
		"autoHealing: {healthCheck: {type: TCP, tcpHealthCheck: {port: 8080}}}", now)
	targets := func() (all []string) {
		f.settle()
		for _, entry := range fetch[[]struct{ Targets []string }](s, groups+"/web/targets", "") {
			all = append(all, entry.Targets...)
		}
		return all
	}
	fail := func(name string) {
		f.write(now, &schemas.Health{Verdicts: []schemas.Verdict{{Instance: name, Incarnation: "a", State: schemas.Unhealthy}}})
	}
	f.settle()
	_, none := s.ask(groups+"/web/targets", "")
	assert.Equal(t, "[]\n", none, "Prometheus needs a list")
	f.write(now, &schemas.Instances{Changes: []schemas.Instance{
		instance(1, schemas.Running), instance(2, schemas.Running), instance(3, schemas.Starting), instance(4, schemas.Draining),
	}})
	assert.Equal(t, []string{"[fd00::1]:8080", "[fd00::2]:8080"}, targets())
	fail("web-1")
	assert.Equal(t, []string{"[fd00::2]:8080"}, targets())
	fail("web-2")
	assert.Equal(t, []string{"[fd00::1]:8080", "[fd00::2]:8080"}, targets())
}

func TestAGroupHasMatchingInstancesAndComingSchedules(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	f := s.feed("web", managed+`autoscalingPolicy:
  maxNumReplicas: 9
  scalingSchedules: {morning: {minRequiredReplicas: 4, schedule: "0 8 * * *", durationSec: 3600}}`, time.Now())
	f.write(time.Now(), &schemas.Instances{Changes: []schemas.Instance{instance(1, schemas.Running), instance(2, schemas.Running), instance(3, schemas.Running)}})
	f.settle()
	g := fetch[struct {
		api.Detail
		InstanceCount int
		Upcoming      []schedule.Occurrence
	}](s, groups+"/web?match=ZONE1&limit=1", "")
	assert.Equal(t, []int{3, 2, 1}, []int{g.CurrentSize, g.InstanceCount, len(g.Instances)})
	require.Len(t, g.Upcoming, 5)
	assert.Equal(t, 8, g.Upcoming[0].Start.Hour())
}

func TestADecisionIsExplainedAsOfItsOwnTime(t *testing.T) {
	t.Parallel()
	s, now := newSite(t), time.Now()
	s.feed("web", policy, now.Add(-10*time.Minute)).play(now.Add(-10*time.Minute), now, 20*time.Minute)
	decisions := fetch[timeline.Chart](s, groups+"/web/chart", "").Decisions
	require.Greater(t, len(decisions), 5)
	for _, decision := range decisions {
		explanation := fetch[decider.Explanation](s, fmt.Sprint(groups, "/web/explain?decision=", decision.Sequence), "")
		assert.Equal(t, decision.TargetSize, explanation.TargetSize)
		assert.Equal(t, decision.Time, explanation.Time.Unix())
	}
}

func whatIf(file string) string {
	body, _ := json.Marshal(map[string]any{"file": file, "price": 2})
	return string(body)
}

func TestAWhatIfComparesAndChangesNothing(t *testing.T) {
	t.Parallel()
	s, now := newSite(t), time.Now()
	s.feed("web", policy, now.Add(-time.Hour)).play(now.Add(-time.Hour), now, time.Hour)
	file := fetch[map[string]string](s, groups+"/web/file", "")["file"]
	tighter := "\uFEFF" + strings.ReplaceAll(strings.Replace(file, "maxNumReplicas: 30", "maxNumReplicas: 6", 1), "\n", "\r\n")
	report := fetch[simulate.Report](s, groups+"/web/whatif?since=30m", whatIf(tighter))
	recorded, tried := report.Runs[0], report.Runs[1]
	assert.InDelta(t, 1800, recorded.Seconds, 90)
	assert.Less(t, *tried.Cost, *recorded.Cost)
	assert.InDelta(t, 2*tried.InstanceHours, *tried.Cost, 1e-9)
	assert.Zero(t, recorded.Unserved)
	assert.Positive(t, tried.Unserved)
	state, err := s.Log().State(t.Context())
	require.NoError(t, err)
	assert.Equal(t, s.written, state.LastSeq)
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.feed("web", policy, time.Now()).settle()
	for _, c := range []struct {
		path, body string
		status     int
		cause      string
	}{
		{"/wev", "", 404, `did you mean \"web\"`},
		{"/wev/targets", "", 404, "no group"},
		{"/a.%3E/explain?decision=1", "", 400, "not a group's name"},
		{"/web?limit=-1", "", 400, "whole number"},
		{"/web/chart?since=yesterday", "", 400, "not a time"},
		{"/web/chart?since=1h&until=2h", "", 400, "before until"},
		{"/web/chart?until=1900-01-01T00:00:00Z", "", 400, "after 1970"},
		{"/web/explain?decision=1", "", 404, "no decision"},
		{"/web/explain?at=2999-01-01T00:00:00Z", "", 400, "future"},
		{"/web/whatif", whatIf("name: web\nautoscalingPolicy: {maxNumReplica: 3}"), 400, "web.yaml:2"},
		{"/web/whatif", whatIf("name: web"), 400, "no autoscalingPolicy"},
		{"/web/whatif", whatIf(policy), 422, "too few windows"},
		{"/web/whatif", `{"fle": ""}`, 400, "fle"},
		{"/web/whatif", fmt.Sprintf(`{"file": %q, "price": 1e300}`, policy), 400, "price"},
		{"/web/whatif", fmt.Sprintf(`{"file": %q, "bootTimeSec": -1}`, policy), 400, "boot time"},
		{"/web/whatif", whatIf(strings.Repeat("#", 2<<20)), 413, "larger than"},
	} {
		status, text := s.ask(groups+c.path, c.body)
		assert.Equal(t, c.status, status, c.path)
		assert.Contains(t, text, c.cause, c.path)
	}
}

// events reads server-sent events as their fields.
func events(t *testing.T, stream io.Reader) func() map[string]string {
	lines := bufio.NewScanner(stream)
	return func() map[string]string {
		fields := map[string]string{}
		for lines.Scan() && (lines.Text() != "" || len(fields) == 0) {
			if name, value, _ := strings.Cut(lines.Text(), ": "); name != "" {
				fields[name] = value
			}
		}
		require.NotEmpty(t, fields, "the stream has ended: %v", lines.Err())
		return fields
	}
}

func TestTheDecisionStreamResumesWithNothingLostOrRepeated(t *testing.T) {
	t.Parallel()
	s, now := newSite(t), time.Now()
	f, other := s.feed("web", policy, now), s.feed("other", policy, now)
	s.settle()
	resize := func(size int) {
		for _, f := range []*feed{other, f} {
			f.write(now, &schemas.Spec{Action: schemas.ActionResize, Revision: f.replica.Revision + 1, Size: &size, ForSec: 60})
		}
		s.settle()
	}
	subscribe := func(query, lastID string) (opening map[string]string, next func() (id string, size int)) {
		_, header, stream := s.open("/api/v1/decisions?group=web"+query, "", "Last-Event-ID", lastID)
		assert.Equal(t, "text/event-stream", header.Get("Content-Type"))
		read := events(t, stream)
		return read(), func() (string, int) {
			for {
				fields := read()
				event, err := schemas.Decode([]byte(fields["data"]))
				require.NoError(t, err)
				assert.Equal(t, []string{"web", fields["id"]}, []string{event.Group, fmt.Sprint(event.Sequence)})
				if event.Data.Type() == schemas.TypeResize {
					return fields["id"], event.Data.(*schemas.Decision).TargetSize
				}
			}
		}
	}
	sizeOf := func(_ string, size int) int { return size }

	opening, next := subscribe("", "")
	resize(5)
	id, size := next()
	assert.Equal(t, 5, size, "it starts with what is new")
	resize(6)
	resize(7)
	_, next = subscribe("&since=1h", id)
	assert.Equal(t, []int{6, 7}, []int{sizeOf(next()), sizeOf(next())})
	_, next = subscribe("", opening["id"])
	assert.Equal(t, 5, sizeOf(next()), "the first id is good before any decision")
	_, next = subscribe("&since=1h", "")
	assert.Equal(t, 2, sizeOf(next()))

	opening, next = subscribe("", "99999")
	assert.Equal(t, "gap", opening["event"])
	resize(8)
	assert.Equal(t, 8, sizeOf(next()))
	assert.Equal(t, http.StatusBadRequest, s.status("/api/v1/decisions?group=%3E"))
}

func TestALogThatFailsShowsInProbesMetricsAndPages(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.feed("web", policy, time.Now()).settle()
	s.writer.err.Store(new(errors.New("no space in /private/folder")))
	status, text := s.ask("/readyz", "", "Authorization", "")
	assert.Equal(t, http.StatusServiceUnavailable, status)
	assert.NotContains(t, text, "private")
	assert.Equal(t, http.StatusOK, s.status("/healthz"))
	assert.Equal(t, schemas.StatusError, fetch[api.Detail](s, groups+"/web", "").Status)
	_, text = s.ask("/metrics", "")
	assert.Contains(t, text, "\ntideline_log_writable 0\n")

	s.Log().Conn().Close()
	_, _, stream := s.open("/api/v1/changes", "")
	for next := events(t, stream); next()["data"] != `{"current":false}`; {
	}
	assert.Equal(t, http.StatusOK, s.status(groups), "the last view is still served")
}

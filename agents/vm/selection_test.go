package vm

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/schemas"
)

type labels = map[string]string

func read(t *testing.T, s *selection, body string) scraped {
	t.Helper()
	out, err := s.read(strings.NewReader(body))
	require.NoError(t, err)
	return out
}

func TestSeriesThatMatchAreSummed(t *testing.T) {
	s := newSelection([]schemas.Selector{{Metric: "depth", Labels: labels{"queue": `a"}, b`}}})
	out := read(t, s, "\ufeff# HELP depth x\r\n\r\n"+`depth{queue="a\"}, b",shard="1"} 1 1700000000
  depth { shard="2", queue="a\"}, b", } 2e0
{"depth","queue"="a\"}, b"} 4 # {trace="x"} 1
depth{queue="a\"}, b",shard="3"} NaN
depth{queue="a\"}, b",shard="4"} -1
depth{queue="a\"}, b",shard="5"} +Inf
depth{queue="other"} 100
depth_max 100`)
	assert.Equal(t, []schemas.Series{{Metric: "depth", Labels: labels{"queue": `a"}, b`}, Value: 7}}, out.series)
	assert.Empty(t, out.invalid)
}

func TestOverlappingSelectorsCountASeriesOnce(t *testing.T) {
	s := newSelection([]schemas.Selector{{Metric: "m"}, {Metric: "m", Labels: labels{"code": "200"}}})
	assert.Equal(t, []schemas.Series{
		{Metric: "m", Labels: labels{}, Value: 2}, {Metric: "m", Labels: labels{"code": "200"}, Value: 5},
	}, read(t, s, "m{code=\"200\"} 5\nm{code=\"500\"} 2").series)
}

func TestPolicyNamesMapToPrometheusNames(t *testing.T) {
	for metric, line := range map[string]string{
		"custom.googleapis.com/app/requests":           "app_requests",
		"workload.googleapis.com/http.server.requests": "http_server_requests_total",
		"prometheus.googleapis.com/jobs_total/counter": "jobs_total",
		"example.com/queue-depth":                      "example_com_queue_depth",
		"my.metric":                                    `{"my.metric"}`,
	} {
		out := read(t, newSelection([]schemas.Selector{{Metric: metric, Counter: true}}), line+" 1")
		require.Len(t, out.series, 1, metric)
		assert.Equal(t, metric, out.series[0].Metric)
	}
}

func TestWhatIsAbsentIsInvalidAndWhatIsUnusableIsSilent(t *testing.T) {
	s := newSelection([]schemas.Selector{{Metric: "absent"}, {Metric: "other", Labels: labels{"a": "b"}}, {Metric: "nan"}})
	out := read(t, s, "other 1\nnan NaN\n")
	assert.Empty(t, out.series)
	assert.Equal(t, labels{
		"absent": "the application exposes no metric named absent", "other": "no series of other has the filter's labels",
	}, out.invalid)
}

func TestABodyThatIsNotMetricsIsAFailure(t *testing.T) {
	for _, body := range []string{"<html>", "ok", `{"m": 1}`, "m{a=b} 1", "m one", `m{a="b"}`, strings.Repeat("x", 2*maxLineBytes), strings.Repeat("m 1\n", maxSelected+1)} {
		_, err := newSelection([]schemas.Selector{{Metric: "m"}}).read(strings.NewReader(body))
		assert.Error(t, err, "%.20s", body)
	}
}

func TestACounterSumGrowsByWhatItsSeriesGrew(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	s := newSelection([]schemas.Selector{{Metric: "m", Counter: true}})
	values, unseen, want := []int{1000, 2000, 3000}, make([]int, 3), 0
	for scrape := range 2000 {
		var body strings.Builder
		for i := range values {
			if scrape > 0 {
				growth := random.IntN(10)
				if values[i]-unseen[i] > 50 && unseen[i] == 0 && random.IntN(20) == 0 {
					values[i] = 0
				} else if i > 0 && random.IntN(4) == 0 {
					values[i], unseen[i] = values[i]+growth, unseen[i]+growth
					continue
				}
				values[i] += growth
				want, unseen[i] = want+unseen[i]+growth, 0
			}
			fmt.Fprintf(&body, "m{shard=\"%d\"} %d\n", i, values[i])
		}
		require.EqualValues(t, want, read(t, s, body.String()).series[0].Value)
	}
}

func FuzzSelection(f *testing.F) {
	f.Add("# TYPE m counter\nm{a=\"b\\\\\",c=\"d\"} 1e308 2\n{\"m\",a=\"b\"} 1e308\n")
	f.Fuzz(func(t *testing.T, body string) {
		out, _ := newSelection([]schemas.Selector{{Metric: "m"}}).read(strings.NewReader(body))
		_, err := schemas.Event{ID: "1", Data: &schemas.Sample{Series: out.series, Invalid: out.invalid}}.Encode()
		require.NoError(t, err)
		require.LessOrEqual(t, len(out.series), 1)
	})
}

package web_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/web/timeline"
)

// chart asks until the chart is whole.
func (s *site) chart(query string) timeline.Chart {
	for {
		if chart := fetch[timeline.Chart](s, groups+"/web/chart?"+query, ""); !chart.Partial {
			return chart
		}
	}
}

func TestALongChartIsTheSameFromMemoryFilesAndLog(t *testing.T) {
	t.Parallel()
	s, now := newSite(t), time.Now().Truncate(time.Minute)
	f := s.feed("web", policy, now.Add(-4*time.Hour))
	f.play(f.born, now.Add(-3*time.Hour), time.Hour)
	f.play(now.Add(-2*time.Hour), now, time.Hour)
	query := fmt.Sprintf("since=0&until=%d", now.Add(-10*time.Minute).Unix())

	want := s.chart(query)
	assert.Equal(t, []int64{f.born.Unix(), 60}, []int64{want.From, want.StepSec})
	assert.Len(t, want.Time, 61+1+111)
	assert.Equal(t, 61, slices.Index(want.Target, nil), "the hour with no windows is one gap")
	assert.Equal(t, len(want.Decisions), want.DecisionCount)
	for _, decision := range want.Decisions {
		assert.GreaterOrEqual(t, int(*want.Target[slices.Index(want.Time, decision.Time/60*60)]), decision.TargetSize)
	}

	s.restart()
	assert.Equal(t, want, s.chart(query), "from files")

	paths, err := filepath.Glob(filepath.Join(s.charts, "web", "*"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	random := rand.New(rand.NewPCG(3, 4))
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		for range 5 {
			at := random.IntN(len(data))
			clear(data[at:min(len(data), at+300)])
		}
		require.NoError(t, os.WriteFile(path, slices.Concat(data, data[:len(data)/3]), 0o600))
	}
	assert.Equal(t, want, s.chart(query), "from files with holes, repeats and a torn end")

	require.NoError(t, os.RemoveAll(s.charts))
	assert.Equal(t, want, s.chart(query), "from the log")
	assert.FileExists(t, paths[0])

	query = fmt.Sprintf("since=%d&until=%d", now.Add(-190*time.Minute).Unix(), now.Add(-110*time.Minute).Unix())
	want = s.chart(query)
	require.NoError(t, os.RemoveAll(s.charts))
	s.restart()
	s.web.SetChartPatience(0)
	assert.True(t, fetch[timeline.Chart](s, groups+"/web/chart?"+query, "").Partial)
	assert.Equal(t, want, s.chart(query), "from the log, a little at a time")
}

func TestAShortChartExtendsItselfAsTheLogWould(t *testing.T) {
	t.Parallel()
	s, now := newSite(t), time.Now().Truncate(time.Second)
	f := s.feed("web", policy, now.Add(-40*time.Minute))
	since := func(ago time.Duration) string {
		return fmt.Sprintf("since=%d&until=%d", now.Add(-ago).Unix(), now.Unix())
	}
	f.play(f.born, now.Add(-4*time.Minute), 20*time.Minute)
	assert.Len(t, s.chart(since(5*time.Minute)).Time, 7)
	f.play(now.Add(-4*time.Minute), now, 20*time.Minute)
	short, long := s.chart(since(5*time.Minute)), s.chart(since(30*time.Minute))
	assert.Len(t, short.Time, 31)
	assert.Len(t, long.Time, 181)
	assert.EqualValues(t, f.replica.Target, *short.Target[30])

	s.restart()
	assert.Equal(t, long, s.chart(since(30*time.Minute)))
	assert.Equal(t, short, s.chart(since(5*time.Minute)))
}

func TestALongChartKeepsAShortPeak(t *testing.T) {
	t.Parallel()
	s, now := newSite(t), time.Now()
	f := s.feed("web", "autoscalingPolicy: {maxNumReplicas: 30, stabilizationPeriodSec: 0}", now.Add(-26*time.Hour))
	for i := range 26 * 60 {
		at := f.born.Add(time.Duration(i+1) * time.Minute)
		f.window(at, 1)
		for n := 1; i == 700 && n <= 6; n++ {
			f.window(at.Add(time.Duration(n)*9*time.Second), 12)
		}
	}
	f.settle()
	chart := s.chart("since=7d")
	assert.EqualValues(t, 180, chart.StepSec)
	assert.EqualValues(t, 20, *slices.MaxFunc(chart.Target, func(a, b *int32) int { return int(*a - *b) }))
}

package web_test

import (
	"fmt"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// BenchmarkRoutes asks over HTTP on loopback. The log has 1,000 groups: a week
// of one, and three windows of the others between each two of its own.
func BenchmarkRoutes(b *testing.B) {
	s, now := newSite(b), time.Now()
	f := s.feed("web", policy, now.Add(-7*24*time.Hour))
	others := make([]*feed, 999)
	for i := range others {
		others[i] = s.feed(fmt.Sprint("other-", i), policy, f.born)
	}
	for i, at := 0, f.born; at.Before(now); {
		at = at.Add(10 * time.Second)
		f.window(at, f.tide(at, 24*time.Hour))
		for range 3 {
			others[i%len(others)].window(at, float64(1+i/len(others)%8))
			i++
		}
	}
	s.settle()
	get := func(path, body string) func() {
		return func() {
			status, text := s.ask(path, body)
			require.Equal(b, http.StatusOK, status, text)
		}
	}
	week := func() { require.Greater(b, len(s.chart("since=7d").Time), 600) }
	warm := func() {}
	for _, c := range []struct {
		name         string
		prepare, ask func()
	}{
		{"List", warm, get(groups, "")},
		{"Metrics", warm, get("/metrics", "")},
		{"ListAfterRestart", s.restart, get(groups, "")},
		{"WeekChartAfterRestart", s.restart, week},
		{"WeekChart", week, week},
		{"WeekChartWithoutFiles", func() { require.NoError(b, os.RemoveAll(s.charts+"/web")) }, week},
		{"WeekWhatIf", warm, get(groups+"/web/whatif?since=7d", whatIf(policy))},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				c.prepare()
				b.StartTimer()
				c.ask()
			}
		})
	}
}

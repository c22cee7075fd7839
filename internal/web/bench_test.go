package web_test

import (
	"fmt"
	"net/http"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// thousand is a log of 1,000 groups. One has a window every ten seconds, and between two of them come so many of the others'.
func thousand(b *testing.B, length time.Duration, between int) *site {
	s, now := newSite(b), time.Now()
	f := s.feed("web", policy, now.Add(-length))
	others := make([]*feed, 999)
	for i := range others {
		others[i] = s.feed(fmt.Sprint("other-", i), policy, f.born)
	}
	for i, at := 0, f.born; at.Before(now); {
		at = at.Add(10 * time.Second)
		f.window(at, f.tide(at, 24*time.Hour))
		for range between {
			other := others[i%len(others)]
			other.window(at, other.tide(at, time.Hour))
			i++
		}
	}
	s.settle()
	return s
}

// measure times a request over HTTP on loopback.
func (s *site) measure(b *testing.B, name string, prepare func(), path, body string) {
	b.Run(name, func(b *testing.B) {
		var spent time.Duration
		for b.Loop() {
			b.StopTimer()
			prepare()
			b.StartTimer()
			before := cpuTime(b)
			status, text := s.ask(path, body)
			spent += cpuTime(b) - before
			require.Equal(b, http.StatusOK, status, text)
			require.NotContains(b, text, `"partial":true`)
			b.ReportMetric(float64(len(text)), "answer-bytes")
		}
		b.ReportMetric(spent.Seconds()*1000/float64(b.N), "cpu-ms/op")
	})
}

func warm() {}

// BenchmarkWeek has 60,480 windows of one group, and three times as many of the others.
func BenchmarkWeek(b *testing.B) {
	const chart = groups + "/web/chart?since=7d"
	s := thousand(b, 7*24*time.Hour, 3)
	s.measure(b, "ChartAfterRestart", s.restart, chart, "")
	s.measure(b, "Chart", warm, chart, "")
	s.measure(b, "ChartWithoutFiles", func() {
		require.NoError(b, os.RemoveAll(s.charts+"/web"))
		s.web.SetChartPatience(time.Hour)
	}, chart, "")
	s.measure(b, "WhatIf", warm, groups+"/web/whatif?since=7d", whatIf(policy))
}

// BenchmarkHour has every window of all 1,000 groups.
func BenchmarkHour(b *testing.B) {
	const chart = groups + "/web/chart?since=1h"
	s := thousand(b, time.Hour, 999)
	s.measure(b, "List", warm, groups, "")
	s.measure(b, "Metrics", warm, "/metrics", "")
	s.measure(b, "ListAfterRestart", s.restart, groups, "")
	s.measure(b, "ChartAtFirst", s.restart, chart, "")
	s.measure(b, "Chart", warm, chart, "")
}

// cpuTime is that of the whole process: the client, the server and the bus.
func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

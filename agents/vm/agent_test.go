//go:build linux

package vm

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/agents/uplink/uplinktest"
	"github.com/tideline/tideline/schemas"
)

type rig struct {
	*uplinktest.Peer
	t       *testing.T
	options Options
	agent   *Agent
	stop    func()
}

func newRig(t *testing.T, port int) *rig {
	dir, err := os.MkdirTemp("", "vm") // short enough for a socket
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	meter, err := Machine()
	require.NoError(t, err)
	r := &rig{Peer: uplinktest.New(t, "a"), t: t}
	r.options = Options{Config: r.Config, Meter: meter, Socket: dir + "/agent.sock", StateFile: dir + "/state", Port: port}
	r.start()
	t.Cleanup(func() { r.stop() })
	return r
}

func (r *rig) start() {
	agent, err := New(r.options)
	require.NoError(r.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() { assert.NoError(r.t, agent.Run(ctx)) })
	r.agent, r.stop = agent, func() { cancel(); wg.Wait() }
}

func (r *rig) call(method, target string) Status {
	status, err := Call(r.t.Context(), r.options.Socket, method, target)
	assert.NoError(r.t, err)
	return status
}

func TestAWaitingApplicationGetsItsChanceToBeBusy(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	notice := make(chan Status)
	go func() { notice <- r.call(http.MethodGet, PathDrain+"?wait=600") }()
	require.Eventually(t, func() bool {
		r.agent.desk.mu.Lock()
		defer r.agent.desk.mu.Unlock()
		return r.agent.desk.duty.waiters == 1
	}, time.Minute, time.Millisecond)

	assert.True(t, r.Direct(schemas.Directive{Draining: true, DrainSec: 600}).Busy)
	status := <-notice
	assert.True(t, status.Draining)
	assert.WithinDuration(t, time.Now().Add(600*time.Second), status.Deadline, time.Minute)
	assert.True(t, r.call(http.MethodPut, PathBusy).Busy)
	assert.False(t, r.call(http.MethodDelete, PathBusy).Busy)
	r.Until(func(s *schemas.Sample) bool { return !s.Busy })
}

func TestALeaseOutlivesTheAgent(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	first := r.Next()
	assert.NotNil(t, first.CPU)
	assert.Positive(t, *first.Memory)
	_, err := New(r.options)
	assert.ErrorContains(t, err, "another agent")
	assert.InDelta(t, 900, r.call(http.MethodPut, PathProtection+"?seconds=900").ProtectSec, 60)
	r.stop()
	r.Until(func(s *schemas.Sample) bool { return s.Leaving })

	r.start()
	sample := r.Next()
	assert.NotEqual(t, first.Run, sample.Run)
	assert.True(t, sample.Busy)
	assert.InDelta(t, 900, sample.ProtectSec, 120)
	assert.Zero(t, r.call(http.MethodDelete, PathProtection).ProtectSec)
}

func TestBadCallsAreRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	for _, target := range []string{"?seconds=-1", "?seconds=1h", "?seconds=999999999", "?second=5", "/x", "?" + strings.Repeat("x", 20_000)} {
		_, err := Call(t.Context(), r.options.Socket, http.MethodPut, PathProtection+target)
		assert.Error(t, err, "%.30s", target)
	}
	assert.Equal(t, Status{}, r.call(http.MethodGet, PathStatus))
}

func TestAHungScrapeCostsOnlyItsSeries(t *testing.T) {
	t.Parallel()
	var hung atomic.Bool
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if hung.Load() {
			<-r.Context().Done()
		}
		fmt.Fprint(w, "depth 3\nother 4\n")
	}))
	t.Cleanup(app.Close)
	r := newRig(t, app.Listener.Addr().(*net.TCPAddr).Port)
	r.Direct(schemas.Directive{Metrics: []schemas.Selector{{Metric: "depth"}, {Metric: "absent"}, {Metric: schemas.MetricMemory}}})
	sample := r.Until(func(s *schemas.Sample) bool { return len(s.Series) > 0 })
	assert.Equal(t, []schemas.Series{{Metric: "depth", Value: 3}}, sample.Series)
	assert.Contains(t, sample.Invalid, "absent")
	assert.NotContains(t, sample.Invalid, schemas.MetricMemory)

	hung.Store(true)
	sample = r.Until(func(s *schemas.Sample) bool { return len(s.Series) == 0 })
	assert.NotNil(t, sample.CPU)
	assert.NotContains(t, sample.Invalid, "absent")
}

func TestOnlyAWholeAnswerFromThePortIsAScrape(t *testing.T) {
	t.Parallel()
	mux := http.NewServeMux()
	mux.HandleFunc("/metrics/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "m 1") })
	other := httptest.NewServer(mux)
	defer other.Close()
	mux.Handle("/away", http.RedirectHandler(other.URL+"/metrics/", http.StatusFound))
	mux.Handle("/loop", http.RedirectHandler("/loop", http.StatusFound))
	mux.HandleFunc("/cut", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		fmt.Fprint(w, "m 1")
	})
	mux.HandleFunc("/endless", func(w http.ResponseWriter, r *http.Request) {
		for line := "m 1\n#" + strings.Repeat("x", 60_000) + "\n"; r.Context().Err() == nil; {
			fmt.Fprint(w, line)
		}
	})
	app := httptest.NewServer(mux)
	defer app.Close()

	for path, good := range map[string]bool{"/metrics": true, "/away": false, "/loop": false, "/cut": false, "/endless": false, "/none": false} {
		out, err := scrape(t.Context(), app.URL+path, newSelection([]schemas.Selector{{Metric: "m"}}))
		assert.Equal(t, good, err == nil, "%s: %v", path, err)
		assert.Equal(t, good, len(out.series) == 1, path)
	}
}

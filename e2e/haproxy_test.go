package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/e2e/harness"
	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/stage"
	"github.com/tideline/tideline/internal/testenv"
)

// HAProxy retries nothing here, so every request that goes astray fails.
const haproxyConfig = `
global
  nbthread 1
  maxconn 500
  max-spread-checks 50ms
  stats socket %[1]s/admin.sock level admin expose-fd listeners
defaults
  mode http
  retries 0
  timeout connect 30s
  timeout check 10s
  timeout client 60s
  timeout server 8s
frontend web
  bind %[1]s/web.sock
  default_backend web
backend web
  balance roundrobin
  option httpchk GET /healthz
  default-server inter 500ms fastinter 100ms downinter 100ms fall 3
  load-server-state-from-file local
  server-state-file-name %[1]s/web.state
  server-template tideline 8 unused.invalid:80 check disabled init-addr last,127.0.0.1
`

type balancer struct {
	*harness.Process
	t   *testing.T
	dir string
}

func startBalancer(t *testing.T, s *harness.Server) *balancer {
	config := s.Write("haproxy.cfg", fmt.Sprintf(haproxyConfig, s.Dir))
	b := &balancer{Process: harness.Spawn(t, exec.Command(testenv.Need(t, "haproxy"), "-W", "-db", "-f", config)), t: t, dir: s.Dir}
	b.worker()
	s.Must("creds", "lb", "edge", "--group", "web", "--out", "lb.json")
	agent := harness.Spawn(t, exec.Command(testenv.Binary(t, "tideline-agent"), "lb",
		"--config", filepath.Join(s.Dir, "lb.json"), "--haproxy-socket", filepath.Join(s.Dir, "admin.sock"), "--state-dir", s.Dir))
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the log of HAProxy:\n%s\nthe log of its agent:\n%s", b.Log(), agent.Log())
		}
	})
	return b
}

// worker is the line with the pid of the HAProxy process that takes new connections.
func (b *balancer) worker() (pid string) {
	harness.Eventually(b.t, "HAProxy to answer", func() error {
		conn, err := net.Dial("unix", filepath.Join(b.dir, "admin.sock"))
		if err != nil {
			return err
		}
		defer conn.Close()
		fmt.Fprintln(conn, "show info")
		info, _ := io.ReadAll(conn)
		if pid = regexp.MustCompile(`(?m)^Pid: \d+$`).FindString(string(info)); pid == "" {
			return errors.New(b.Log())
		}
		return nil
	})
	return pid
}

func (b *balancer) reload() {
	old, sent := b.worker(), time.Time{}
	harness.Eventually(b.t, "HAProxy to reload", func() error {
		if b.worker() != old {
			return nil
		}
		if time.Since(sent) > 5*time.Second { // a master that is still starting ignores the signal
			sent = time.Now()
			b.Signal(syscall.SIGUSR2)
		}
		return errors.New(b.Log())
	})
}

// users send requests that each take a while, so that some are always in progress.
type users struct {
	t        *testing.T
	client   *http.Client
	rate     atomic.Int64
	mu       sync.Mutex
	answers  []string
	failures []string
}

func (b *balancer) users() *users {
	u := &users{t: b.t, client: &http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("unix", filepath.Join(b.dir, "web.sock"))
		},
	}}}
	go func() {
		// A busy machine drops ticks, so the rate goes by the clock.
		for last, owed := time.Now(), 0.0; stage.Sleep(b.t.Context(), 10*time.Millisecond); {
			now := time.Now()
			for owed += now.Sub(last).Seconds() * float64(u.rate.Load()); owed >= 1; owed-- {
				go u.note(u.get)
			}
			last = now
		}
	}()
	return u
}

func (u *users) send(perSecond int) { u.rate.Store(int64(perSecond)) }

func (u *users) get() (instance string, err error) {
	response, err := u.client.Get("http://web/?sleep=400ms")
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", errors.New(response.Status)
	}
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func (u *users) note(get func() (string, error)) {
	instance, err := get()
	u.mu.Lock()
	defer u.mu.Unlock()
	if err != nil {
		u.failures = append(u.failures, time.Now().Format(time.StampMilli)+" "+err.Error())
	} else {
		u.answers = append(u.answers, instance)
	}
}

// reach waits until every instance has answered some more requests, and returns the failures so far.
func (u *users) reach(d *api.Detail) []string {
	answered := func() ([]string, []string) {
		u.mu.Lock()
		defer u.mu.Unlock()
		return slices.Clone(u.answers), slices.Clone(u.failures)
	}
	before, failures := answered()
	harness.Eventually(u.t, "every instance to answer", func() error {
		var answers []string
		answers, failures = answered()
		for _, instance := range d.Instances {
			if strings.Count(strings.Join(answers[len(before):], " "), instance.Name) < 10 {
				return fmt.Errorf("too little from %s; failures: %.5q", instance.Name, failures)
			}
		}
		return nil
	})
	return failures
}

func behindHAProxyScalingAndReloadsFailNoRequest(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "haproxy")
	s := harness.Start(t, harness.Options{})
	workers := s.Workers()
	s.Apply(`
name: web
windowSec: 1
provider: {process: {command: %s}}
loadBalancer: {haproxy: {}, maxRatePerInstance: 20}
autoscalingPolicy:
  minNumReplicas: 1
  maxNumReplicas: 3
  coolDownPeriodSec: 1
  stabilizationPeriodSec: 6
  loadBalancingUtilization: {utilizationTarget: 0.8}
autoHealing:
  initialDelaySec: 10
  healthCheck: {checkIntervalSec: 1, healthyThreshold: 1, unhealthyThreshold: 4, httpHealthCheck: {requestPath: /healthz}}
`, workers.Command)
	b := startBalancer(t, s)
	traffic := b.users()
	harness.Eventually(t, "the first worker to be in service", func() error { _, err := traffic.get(); return err })

	traffic.send(60)
	grown := s.Settled("web", 3)
	require.Empty(t, traffic.reach(grown), "growing")
	b.reload()
	require.Empty(t, traffic.reach(grown), "a reload")
	s.Stop()
	b.reload()
	require.Empty(t, traffic.reach(grown), "a reload while serve is stopped")
	s.Restart()
	require.Empty(t, traffic.reach(grown), "the return of serve")
	assert.Equal(t, identities(grown), identities(s.Settled("web", 3)))

	traffic.send(24)
	shrunk := s.Settled("web", 2)
	require.Empty(t, traffic.reach(shrunk), "shrinking")

	hung := shrunk.Instances[0]
	workers.SteerOne(hung, harness.Behaviour{Hung: true})
	healed := s.Until("web", "the hung worker to be recreated", func(d *api.Detail) bool {
		return d.ServingSize == d.CurrentSize && slices.ContainsFunc(d.Instances, func(i api.Instance) bool {
			return i.Name == hung.Name && i.Incarnation != hung.Incarnation
		})
	})
	traffic.reach(healed)
	s.Verify("web")
}

package lb

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/agents/uplink/uplinktest"
	"github.com/tideline/tideline/internal/testenv"
	"github.com/tideline/tideline/schemas"
)

func TestMain(m *testing.M) { testenv.RunOverlapped(m) }

// rig is a real HAProxy with an agent. No request is retried, so that any that goes astray fails.
type rig struct {
	*uplinktest.Peer
	t         *testing.T
	dir       string
	haproxy   *exec.Cmd
	stopAgent func()
	client    *http.Client
}

const loadState = "load-server-state-from-file local"

func newRig(t *testing.T, backendLines string) *rig {
	t.Parallel()
	testenv.Need(t, "haproxy")
	dir, err := os.MkdirTemp("", "lb") // short enough for a socket
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	require.NoError(t, os.WriteFile(dir+"/haproxy.cfg", fmt.Appendf(nil, `
global
  nbthread 1
  max-spread-checks 50ms
  maxconn 200
  stats socket %[1]s/admin.sock level admin
defaults
  mode http
  retries 0
  timeout connect 60s
  timeout check 60s
  timeout client 120s
  timeout server 120s
frontend web
  bind %[1]s/web.sock
  default_backend web
backend web
  balance roundrobin
  option httpchk GET /healthz
  default-server inter 200ms fastinter 50ms downinter 50ms fall 100
  server-state-file-name %[1]s/web.state
  %[2]s
  %[3]s
`, dir, "server-template tideline 4 unused.invalid:80 check disabled init-addr last,127.0.0.1", backendLines), 0o600))
	r := &rig{Peer: uplinktest.New(t, "lb_one"), t: t, dir: dir}
	r.client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true, Dial: func(string, string) (net.Conn, error) {
		return net.Dial("unix", dir+"/web.sock")
	}}}
	r.startHAProxy()
	r.startAgent()
	t.Cleanup(func() { r.stopAgent(); r.killHAProxy() })
	return r
}

func (r *rig) startHAProxy() {
	r.haproxy = exec.Command(testenv.Need(r.t, "haproxy"), "-W", "-db", "-f", r.dir+"/haproxy.cfg")
	r.haproxy.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	r.haproxy.Stderr = r.t.Output()
	require.NoError(r.t, r.haproxy.Start())
	r.until(func() bool { return r.pid() != "" })
}

func (r *rig) killHAProxy() {
	_ = syscall.Kill(-r.haproxy.Process.Pid, syscall.SIGKILL)
	_ = r.haproxy.Wait()
}

func (r *rig) startAgent() {
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() {
		assert.NoError(r.t, Run(ctx, Options{Config: r.Config, Socket: r.dir + "/admin.sock", Dir: r.dir, Log: zerolog.New(r.t.Output())}))
	})
	r.stopAgent = func() { cancel(); wg.Wait() }
}

func (r *rig) until(condition func() bool) {
	r.t.Helper()
	require.Eventually(r.t, condition, time.Minute, 20*time.Millisecond)
}

func (r *rig) pid() string {
	s, err := openSession(r.dir + "/admin.sock")
	if err != nil {
		return ""
	}
	defer s.close()
	info, _ := s.info()
	return info.pid
}

// reload repeats the signal, as a master ignores it while it starts.
func (r *rig) reload() (oldPID string) {
	r.until(func() bool { oldPID = r.pid(); return oldPID != "" })
	var sent time.Time
	r.until(func() bool {
		if pid := r.pid(); pid != "" && pid != oldPID {
			return true
		}
		if time.Since(sent) > 3*time.Second {
			sent = time.Now()
			_ = r.haproxy.Process.Signal(syscall.SIGUSR2)
		}
		return false
	})
	return oldPID
}

// get returns the name of the application that answered, or what went wrong.
func (r *rig) get(path string) string {
	response, err := r.client.Get("http://web" + path)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return response.Status
	}
	return string(body)
}

// traffic sends requests until stop, which fails the test if any failed, and returns their number.
func (r *rig) traffic() (stop func() int) {
	ctx, cancel := context.WithCancel(r.t.Context())
	var wg sync.WaitGroup
	answers, total := map[string]int{}, 0
	wg.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			answers[r.get("/")]++
			total++
		}
	})
	return func() int {
		cancel()
		wg.Wait()
		for answer, count := range answers {
			assert.Len(r.t, answer, 1, "%d requests failed", count)
		}
		return total
	}
}

func (r *rig) list(servers ...schemas.Server) *schemas.Sample {
	return r.Direct(schemas.Directive{Backend: &schemas.Backend{Name: "web", Servers: servers}})
}

func (r *rig) sees(servers map[string]schemas.ServerSample) *schemas.BalancerSample {
	r.t.Helper()
	return r.Until(func(s *schemas.Sample) bool {
		if s.Balancer == nil || len(s.Balancer.Servers) != len(servers) {
			return false
		}
		for name, want := range servers {
			if got, ok := s.Balancer.Servers[name]; !ok || got.Up != want.Up || got.Connections < want.Connections {
				return false
			}
		}
		return true
	}).Balancer
}

type seen = map[string]schemas.ServerSample

type app struct {
	schemas.Server
	server  *http.Server
	ready   atomic.Bool
	holding atomic.Int32
	release chan struct{}
}

// newApp listens on another address than the template's, where the system has one.
func newApp(t *testing.T, name string, ready bool) *app {
	listener, err := net.Listen("tcp", "127.0.0.2:0")
	if err != nil {
		listener, err = net.Listen("tcp", "127.0.0.1:0")
	}
	require.NoError(t, err)
	address := listener.Addr().(*net.TCPAddr)
	a := &app{Server: schemas.Server{Name: name, Address: address.IP.String(), Port: address.Port}, release: make(chan struct{})}
	a.ready.Store(ready)
	a.server = &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !a.ready.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		} else if r.URL.Path == "/hold" {
			a.holding.Add(1)
			select {
			case <-a.release:
			case <-r.Context().Done():
			}
		}
		fmt.Fprint(w, name)
	})}
	go func() { _ = a.server.Serve(listener) }()
	t.Cleanup(func() { a.server.Close() })
	return a
}

func (a *app) draining() schemas.Server {
	server := a.Server
	server.Draining = true
	return server
}

func TestScalingAndReloadsFailNoRequest(t *testing.T) {
	r := newRig(t, loadState)
	a, b := newApp(t, "a", true), newApp(t, "b", false)
	r.list(a.Server)
	before := r.sees(seen{"a": {Up: true}}).Requests
	stop := r.traffic()

	r.list(a.Server, b.Server)
	r.sees(seen{"a": {Up: true}, "b": {}})
	r.reload()
	r.Next()
	b.ready.Store(true)
	r.sees(seen{"a": {Up: true}, "b": {Up: true}})
	r.list(a.draining(), b.Server)
	r.reload()
	r.sees(seen{"b": {Up: true}})
	a.server.Close()
	r.Next()
	r.reload()
	r.Next()

	sent := float64(stop())
	after := r.Until(func(s *schemas.Sample) bool { return s.Balancer != nil && s.Balancer.Requests >= before+sent })
	assert.Equal(t, before+sent, after.Balancer.Requests, "every request is counted once")
}

func TestHAProxyKeepsItsServersWithNoAgent(t *testing.T) {
	r := newRig(t, loadState)
	a, b := newApp(t, "a", true), newApp(t, "b", true)
	r.list(a.Server, b.Server)
	r.sees(seen{"a": {Up: true}, "b": {Up: true}})
	r.list(a.Server, b.draining())
	r.stopAgent()
	b.server.Close()

	stop := r.traffic()
	r.reload()
	r.reload()
	stop()
	r.killHAProxy()
	r.startHAProxy()
	for range 4 {
		assert.Equal(t, "a", r.get("/"))
	}
}

func TestAnAgentRestoresTheServersWithNoControlPlane(t *testing.T) {
	r := newRig(t, "")
	a := newApp(t, "a", true)
	r.list(a.Server)
	r.sees(seen{"a": {Up: true}})
	r.stopAgent()
	r.killHAProxy()
	r.startHAProxy()
	require.Contains(t, r.get("/"), "503")

	r.startAgent() // and no directive is sent
	r.until(func() bool { return r.get("/") == "a" })
}

func TestAServerIsReportedUntilOldWorkersHaveFinishedWithIt(t *testing.T) {
	r := newRig(t, loadState)
	a := newApp(t, "a", true)
	r.list(a.Server)
	r.sees(seen{"a": {Up: true}})
	answer := make(chan string, 1)
	go func() { answer <- r.get("/hold") }()
	r.until(func() bool { return a.holding.Load() == 1 })
	old := r.reload()

	r.list(a.draining())
	assert.EqualValues(t, 1, r.sees(seen{"a": {Connections: 1}}).Connections)
	r.list(a.Server)
	r.sees(seen{"a": {Up: true, Connections: 1}})
	r.list()
	r.sees(seen{"a": {Connections: 1}})
	close(a.release)
	assert.Equal(t, "a", <-answer)
	r.sees(seen{})
	r.until(func() bool { return syscall.Kill(number(old), 0) != nil })
}

func TestQueuedAndRefusedRequestsAreDemand(t *testing.T) {
	r := newRig(t, loadState)
	r.list()
	for range 5 {
		assert.Contains(t, r.get("/"), "503")
	}
	a := newApp(t, "a", true)
	r.Direct(schemas.Directive{Backend: &schemas.Backend{Name: "web", MaxConnections: 1, Servers: []schemas.Server{a.Server}}})
	r.sees(seen{"a": {Up: true}})
	var wg sync.WaitGroup
	for range 3 {
		wg.Go(func() { assert.Equal(t, "a", r.get("/hold")) })
	}
	got := r.Until(func(s *schemas.Sample) bool {
		return s.Balancer != nil && s.Balancer.Connections == 3 && s.Balancer.Servers["a"].Connections > 0
	}).Balancer
	assert.EqualValues(t, 8, got.Requests)
	assert.Equal(t, 1, got.Servers["a"].Connections)

	r.list(a.Server) // with no limit, the queue is let in
	r.until(func() bool { return a.holding.Load() == 3 })
	close(a.release)
	wg.Wait()
}

func TestOtherServersAreLeftAlone(t *testing.T) {
	own := newApp(t, "o", true)
	r := newRig(t, fmt.Sprintf("%s\n  server tideline-old %s:%d", loadState, own.Address, own.Port))
	r.list()
	r.sees(seen{})
	assert.Equal(t, "o", r.get("/"))
	state, err := os.ReadFile(r.dir + "/web.state")
	require.NoError(t, err)
	assert.NotContains(t, string(state), "tideline-old")
}

func TestALostBookDisturbsNoServer(t *testing.T) {
	r := newRig(t, loadState)
	a := newApp(t, "a", true)
	r.list(a.Server)
	r.sees(seen{"a": {Up: true}})
	stop := r.traffic()
	r.stopAgent()
	require.NoError(t, os.WriteFile(r.dir+"/web.json", []byte("{"), 0o600))
	r.startAgent()
	r.Next()
	r.list(a.Server)
	r.sees(seen{"a": {Up: true}})
	stop()
}

func TestABackendThatCannotBeReadIsNotReportedAsIdle(t *testing.T) {
	r := newRig(t, loadState)
	for _, name := range []string{"missing", "web;show info"} {
		assert.Nil(t, r.Direct(schemas.Directive{Backend: &schemas.Backend{Name: name}}).Balancer)
	}
}

func TestAnAgentThatFindsNoFreeSessionGivesUpItsOwn(t *testing.T) {
	r := newRig(t, loadState+"\nglobal\n  stats maxconn 2\n  stats timeout 10m")
	r.list()
	r.sees(seen{})
	other, err := openSession(r.dir + "/admin.sock")
	require.NoError(t, err)
	defer other.close()
	r.until(func() bool { return r.Next().Balancer == nil })
	r.until(func() bool { return r.Next().Balancer != nil })
}

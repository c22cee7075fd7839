package web_test

import (
	"context"
	"encoding/json"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/decider"
	"github.com/tideline/tideline/internal/auth"
	"github.com/tideline/tideline/internal/bus/bustest"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/stage/stagetest"
	"github.com/tideline/tideline/internal/web"
	"github.com/tideline/tideline/schemas"
	"github.com/tideline/tideline/schemas/groupfile"
)

const (
	patience = time.Minute
	policy   = "autoscalingPolicy: {minNumReplicas: 2, maxNumReplicas: 30, cpuUtilization: {utilizationTarget: 0.6}}\n"
)

var secret = auth.Secret("a secret for tests")

// A site is a web server on a real bus, whose log the test writes.
type site struct {
	*stagetest.Plane
	t         testing.TB
	js        jetstream.JetStream
	authority *auth.Authority
	viewer    auth.Identity
	writer    writer
	charts    string
	web       *web.Server
	url       string
	stop      func()
	written   uint64
}

type writer struct{ err atomic.Pointer[error] }

func (w *writer) FailedWrites() uint64 { return 3 }

func (w *writer) WriteError() error {
	if err := w.err.Load(); err != nil {
		return *err
	}
	return nil
}

func newSite(t testing.TB) *site {
	conn := bustest.Connect(t, bustest.Server(t))
	s := &site{Plane: stagetest.Start(t, conn, decider.NewFollower), t: t, charts: t.TempDir(), stop: func() {}}
	var err error
	s.js, err = jetstream.New(conn, jetstream.WithPublishAsyncMaxPending(1<<20))
	require.NoError(t, err)
	s.authority, err = auth.Open(t.Context(), auth.Options{Secret: secret, Mirror: s.Mirror})
	require.NoError(t, err)
	s.viewer = s.issue(auth.TheViewer)
	s.restart()
	return s
}

// restart replaces the web server by one with nothing in memory.
func (s *site) restart() {
	s.stop()
	listener := httptest.NewUnstartedServer(nil)
	s.url = "http://" + listener.Listener.Addr().String()
	server := web.New(web.Options{
		Mirror: s.Mirror, Authority: s.authority, Secret: secret, Writer: &s.writer, Charts: s.charts,
		URL: s.url, Hosts: []string{"tideline.example"}, Logger: zerolog.New(zerolog.NewTestWriter(s.t)),
	})
	s.web, listener.Config.Handler = server, server
	listener.Start()
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { server.Run(ctx) })
	s.stop = sync.OnceFunc(func() {
		listener.CloseClientConnections()
		listener.Close()
		cancel()
		running.Wait()
	})
	s.t.Cleanup(s.stop)
}

func (s *site) issue(identity auth.Identity) auth.Identity {
	identity, err := s.authority.Issue(s.t.Context(), identity)
	require.NoError(s.t, err)
	return identity
}

func bearer(identity auth.Identity) string {
	return "Bearer " + identity.User() + ":" + secret.Password(identity)
}

// open sends a request as the viewer. Headers are pairs of name and value.
func (s *site) open(path, body string, headers ...string) (int, http.Header, io.Reader) {
	s.t.Helper()
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	s.t.Cleanup(cancel)
	request, err := http.NewRequestWithContext(ctx, method, s.url+path, strings.NewReader(body))
	require.NoError(s.t, err)
	request.Header.Set("Authorization", bearer(s.viewer))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = response.Body.Close() })
	return response.StatusCode, response.Header, response.Body
}

func (s *site) ask(path, body string, headers ...string) (int, string) {
	s.t.Helper()
	status, _, answer := s.open(path, body, headers...)
	text, err := io.ReadAll(answer)
	require.NoError(s.t, err)
	return status, string(text)
}

func (s *site) status(path string, headers ...string) int {
	s.t.Helper()
	status, _, _ := s.open(path, "", headers...)
	return status
}

func fetch[T any](s *site, path, body string) (value T) {
	s.t.Helper()
	status, text := s.ask(path, body)
	require.Equal(s.t, http.StatusOK, status, text)
	require.NoError(s.t, json.Unmarshal([]byte(text), &value))
	return value
}

// A feed writes one group's windows, with the decisions and checkpoints that the decider makes of them.
type feed struct {
	*site
	replica *group.Replica
	born    time.Time
	noise   *rand.Rand
}

func (s *site) feed(name, file string, born time.Time) *feed {
	spec, err := groupfile.Parse(name, []byte("name: "+name+"\n"+file))
	require.NoError(s.t, err)
	f := &feed{s, &group.Replica{State: group.New(name), Follower: decider.New()}, born, rand.New(rand.NewPCG(1, 2))}
	f.write(born, &schemas.Spec{Action: schemas.ActionApply, Revision: 1, Group: spec, Template: spec.Provider.TemplateID()})
	return f
}

func (f *feed) write(at time.Time, data schemas.Data) {
	f.written++
	event := schemas.Event{ID: strconv.FormatUint(f.written, 10), Group: f.replica.Name, Time: at.Truncate(time.Millisecond).UTC(), Data: data}
	encoded, err := event.Encode()
	require.NoError(f.t, err)
	_, err = f.js.PublishAsync(schemas.LogSubject(event.Group, data.Topic()), encoded)
	require.NoError(f.t, err)
	require.NoError(f.t, f.replica.Apply(group.NewRecord(event, f.written)))
	if decision, due := decider.Of(f.replica).Decide(f.replica.State); due {
		f.write(decision.Time, decision.Data)
	}
	if f.written%2000 == 0 {
		f.settle()
	}
}

// window logs a load, in busy instances, on a group that always has its target size.
func (f *feed) window(at time.Time, load float64) {
	size := f.replica.Target
	window := &schemas.Window{At: schemas.LogTime(0).Add(at.Sub(f.born)), Members: size, Serving: size, Warm: size}
	for _, signal := range f.replica.Signals {
		window.Loads = append(window.Loads, schemas.Load{Signal: signal.Name, Seconds: 10, Total: load * signal.Target / 0.6, Reporting: size})
	}
	f.write(at, window)
}

// tide is a load that rises and falls once in a period.
func (f *feed) tide(at time.Time, period time.Duration) float64 {
	return (6 - 4*math.Cos(2*math.Pi*float64(at.Sub(f.born))/float64(period))) * (1 + 0.02*f.noise.NormFloat64())
}

// play logs a window every ten seconds.
func (f *feed) play(from, to time.Time, period time.Duration) {
	for at := from.Add(10 * time.Second); !at.After(to); at = at.Add(10 * time.Second) {
		f.window(at, f.tide(at, period))
	}
	f.settle()
}

// settle returns once the mirror has all that was written.
func (s *site) settle() {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	require.NoError(s.t, s.WaitFor(ctx, s.written))
}

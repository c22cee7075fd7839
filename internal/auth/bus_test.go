package auth_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/auth"
	"github.com/tideline/tideline/internal/stage/stagetest"
	"github.com/tideline/tideline/schemas"
)

const patience = time.Minute

var (
	secret = auth.Secret("a key for tests, 32 bytes long..")
	verbs  = auth.Verbs{Push: []string{api.VerbPing, api.VerbMetrics}, Read: api.ReadVerbs, Write: api.WriteVerbs}
)

// A testBus is a real server with the log, the API and an Authority on it, and the group web.
type testBus struct {
	*stagetest.Plane
	*auth.Authority
	t       *testing.T
	server  *server.Server
	control *nats.Conn
}

// onBothBuses runs a test on the embedded server, and on an ordinary one with the auth callout.
func onBothBuses(t *testing.T, test func(t *testing.T, b *testBus)) {
	t.Parallel()
	for name, embedded := range map[string]bool{"embedded": true, "callout": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, startBus(t, embedded))
		})
	}
}

func startBus(t *testing.T, embedded bool) *testBus {
	b := &testBus{t: t}
	options := &server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: t.TempDir(), AuthTimeout: 60}
	var door *auth.Door
	var err error
	if embedded {
		b.server, door, err = auth.NewServer(options, secret, verbs, zerolog.Nop())
	} else {
		config, configErr := verbs.ClusterConfig(secret)
		require.NoError(t, errors.Join(configErr, options.ProcessConfigString(config)))
		b.server, err = server.NewServer(options)
	}
	require.NoError(t, err)
	b.server.Start()
	t.Cleanup(func() {
		b.server.Shutdown()
		b.server.WaitForShutdown()
	})
	require.True(t, b.server.ReadyForConnections(patience))

	b.control = b.connect(auth.TheControl, nats.InProcessServer(b.server), nats.CustomInboxPrefix(auth.ControlInbox))
	b.Plane = stagetest.Start(t, b.control, stagetest.NoFollower)
	b.Authority, err = auth.Open(t.Context(), auth.Options{Secret: secret, Mirror: b.Mirror, Logger: zerolog.Nop()})
	require.NoError(t, err)
	require.NoError(t, auth.ServeGate(b.Log()))
	var clients auth.Connections = door
	if embedded {
		door.Admit(b.Authority)
	} else {
		require.NoError(t, b.ServeCallout(b.connect(auth.TheCallout), verbs))
		clients = auth.Cluster{Conn: b.connect(auth.TheSystem)}
	}
	wait, err := (&api.Server{Mirror: b.Mirror, Logger: zerolog.Nop()}).Start(t.Context())
	require.NoError(t, err)
	t.Cleanup(wait)
	authority := b.Authority
	var running sync.WaitGroup
	running.Go(func() { authority.Run(t.Context(), clients) })
	t.Cleanup(running.Wait)
	b.Apply(&schemas.Group{Name: "web", Provider: &schemas.Provider{Process: &schemas.ProcessProvider{Command: []string{"true"}, Dir: "/"}}})
	return b
}

func (b *testBus) dial(user, password string, options ...nats.Option) (*nats.Conn, error) {
	conn, err := nats.Connect(b.server.ClientURL(), append([]nats.Option{
		nats.UserInfo(user, password), nats.Timeout(patience), nats.NoReconnect(),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	}, options...)...)
	b.t.Cleanup(conn.Close)
	return conn, err
}

func (b *testBus) connect(identity auth.Identity, options ...nats.Option) *nats.Conn {
	b.t.Helper()
	conn, err := b.dial(identity.User(), secret.Password(identity), options...)
	require.NoError(b.t, err)
	return conn
}

func (b *testBus) issue(kind auth.Kind, name string) auth.Identity {
	b.t.Helper()
	identity := auth.Identity{Kind: kind, Name: name}
	if kind.Grouped() {
		identity.Group = "web"
	}
	identity, err := b.Issue(b.t.Context(), identity)
	require.NoError(b.t, err)
	return identity
}

// client connects as the command line does.
func (b *testBus) client(identity auth.Identity) *api.Client {
	b.t.Helper()
	return api.NewClient(b.connect(identity, nats.CustomInboxPrefix(auth.InboxPrefix(identity.User()))), identity.User())
}

func (b *testBus) instance(name, incarnation string, state schemas.InstanceState, cause schemas.Cause) auth.Identity {
	b.Append("web", &schemas.Instances{Changes: []schemas.Instance{{Name: name, Incarnation: incarnation, State: state, Cause: cause}}})
	return auth.OfInstance("web", name, incarnation)
}

func (b *testBus) context() context.Context {
	ctx, cancel := context.WithTimeout(b.t.Context(), patience)
	b.t.Cleanup(cancel)
	return ctx
}

// permitted says whether the server let a connection do something, which it tells before it answers a ping.
func permitted(t *testing.T, conn *nats.Conn, do func() error) bool {
	t.Helper()
	before := conn.LastError()
	require.NoError(t, do())
	require.NoError(t, conn.FlushTimeout(patience))
	after := conn.LastError()
	return after == before || !errors.Is(after, nats.ErrPermissionViolation) //nolint:errorlint // each refusal is a new value
}

package serve

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/tideline/tideline/internal/auth"
	"github.com/tideline/tideline/internal/bus"
)

const (
	// handshakeTimeout lets a whole fleet reconnect at once without being turned away.
	handshakeTimeout = 30 * time.Second
	// storeLimit is in effect none. Left to itself the server takes a share of
	// the space that is free at its start, and goes on refusing writes after space returns.
	storeLimit = 1 << 60
	// memoryLimit is for streams in memory, of which Tideline has none.
	memoryLimit = 64 << 20
)

// embed starts a NATS server in this process, and settles the routes to it.
func (s *Server) embed(ctx context.Context) (link, error) {
	if s.dir.StoreUnfinished() {
		return link{}, bus.ErrRestoring
	}
	plan, err := s.planNetwork()
	if err != nil {
		return link{}, err
	}
	broker, embedded, err := s.startBroker(ctx, s.brokerOptions(plan))
	if err != nil {
		return link{}, err
	}
	return embedded, s.settleRoutes(plan, broker.Addr().(*net.TCPAddr).Port)
}

func (s *Server) startBroker(ctx context.Context, options *server.Options) (*server.Server, link, error) {
	broker, door, err := auth.NewServer(options, s.secret, Verbs, s.config.Logger)
	if err != nil {
		return nil, link{}, fmt.Errorf("set up the bus: %w", err)
	}
	broker.SetLogger(s.watchSpace(ctx, newBrokerLog(s.config.Logger, s.fail)), false, false)
	var decide sync.Once
	s.onClose(func() {
		decide.Do(func() { door.Admit(nil) })
		broker.Shutdown()
		broker.WaitForShutdown()
	})
	broker.Start()
	for ctx.Err() == nil && !broker.ReadyForConnections(50*time.Millisecond) {
	}
	if ctx.Err() != nil {
		return nil, link{}, context.Cause(ctx)
	}
	conn, err := s.connectInProcess(broker)
	if err != nil {
		return nil, link{}, err
	}
	if s.samples, err = s.connectInProcess(broker); err != nil {
		return nil, link{}, err
	}
	return broker, link{conn: conn, clients: door, admit: func(authority *auth.Authority) error {
		decide.Do(func() { door.Admit(authority) })
		return nil
	}}, nil
}

func (s *Server) connectInProcess(broker nats.InProcessConnProvider) (*nats.Conn, error) {
	conn, err := nats.Connect("", append(s.controlOptions(), nats.InProcessServer(broker), nats.Timeout(handshakeTimeout),
		nats.UserInfo(auth.TheControl.User(), s.secret.Password(auth.TheControl)))...)
	if err != nil {
		return nil, fmt.Errorf("connect to the embedded bus: %w", err)
	}
	s.onClose(conn.Close)
	return conn, nil
}

// controlOptions are those of the control plane's connection to any bus.
func (s *Server) controlOptions() []nats.Option {
	return []nats.Option{
		nats.Name("tideline serve"), nats.CustomInboxPrefix(auth.ControlInbox),
		nats.MaxReconnects(-1), nats.ReconnectWait(100 * time.Millisecond), nats.ReconnectBufSize(-1), nats.NoCallbacksAfterClientClose(),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			s.config.Logger.Warn().Err(err).Msg("the bus reported an error to the control plane")
		}),
		nats.ClosedHandler(func(conn *nats.Conn) {
			s.fail(errors.Join(errors.New("the bus closed the control plane's connection"), conn.LastError()))
		}),
	}
}

func (s *Server) brokerOptions(plan *networkPlan) *server.Options {
	options := &server.Options{
		ServerName: "tideline", Host: plan.host, Port: plan.port, NoSigs: true, MaxPayload: bus.MaxPayload, MaxConn: maxConnections(),
		AuthTimeout: handshakeTimeout.Seconds(), TLSTimeout: handshakeTimeout.Seconds(),
		// Each agent has a subject of its own, so a fleet only thrashes the cache, and queues for its lock.
		NoSublistCache: true,
		// The server adds datadir.StoreFolder to the path.
		JetStream: true, StoreDir: s.dir.Path(), SyncAlways: true, DisableJetStreamBanner: true,
		JetStreamMaxStore: storeLimit, JetStreamMaxMemory: memoryLimit,
	}
	if plan.port == 0 {
		options.Port = server.RANDOM_PORT
	}
	if plan.tls != nil {
		options.TLSConfig, options.AllowNonTLS = plan.tls.config(), plan.loopback()
		// Agents do not resume sessions, and each would be sent a ticket.
		options.TLSConfig.SessionTicketsDisabled = true
		options.TLSConfig.GetConfigForClient = paceHandshakes()
	}
	return options
}

// brokerLog passes on what the embedded server says.
type brokerLog struct {
	logger zerolog.Logger
	// Warnings are limited. Those about a client, which can cause any number,
	// have a limit of their own so that they never hide those about the disk.
	ofServer, ofClients zerolog.Logger
	fail                func(error)
}

func newBrokerLog(logger zerolog.Logger, fail func(error)) *brokerLog {
	limited := func() zerolog.Logger { return logger.Sample(&zerolog.BurstSampler{Burst: 10, Period: time.Minute}) }
	return &brokerLog{logger, limited(), limited(), fail}
}

func (l *brokerLog) Noticef(format string, v ...any) {
	say(l.logger.Debug(), fmt.Sprintf(format, v...))
}
func (l *brokerLog) Errorf(format string, v ...any) { l.Warnf(format, v...) }
func (l *brokerLog) Debugf(string, ...any)          {}
func (l *brokerLog) Tracef(string, ...any)          {}

func (l *brokerLog) Warnf(format string, v ...any) {
	if detail := fmt.Sprintf(format, v...); strings.Contains(detail, " - cid:") {
		say(l.ofClients.Warn(), detail)
	} else {
		say(l.ofServer.Warn(), detail)
	}
}

func (l *brokerLog) Fatalf(format string, v ...any) {
	for _, value := range v {
		if err, ok := value.(*net.OpError); ok {
			l.fail(listenError(err, "--listen"))
		}
	}
	l.fail(fmt.Errorf("the bus failed: %s", fmt.Sprintf(format, v...)))
}

func say(event *zerolog.Event, detail string) { event.Str("detail", detail).Msg("the bus reports") }

// Package uplink is what every agent shares: its configuration file, a
// connection that heals itself, samples out, directives in, and the beat.
package uplink

import (
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/tideline/tideline/internal/dial"
	"github.com/tideline/tideline/schemas"
)

const (
	// connectTimeout is long, because giving up on a server that is busy with
	// a whole fleet's handshakes only adds to its work.
	connectTimeout = 10 * time.Second
	// Pings find a server that hangs within two intervals. Each link has its own,
	// since to answer a whole fleet at once takes the server 20 KiB an agent.
	leastPingInterval, pingJitter = 20 * time.Second, 20 * time.Second
	// ackTimeout drops a connection whose bytes are not acknowledged, so that
	// the kernel does not deliver old samples when the network returns.
	ackTimeout = 10 * time.Second
	// maxAge is how old a reading may be when it is sent.
	maxAge       = time.Second
	closeTimeout = 2 * time.Second
)

// Report returns these when it drops a sample. The next one makes up for it.
var (
	ErrOffline = errors.New("not connected")
	ErrStale   = errors.New("the reading took too long to be worth sending")
)

// Options are the optional parts of a Link.
type Options struct {
	Log zerolog.Logger
	// OnDirective is called with each directive, one at a time. Samples
	// acknowledge the directive only if they are read after it has returned.
	OnDirective func(schemas.Directive)
}

// Link is one source's connection to the bus. It has no timer for samples:
// its owner calls Report, usually from Beat.
type Link struct {
	config  schemas.AgentConfig
	options Options
	dial    []nats.Option
	subject string
	run     string
	start   time.Time

	conn     atomic.Pointer[nats.Conn]
	revision atomic.Pointer[string]
	// online stands in for the connection's own status, which cannot be read during a connect.
	online  atomic.Bool
	backoff backoff

	mu     sync.Mutex
	closed bool
}

// Dial makes one attempt to connect, and goes on trying in the background
// until Close. It fails only on a configuration that can never work.
func Dial(config schemas.AgentConfig, options Options) (*Link, error) {
	if err := checkNames(config); err != nil {
		return nil, err
	}
	l := &Link{
		config: config, options: options, start: time.Now(), run: rand.Text()[:10],
		subject: schemas.SampleSubject(config.Group, config.Source),
	}
	l.revision.Store(new(string))
	l.dial = []nats.Option{
		nats.Name(config.Group + "." + config.Source),
		nats.Timeout(connectTimeout),
		nats.SetCustomDialer(&dialer{Dialer: net.Dialer{Timeout: connectTimeout, KeepAlive: -1, Control: limitUnacknowledged}}),
		nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectBufSize(-1), nats.CustomReconnectDelay(func(int) time.Duration { return l.backoff.delay() }),
		nats.PingInterval(leastPingInterval + mathrand.N(pingJitter)), nats.MaxPingsOutstanding(1), nats.FlusherTimeout(ackTimeout),
		nats.ConnectHandler(l.connected), nats.ReconnectHandler(l.connected),
		nats.DisconnectErrHandler(l.disconnected), nats.ReconnectErrHandler(l.failed),
		nats.ClosedHandler(l.redial), nats.NoCallbacksAfterClientClose(),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			l.options.Log.Warn().Err(err).Msg("the server reported an error")
		}),
	}
	if err := l.connect(); err != nil {
		return nil, err
	}
	return l, nil
}

func (l *Link) connect() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil
	}
	secured, err := dial.Options(l.config.Credential)
	if err != nil {
		return err
	}
	l.conn.Load().Close() // an earlier one may still be trying an address that has changed
	conn, err := nats.Connect(l.config.URL, append(secured, l.dial...)...)
	if err != nil {
		return fmt.Errorf("connect: %w", err)
	}
	l.conn.Store(conn)
	// Subscribe fails only on a connection that has closed already, which redial replaces.
	_, _ = conn.Subscribe(schemas.DirectiveSubject(l.config.Group, l.config.Source), l.receive)
	return nil
}

// follow dials again if the route file names another way to the server.
func (l *Link) follow() {
	if l.config.RouteFile == "" {
		return
	}
	var route schemas.Credential
	data, err := os.ReadFile(l.config.RouteFile)
	if err != nil || json.Unmarshal(data, &route) != nil || route.URL == l.config.URL && route.CA == l.config.CA {
		return
	}
	l.mu.Lock()
	l.config.URL, l.config.CA = route.URL, route.CA
	l.mu.Unlock()
	l.options.Log.Info().Err(l.connect()).Msg("the server's address has changed")
}

func (l *Link) connected(*nats.Conn) {
	l.backoff.reset()
	l.online.Store(true)
	l.options.Log.Info().Msg("connected")
}

func (l *Link) disconnected(_ *nats.Conn, err error) {
	l.online.Store(false)
	l.options.Log.Warn().Err(err).Msg("disconnected")
}

func (l *Link) failed(_ *nats.Conn, err error) {
	if l.backoff.fail(err) {
		l.options.Log.Warn().Err(err).Msg("cannot connect; will keep trying")
	}
}

// redial replaces a connection that the client library gave up on, as it does
// after any server error that it does not know.
func (l *Link) redial(conn *nats.Conn) {
	l.online.Store(false)
	l.failed(conn, conn.LastError())
	time.AfterFunc(l.backoff.delay(), func() {
		if l.connect() != nil {
			l.redial(conn)
		}
	})
}

func (l *Link) receive(message *nats.Msg) {
	event, err := schemas.Decode(message.Data)
	directive, ok := event.Data.(*schemas.Directive)
	if !ok {
		l.options.Log.Warn().Err(err).Msg("dropped a message that is not a directive")
		return
	}
	if l.options.OnDirective != nil {
		l.options.OnDirective(*directive)
	}
	revision := directive.Revision
	l.revision.Store(&revision)
}

// Connected says whether samples can be sent now. It never blocks.
func (l *Link) Connected() bool { return l.online.Load() }

// Report has read fill in a sample, and publishes it. Run, Clock, Incarnation
// and Directive are set already. While offline it does not call read: no
// sample is ever queued. Calls must not overlap.
func (l *Link) Report(read func(*schemas.Sample)) error {
	conn := l.conn.Load()
	if !l.Connected() || !conn.IsConnected() {
		l.follow()
		return ErrOffline
	}
	now := time.Now()
	sample := &schemas.Sample{
		Run: l.run, Clock: now.Sub(l.start).Milliseconds() + 1,
		Incarnation: l.config.Incarnation, Directive: *l.revision.Load(),
	}
	read(sample)
	id := l.run + "-" + strconv.FormatInt(sample.Clock, 10)
	data, err := schemas.Event{ID: id, Group: l.config.Group, Time: now, Data: sample}.Encode()
	if err != nil {
		return err
	}
	if time.Since(now) > maxAge {
		return ErrStale
	}
	// The structured mode needs no header, and to parse one would be a third of the server's garbage.
	err = conn.Publish(l.subject, data)
	if errors.Is(err, nats.ErrReconnectBufExceeded) {
		return ErrOffline
	}
	return err
}

// Close waits briefly for the server to take what was sent, and disconnects.
func (l *Link) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	conn := l.conn.Load()
	if l.online.Swap(false) {
		_ = conn.FlushTimeout(closeTimeout) // nothing more can be done for a last sample
	}
	conn.Close()
}

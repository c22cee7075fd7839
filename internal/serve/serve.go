// Package serve composes the control plane: the data folder, the bus, the log,
// the roles, the API and the credentials.
package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/decider"
	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/auth"
	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/internal/datadir"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/pki"
	"github.com/tideline/tideline/internal/stage"
	"github.com/tideline/tideline/internal/web"
	"github.com/tideline/tideline/schemas"
)

// Verbs are the API's, by the kind of credential that may send them.
var Verbs = auth.Verbs{Push: []string{api.VerbPing, api.VerbMetrics}, Read: api.ReadVerbs, Write: api.WriteVerbs}

// Config is how a control plane runs. Only Data is required.
type Config struct {
	// Data is the data folder.
	Data string
	// Network is how the embedded bus is reached.
	Network Network
	// Cluster, with a URL, takes the place of the embedded bus.
	Cluster Cluster
	// HTTP is where the dashboard is served.
	HTTP HTTP
	// Retention's zero fields take bus.DefaultRetention's.
	Retention bus.Retention
	// AgentDirs are searched for the agent's binaries. Default: beside this executable, and /usr/lib/tideline.
	AgentDirs []string
	// Open opens providers. Default: registry.Open.
	Open   provider.Open
	Logger zerolog.Logger
}

// Network is where the embedded bus listens, and what other machines are told.
type Network struct {
	// Listen is HOST:PORT. Port 0 is the one of the last start, or else a free
	// one. Default: loopback, on the port of the last start or else DefaultPort.
	Listen string
	// Advertise is the HOST or HOST:PORT that other machines dial.
	Advertise string
	// DownloadListen is where the agent's binary is handed out. Default: beside Listen.
	DownloadListen string
	// TLS is the user's own certificate, if any.
	TLS pki.Files
}

// Server is a running control plane.
type Server struct {
	// Mirror, API and Authority are for whatever shares the process.
	Mirror    *stage.Mirror
	API       *api.Server
	Authority *auth.Authority
	// Web is nil if HTTP is off.
	Web *web.Server

	config Config
	dir    *datadir.Dir
	secret auth.Secret
	routes routes
	// samples is the collector's own connection to an embedded bus, or nil.
	samples *nats.Conn
	// diskFull says that the embedded bus has run out of space.
	diskFull atomic.Bool
	// vacant, on a cluster, names the roles that a group needs and no copy runs.
	vacant func(*group.State) []string

	stop    context.CancelCauseFunc
	running sync.WaitGroup
	// closers run in reverse, after all that is running has ended.
	closers []func()
	done    chan struct{}
	err     error
}

// A link is the control plane's hold on a bus.
type link struct {
	conn     *nats.Conn
	replicas int
	// clients are the others on the bus, and admit starts letting them in.
	clients auth.Connections
	admit   func(*auth.Authority) error
}

// A failure is why a server stopped by itself.
type failure struct{ error }

// Start returns once clients are being answered. The server runs until ctx
// ends or Close is called. Stopping it leaves every instance running.
func Start(ctx context.Context, config Config) (*Server, error) {
	s := &Server{config: config, done: make(chan struct{})}
	ctx, s.stop = context.WithCancelCause(ctx)
	err := s.start(ctx)
	if err != nil {
		s.fail(err)
	}
	go func() {
		defer close(s.done)
		<-ctx.Done()
		s.windDown(ctx)
	}()
	if err != nil {
		return nil, cmp.Or(s.Wait(), err)
	}
	return s, nil
}

// windDown follows the end of the server's context.
func (s *Server) windDown(ctx context.Context) {
	s.running.Wait()
	for _, closer := range slices.Backward(s.closers) {
		closer()
	}
	if cause, failed := errors.AsType[failure](context.Cause(ctx)); failed {
		s.err = cause.error
	}
}

// Wait returns once the server has stopped, with an error if it was not asked to.
func (s *Server) Wait() error {
	<-s.done
	return s.err
}

// Close stops the server and waits for it.
func (s *Server) Close() error {
	s.stop(nil)
	return s.Wait()
}

// Owner is the owner's credential, for a client on this machine.
func (s *Server) Owner() schemas.Credential { return s.credential(s.routes.local, auth.TheOwner) }

// Installation is the id that this server labels instances with.
func (s *Server) Installation() string { return s.dir.ID }

func (s *Server) fail(err error) { s.stop(failure{err}) }

func (s *Server) onClose(closer func()) { s.closers = append(s.closers, closer) }

func (s *Server) start(ctx context.Context) (err error) {
	if err := s.openDir(); err != nil {
		return err
	}
	if _, err := loadAllowed(s.dir.Path(AllowedFile)); err != nil {
		return err
	}
	link, err := s.reach(ctx)
	if err != nil {
		return err
	}
	// From here on a client of this machine waits to be let in, rather than finding no server.
	if err := s.dir.WriteJSON(datadir.OwnerFile, s.Owner()); err != nil {
		return err
	}
	if err := s.persist(ctx, func() error { return s.follow(ctx, link) }); err != nil {
		return err
	}
	if err := s.guard(ctx, link); err != nil {
		return err
	}
	if err := s.work(ctx, link); err != nil {
		return err
	}
	if err := link.admit(s.Authority); err != nil {
		return err
	}
	s.config.Logger.Info().Str("url", s.routes.local.URL).Str("advertised", s.routes.remote.URL).Str("data", s.dir.Path()).
		Str("installation", s.dir.ID).Msg("serving")
	return nil
}

// follow opens the log and keeps the mirror current.
func (s *Server) follow(ctx context.Context, link link) error {
	log, err := bus.Create(ctx, link.conn, bus.Options{Replicas: link.replicas, Full: s.diskFull.Load})
	if err != nil {
		return err
	}
	if s.Mirror, err = stage.Load(ctx, log, decider.NewFollower, s.config.Logger); err != nil {
		return fmt.Errorf("recover from the log: %w", err)
	}
	s.running.Go(func() { s.keepMirror(ctx) })
	retention := bus.Retention{
		Age:   cmp.Or(s.config.Retention.Age, bus.DefaultRetention.Age),
		Bytes: cmp.Or(s.config.Retention.Bytes, bus.DefaultRetention.Bytes),
	}
	s.running.Go(func() { s.Mirror.KeepTrimmed(ctx, retention) })
	return nil
}

func (s *Server) keepMirror(ctx context.Context) {
	if err := s.Mirror.Run(ctx); err != nil {
		s.fail(err)
	}
}

// guard starts all that has to do with credentials.
func (s *Server) guard(ctx context.Context, link link) (err error) {
	err = s.persist(ctx, func() (err error) {
		s.Authority, err = auth.Open(ctx, auth.Options{Secret: s.secret, Mirror: s.Mirror, Replicas: link.replicas, Logger: s.config.Logger})
		return err
	})
	if err != nil {
		return err
	}
	if !s.runs(RoleAuth) {
		s.running.Go(func() { s.Authority.Run(ctx, nil) })
		return s.writeViewer(ctx)
	}
	s.running.Go(func() { s.Authority.Run(ctx, link.clients) })
	return errors.Join(s.writeViewer(ctx), auth.ServeGate(s.Mirror.Log()), s.Authority.ServeDesk(s.enrollIssued))
}

// work starts the roles and the API.
func (s *Server) work(ctx context.Context, link link) error {
	host, _ := os.Hostname() // the name only tells people who wrote a claim
	runner := &stage.Runner{Mirror: s.Mirror, Roles: s.roles(), Writer: fmt.Sprintf("%s/%d", host, os.Getpid()), Logger: s.config.Logger}
	writeError, err := s.share(ctx, link, runner)
	if err != nil {
		return err
	}
	s.running.Go(func() { runner.Run(ctx) })
	if err := s.serveHTTP(ctx, logWriter{runner, writeError}); err != nil || !s.runs(RoleAPI) {
		return err
	}
	s.API = &api.Server{Mirror: s.Mirror, Logger: s.config.Logger, Allow: s.allow, Admit: s.admit, Check: s.checkProvider, WriteError: writeError, Vacant: s.vacant}
	s.API.Handle(api.VerbDashboard, s.dashboardLink)
	wait, err := s.API.Start(ctx)
	if err == nil {
		s.running.Go(wait)
	}
	return err
}

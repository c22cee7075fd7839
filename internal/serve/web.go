package serve

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	stdlog "log"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/net/netutil"

	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/stage"
	"github.com/tideline/tideline/internal/web"
)

// DefaultHTTPPort is the dashboard's, unless another program has it.
const DefaultHTTPPort = 8480

// HTTPOff as HTTP.Listen serves no HTTP.
const HTTPOff = "off"

const (
	httpListener = "http"
	// maxHTTPConnections keeps browsers and scrapers from using up the files that agents and providers need.
	maxHTTPConnections = 1000
	// chartsFolder in the data folder is a cache, which the log can rebuild.
	chartsFolder = "charts"
)

// HTTP is where the dashboard, its API and the metrics are served.
type HTTP struct {
	// Listen is HOST, HOST:PORT or HTTPOff. Default: loopback. With no port it
	// takes that of the last start or DefaultHTTPPort, and a free one if that is taken.
	Listen string
	// URL is what browsers open, if that is a proxy or another name.
	URL string
}

// A logWriter is a runner, whose trouble on a cluster includes that of its leases.
type logWriter struct {
	*stage.Runner
	trouble func() error
}

func (w logWriter) WriteError() error { return w.trouble() }

func (s *Server) dashboardLink(_ context.Context, user string, _ []byte) (any, error) {
	if s.Web == nil {
		return nil, api.Errorf(api.Refused, "this server has no dashboard, since it was started with --http %s", HTTPOff)
	}
	return s.Web.NewLink(user)
}

// serveHTTP starts the dashboard, whatever roles the process has.
func (s *Server) serveHTTP(ctx context.Context, writer web.Writer) error {
	if s.config.HTTP.Listen == HTTPOff {
		return nil
	}
	plan, listener, err := s.listenForHTTP()
	if err != nil {
		return err
	}
	s.onClose(func() { _ = listener.Close() })
	public, secure, err := s.planHTTP(plan)
	if err != nil {
		return err
	}
	s.Web = web.New(web.Options{
		Mirror: s.Mirror, Authority: s.Authority, Secret: s.secret, Writer: writer, Charts: s.dir.Path(chartsFolder),
		URL: public.String(), Hosts: append(ownNames(), plan.host, plan.advertised, public.Hostname()), Logger: s.config.Logger,
	})
	s.running.Go(func() { s.Web.Run(ctx) })
	server := &http.Server{
		Handler: s.Web, TLSConfig: secure, MaxHeaderBytes: 32 << 10, ReadTimeout: handshakeTimeout, IdleTimeout: 2 * time.Minute,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ErrorLog:    stdlog.New(httpLog{s.config.Logger.Sample(&zerolog.BurstSampler{Burst: 20, Period: time.Minute})}, "", 0),
	}
	s.onClose(func() { _ = server.Close() })
	go func() {
		serve := server.Serve
		if secure != nil {
			serve = func(l net.Listener) error { return server.ServeTLS(l, "", "") }
		}
		if err := serve(netutil.LimitListener(listener, maxHTTPConnections)); !errors.Is(err, http.ErrServerClosed) {
			s.fail(fmt.Errorf("serve HTTP: %w", err))
		}
	}()
	s.config.Logger.Info().Str("url", public.String()).Msg("serving the dashboard; sign in with: tideline dashboard")
	return nil
}

func (s *Server) listenForHTTP() (*networkPlan, net.Listener, error) {
	const flag, unchosen = "--http", 0
	last, err := s.dir.Port(httpListener)
	if err != nil {
		return nil, nil, err
	}
	address := cmp.Or(s.config.HTTP.Listen, "127.0.0.1")
	host, chosen, err := splitAddress(flag, address, unchosen)
	if err != nil {
		return nil, nil, err
	}
	host, port := cmp.Or(host, "0.0.0.0"), cmp.Or(chosen, last)
	// Whoever lets the bus take any port runs beside others, and leaves the default alone too.
	if !strings.HasSuffix(address, ":0") && !strings.HasSuffix(s.config.Network.Listen, ":0") {
		port = cmp.Or(port, DefaultHTTPPort)
	}
	listener, err := net.Listen("tcp", joinAddress(host, port))
	displaced := err != nil && chosen == unchosen
	if displaced {
		s.config.Logger.Warn().Err(err).Msg("the dashboard's usual port is taken, so it gets another; choose one with --http")
		listener, err = net.Listen("tcp", joinAddress(host, 0))
	}
	if err != nil {
		return nil, nil, listenError(err, flag)
	}
	plan := &networkPlan{host: host, port: listener.Addr().(*net.TCPAddr).Port}
	// Scrapers know the last port, so the next start tries it again.
	if !displaced || last == 0 {
		if err := s.dir.KeepPort(httpListener, plan.port); err != nil {
			s.config.Logger.Warn().Err(err).Msg("cannot record the dashboard's port")
		}
	}
	return plan, listener, nil
}

// planHTTP settles the address that browsers open, and the certificates of a listener beyond loopback.
func (s *Server) planHTTP(plan *networkPlan) (public *url.URL, secure *tls.Config, err error) {
	if given := s.config.HTTP.URL; given != "" {
		public, err = url.Parse(strings.ToLower(strings.TrimSuffix(given, "/")))
		if err != nil || public.Hostname() == "" || public.Scheme != "http" && public.Scheme != "https" || public.String() != public.Scheme+"://"+public.Host {
			return nil, nil, api.Errorf(api.Invalid, "--http-url is not of the form https://HOST or https://HOST:PORT")
		}
	}
	if plan.loopback() {
		return cmp.Or(public, &url.URL{Scheme: "http", Host: joinAddress(plan.host, plan.port)}), nil, nil
	}
	switch advertise := s.config.Network.Advertise; {
	case public != nil:
		plan.advertised = public.Hostname()
	case advertise != "":
		plan.advertised, _, err = splitAddress("--advertise", advertise, 0)
	case plan.wildcard():
		plan.advertised = ownNames()[0]
	default:
		plan.advertised = plan.host
	}
	if err == nil {
		plan.tls, err = s.certificates(plan)
	}
	if err != nil {
		return nil, nil, err
	}
	return cmp.Or(public, &url.URL{Scheme: "https", Host: joinAddress(plan.advertised, plan.port)}), plan.tls.config(), nil
}

// httpLog passes on what net/http says, which any client can make it say.
type httpLog struct{ limited zerolog.Logger }

func (l httpLog) Write(line []byte) (int, error) {
	l.limited.Warn().Str("detail", strings.TrimSpace(string(line))).Msg("the HTTP server reports")
	return len(line), nil
}

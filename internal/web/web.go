// Package web is the control plane's HTTP side: the dashboard, the JSON API
// under it, the stream of decisions, metrics and probes. It changes nothing.
package web

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/gzhttp"
	"github.com/rs/zerolog"

	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/auth"
	"github.com/tideline/tideline/internal/stage"
	"github.com/tideline/tideline/internal/web/timeline"
)

const (
	// maxRequests and maxStreams bound what is in progress. More is refused at once.
	maxRequests = 32
	maxStreams  = 100
	// requestTimeout is the longest that the server works on a request, and
	// writeTimeout how long a client may then leave the answer unread.
	requestTimeout = time.Minute
	writeTimeout   = 30 * time.Second
	// syncTimeout is how long the mirror may take to catch up, and still count as current.
	syncTimeout = 2 * time.Second
)

//go:embed static/*.html static/*.css static/*.js static/*.svg static/vendor/*.js static/vendor/*.css static/vendor/LICENSE
var static embed.FS

// Writer tells how this process's writes to the log fare.
type Writer interface {
	WriteError() error
	FailedWrites() uint64
}

// Options are what a Server needs.
type Options struct {
	// Mirror must have been loaded with decider.NewFollower.
	Mirror    *stage.Mirror
	Authority *auth.Authority
	// Secret signs sessions, so that they outlast a restart.
	Secret auth.Secret
	Writer Writer
	// Charts is the folder for the charts' files.
	Charts string
	// URL is where browsers find the server, with no path.
	URL string
	// Hosts are the names that requests may use, besides IP addresses and localhost.
	Hosts  []string
	Logger zerolog.Logger
}

// Server is an http.Handler.
type Server struct {
	Options
	mux      *http.ServeMux
	timeline *timeline.Recorder
	metrics  *metrics
	links    links

	requests, streams, trials, explanations limit
	// lastSync spares the log a question for each request.
	lastSync struct {
		sync.Mutex
		at  time.Time
		err error
	}
}

// New returns a server that follows the mirror from now on. Call Run.
func New(options Options) *Server {
	s := &Server{
		Options: options, mux: http.NewServeMux(), timeline: timeline.NewRecorder(options.Mirror, options.Charts, options.Logger),
		requests: make(limit, maxRequests), streams: make(limit, maxStreams), trials: make(limit, 1), explanations: make(limit, 2),
	}
	s.metrics = newMetrics(s)
	files, _ := fs.Sub(static, "static") // the folder is there
	pages := gzhttp.GzipHandler(http.FileServerFS(files))
	// The pages hold no data, and must load before their script can sign in.
	s.mux.Handle("GET /{$}", pages)
	s.mux.Handle("GET /static/", http.StripPrefix("/static", pages))
	s.mux.Handle("POST /api/v1/session", s.answer(s.signIn))
	for pattern, handler := range map[string]http.Handler{
		"GET /api/v1/groups":                 s.answer(s.listGroups),
		"GET /api/v1/groups/{group}":         s.answer(s.getGroup),
		"GET /api/v1/groups/{group}/chart":   s.answer(s.getChart),
		"GET /api/v1/groups/{group}/explain": s.answer(s.explain),
		"GET /api/v1/groups/{group}/file":    s.answer(s.getFile),
		"GET /api/v1/groups/{group}/targets": s.answer(s.getTargets),
		"POST /api/v1/groups/{group}/whatif": s.answer(s.whatIf),
		"GET /metrics":                       s.metrics.handler(),
	} {
		s.mux.Handle(pattern, s.guarded(s.requests, handler))
	}
	s.mux.Handle("GET /api/v1/decisions", s.guarded(s.streams, http.HandlerFunc(s.streamDecisions)))
	s.mux.Handle("GET /api/v1/changes", s.guarded(s.streams, http.HandlerFunc(s.streamChanges)))
	return s
}

// Run keeps the charts and the counters until ctx ends.
func (s *Server) Run(ctx context.Context) {
	defer s.metrics.unlisten()
	s.timeline.Run(ctx)
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	setSafeHeaders(w.Header())
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(requestTimeout + writeTimeout)) // every real connection takes one
	switch r.URL.Path {
	case "/healthz":
		fmt.Fprintln(w, "ok")
	case "/readyz":
		s.ready(w)
	default:
		if err := s.checkOrigin(r); err != nil {
			s.fail(w, r, err)
			return
		}
		s.mux.ServeHTTP(w, r)
	}
}

// ready needs no credential, so it says no more than which half is wrong.
func (s *Server) ready(w http.ResponseWriter) {
	switch {
	case s.readError() != nil:
		http.Error(w, "the log cannot be read", http.StatusServiceUnavailable)
	case s.Writer.WriteError() != nil:
		http.Error(w, "the log cannot be written", http.StatusServiceUnavailable)
	default:
		fmt.Fprintln(w, "ok")
	}
}

// readError is why the mirror was behind the log within the last second, or nil.
func (s *Server) readError() error {
	last := &s.lastSync
	last.Lock()
	defer last.Unlock()
	if time.Since(last.at) > time.Second {
		ctx, cancel := context.WithTimeout(context.Background(), syncTimeout)
		defer cancel()
		last.err = s.Mirror.Sync(ctx)
		last.at = time.Now()
	}
	return last.err
}

// A limit has a place for each piece of work that may be in progress.
type limit chan struct{}

// enter waits for a place for up to patience. The caller leaves it.
func (l limit) enter(ctx context.Context, patience time.Duration) bool {
	select {
	case l <- struct{}{}:
		return true
	default:
	}
	select {
	case l <- struct{}{}:
		return true
	case <-time.After(patience):
	case <-ctx.Done():
	}
	return false
}

func (l limit) leave() { <-l }

// The codes that only HTTP has.
const (
	codeUnauthenticated api.Code = "UNAUTHENTICATED"
	codeTooLarge        api.Code = "TOO_LARGE"
	codeBusy            api.Code = "BUSY"
)

var statuses = map[api.Code]int{
	api.Invalid: http.StatusBadRequest, api.NotFound: http.StatusNotFound, api.Denied: http.StatusForbidden,
	api.Refused: http.StatusUnprocessableEntity, api.Conflict: http.StatusConflict, api.Failed: http.StatusInternalServerError,
	codeUnauthenticated: http.StatusUnauthorized, codeTooLarge: http.StatusRequestEntityTooLarge, codeBusy: http.StatusTooManyRequests,
}

// answer serves a function's result as JSON.
func (s *Server) answer(get func(*http.Request) (any, error)) http.Handler {
	return gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		result, err := get(r.WithContext(ctx))
		if errors.Is(err, context.DeadlineExceeded) {
			err = api.Errorf(api.Refused, "this took more than %v; ask for a shorter time", requestTimeout)
		}
		if err != nil {
			s.fail(w, r, err)
			return
		}
		writeJSON(w, http.StatusOK, result)
	}))
}

func (s *Server) fail(w http.ResponseWriter, r *http.Request, err error) {
	code := api.CodeOf(err)
	switch {
	case code == api.Failed && r.Context().Err() == nil:
		s.Logger.Warn().Err(err).Str("route", r.Pattern).Msg("an HTTP request failed")
	case code == codeBusy:
		w.Header().Set("Retry-After", "2")
	case code == codeUnauthenticated:
		w.Header().Add("WWW-Authenticate", `Bearer realm="Tideline"`)
		if r.Header.Get("Sec-Fetch-Mode") != "cors" { // it would open a password box over the dashboard
			w.Header().Add("WWW-Authenticate", `Basic realm="Tideline"`)
		}
	}
	writeJSON(w, statuses[code], &api.Error{Code: code, Message: err.Error()})
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	if json.MarshalWrite(w, value, jsontext.AllowInvalidUTF8(true)) == nil { // else the client has gone
		fmt.Fprintln(w)
	}
}

// readJSON decodes a body of up to most bytes.
func readJSON(r *http.Request, most int64, value any) error {
	err := json.UnmarshalRead(http.MaxBytesReader(nil, r.Body, most), value, json.RejectUnknownMembers(true))
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return api.Errorf(codeTooLarge, "the request is larger than %d bytes", most)
	} else if err != nil {
		return api.Errorf(api.Invalid, "cannot read the request: %.300s", err)
	}
	return nil
}

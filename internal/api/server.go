package api

import (
	"context"
	"fmt"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/tideline/tideline/internal/auth"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/stage"
	"github.com/tideline/tideline/schemas"
)

const (
	// requestTimeout is the longest that the server works on a request.
	requestTimeout = 30 * time.Second
	// syncTimeout is how long a read waits for the log before it answers with what the mirror has.
	syncTimeout = 3 * time.Second
	// maxPerUser bounds one user's requests in progress, so that a flood locks no other user out.
	maxPerUser = 256
	queueGroup = "api"
)

// Server answers requests from a mirror, on the mirror's connection. Any number
// of processes may run one. Set its fields, and call Handle, before Start.
type Server struct {
	Mirror *stage.Mirror
	Logger zerolog.Logger
	// Allow, if set, says whether a user may apply a group file. It is not asked
	// when the file differs from the applied one only in its autoscalingPolicy.
	Allow func(user string, file *schemas.Group) error
	// Admit, if set, refuses a valid file that this server could not run.
	Admit func(file *schemas.Group) error
	// Check, if set, asks the provider about a file during a dry run.
	Check func(ctx context.Context, file *schemas.Group) error
	// WriteError, if set, is why the log cannot be written now, or nil.
	WriteError func() error
	// Vacant, if set, names the roles that a group needs and no process runs.
	Vacant func(*group.State) []string

	handlers map[string]Handler

	mu      sync.Mutex
	busy    map[string]int
	running sync.WaitGroup
}

// Handler answers one verb. The user is the name that the bus has authenticated.
type Handler func(ctx context.Context, user string, request []byte) (any, error)

// Typed makes a Handler of a function. A request with a field that it does not know is invalid.
func Typed[Request, Reply any](handle func(ctx context.Context, user string, request Request) (Reply, error)) Handler {
	return func(ctx context.Context, user string, data []byte) (any, error) {
		var request Request
		if len(data) > 0 {
			if err := json.Unmarshal(data, &request, json.RejectUnknownMembers(true)); err != nil {
				return nil, Errorf(Invalid, "the server cannot read the request (is the client newer?): %.300s", err)
			}
		}
		return handle(ctx, user, request)
	}
}

// Handle adds a verb, which may have several tokens. It is in neither ReadVerbs
// nor WriteVerbs, so only a credential that may send any verb reaches it.
func (s *Server) Handle(verb string, handler Handler) {
	if s.handlers == nil {
		s.handlers = map[string]Handler{}
	}
	s.handlers[verb] = handler
}

// Start returns once requests are being answered, as they are until ctx ends.
// The function that it returns waits for that, and for the requests in progress.
func (s *Server) Start(ctx context.Context) (wait func(), err error) {
	s.handleVerbs()
	s.busy = map[string]int{}
	conn := s.Mirror.Log().Conn()
	subscription, err := conn.QueueSubscribe(Subject("*", ">"), queueGroup, func(request *nats.Msg) { s.receive(ctx, request) })
	if err != nil {
		return nil, fmt.Errorf("listen for requests: %w", err)
	}
	wait = func() {
		<-ctx.Done()
		s.mu.Lock() // after this, admit starts nothing
		_ = subscription.Unsubscribe()
		s.mu.Unlock()
		s.running.Wait()
	}
	if err := conn.Flush(); err != nil {
		_ = subscription.Unsubscribe()
		return nil, fmt.Errorf("listen for requests: %w", err)
	}
	context.AfterFunc(ctx, wait)
	return wait, nil
}

// Run answers requests until ctx ends.
func (s *Server) Run(ctx context.Context) error {
	wait, err := s.Start(ctx)
	if err == nil {
		wait()
	}
	return err
}

func (s *Server) receive(ctx context.Context, request *nats.Msg) {
	user, verb, _ := strings.Cut(strings.TrimPrefix(request.Subject, subjectPrefix), ".")
	// The sender chooses the reply subject, and the server may publish anywhere.
	if !auth.MayAnswer(user, request.Reply) {
		return
	}
	admitted := s.admit(ctx, user, func() {
		result, err := s.call(ctx, user, verb, request.Data)
		s.reply(request, result, err)
	})
	if !admitted {
		s.reply(request, nil, Errorf(Failed, "nothing was done: the server is stopping, or has %d requests of yours in progress", maxPerUser))
	}
}

func (s *Server) admit(ctx context.Context, user string, work func()) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx.Err() != nil || s.busy[user] >= maxPerUser {
		return false
	}
	s.busy[user]++
	s.running.Go(func() {
		work()
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.busy[user]--; s.busy[user] == 0 {
			delete(s.busy, user)
		}
	})
	return true
}

func (s *Server) call(ctx context.Context, user, verb string, request []byte) (result any, err error) {
	defer func() {
		if fault := recover(); fault != nil { // one request must not stop the control plane
			s.Logger.Error().Str("verb", verb).Any("panic", fault).Bytes("stack", debug.Stack()).Msg("a request panicked")
			err = Errorf(Failed, "the server failed on this request; its log says why")
		}
	}()
	handler, known := s.handlers[verb]
	if !known {
		return nil, Errorf(Invalid, "this server does not know the request %.40q", verb)
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return handler(ctx, user, request)
}

func (s *Server) reply(request *nats.Msg, result any, failure error) {
	send := func(result any, failure error) error {
		reply, err := encodeReply(request.Reply, result, failure)
		if err != nil {
			return err
		}
		return s.Mirror.Log().Conn().PublishMsg(reply)
	}
	if err := send(result, failure); err != nil {
		s.Logger.Warn().Err(err).Str("subject", request.Subject).Msg("cannot answer a request")
		_ = send(nil, fmt.Errorf("the server cannot send its answer: %w", err))
	}
}

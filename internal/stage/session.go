package stage

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/schemas"
)

// readBackTimeout is how long a writer waits to see its own event in the mirror.
const readBackTimeout = 30 * time.Second

// Session is one role's tenure as the writer of one group. It starts with a
// claim in the log, and with the mirror caught up to that claim.
type Session struct {
	*Group
	// Logger has the group and the role as fields.
	Logger zerolog.Logger

	runner  *Runner
	role    schemas.Role
	claim   uint64
	written int
	changed <-chan struct{}
}

// Conn is the process's connection to the bus.
func (s *Session) Conn() *nats.Conn { return s.runner.Mirror.log.Conn() }

// Changed gets a token after the fold has changed and the mirror is caught up.
func (s *Session) Changed() <-chan struct{} { return s.changed }

// Sync returns once the fold has all that was stored before the call.
func (s *Session) Sync(ctx context.Context) error { return s.runner.Mirror.Sync(ctx) }

// Append stores an event behind the session's fence, and returns once the fold
// has it. After an error nobody knows whether it was stored, so the role must
// return: the next session's claim settles the matter, since no earlier write
// can land after it. Append is not for concurrent use.
func (s *Session) Append(ctx context.Context, data schemas.Data) error {
	s.written++
	return s.AppendEvent(ctx, schemas.Event{
		ID: fmt.Sprintf("%d.%d", s.claim, s.written), Group: s.Name, Time: time.Now().UTC(), Data: data,
	})
}

// AppendEvent is Append for an event that has its own id and time.
func (s *Session) AppendEvent(ctx context.Context, event schemas.Event) error {
	_, err := s.runner.store(ctx, event, bus.Fence{Subject: schemas.LogSubject(s.Name, schemas.ClaimTopic(s.role)), Sequence: s.claim})
	return err
}

// Checkpointed is the position of the group's last checkpoint, or 0.
func (s *Session) Checkpointed() uint64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.checkpointed
}

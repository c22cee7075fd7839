package collector

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/stage"
	"github.com/tideline/tideline/schemas"
)

const (
	// Agents report on the whole second. A round opens roundLead before it, for clocks
	// that run ahead, and ends when all have reported, or else after roundLength.
	roundLead, roundLength = 100 * time.Millisecond, 850 * time.Millisecond
	// A group's samples queue up to here, and a flood beyond it costs only that group.
	maxQueuedSamples = 2 * schemas.MaxGroupSize
	maxQueuedBytes   = 32 << 20
)

// Role is the collector's shell: it feeds a Ledger from the bus, and logs the windows.
type Role struct {
	// Samples, if set, is the connection that samples come in on, in place of the session's.
	Samples *nats.Conn
}

// Name is the collector's role.
func (Role) Name() schemas.Role { return schemas.RoleCollector }

// Wants is true of every group, since windows are also what moves log time.
func (Role) Wants(*group.State) bool { return true }

type shell struct {
	session *stage.Session
	// Samples are timed from the session's start, so that their path takes no lock on the fold.
	began   time.Time
	beganAt schemas.LogTime

	mu       sync.Mutex
	ledger   *Ledger
	windower Windower
	// complete gets a token when the round is.
	complete chan struct{}
}

// Run collects one group's samples.
func (r Role) Run(ctx context.Context, session *stage.Session) error {
	s := &shell{session: session, began: time.Now(), beganAt: session.Now(), complete: make(chan struct{}, 1)}
	s.ledger = NewLedger(s.beganAt)
	if !s.sync() {
		return nil
	}
	samples, err := cmp.Or(r.Samples, session.Conn()).Subscribe(schemas.SampleSubject(session.Name, "*"), s.receive)
	if err != nil {
		return fmt.Errorf("subscribe to samples: %w", err)
	}
	defer samples.Unsubscribe() //nolint:errcheck // fails only on a closed connection
	if err := samples.SetPendingLimits(maxQueuedSamples, maxQueuedBytes); err != nil {
		return fmt.Errorf("subscribe to samples: %w", err)
	}
	questions, err := session.Conn().Subscribe(schemas.LiveSubject(session.Name), s.answer)
	if err != nil {
		return fmt.Errorf("subscribe to questions: %w", err)
	}
	defer questions.Unsubscribe() //nolint:errcheck // fails only on a closed connection

	deadline := time.NewTimer(untilRound() + roundLength)
	defer deadline.Stop()
	for overflowed := 0; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-session.Changed():
			s.sync()
			continue
		case <-s.complete:
		case <-deadline.C:
		}
		total, _ := samples.Dropped()
		wait := untilRound()
		deadline.Reset(wait + roundLength)
		window := s.turn(max(0, total-overflowed), wait)
		if overflowed = total; window != nil {
			if err := session.Append(ctx, window); err != nil {
				return err
			}
		}
	}
}

func untilRound() time.Duration {
	return time.Second - time.Duration(time.Now().Add(roundLead).Nanosecond())
}

func (s *shell) now() schemas.LogTime { return s.beganAt.Add(time.Since(s.began)) }

func (s *shell) sync() (exists bool) {
	s.session.Read(func(r *group.Replica, _ schemas.LogTime) {
		if exists = r.Exists(); exists {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.ledger.Sync(r.State)
			s.windower.Sync(r.State)
		}
	})
	return exists
}

// turn ends one round and awaits the next, which opens after a wait.
func (s *shell) turn(overflowed int, wait time.Duration) (window *schemas.Window) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.now()
	s.ledger.Drop(overflowed)
	if reading := s.ledger.EndRound(now); reading != nil {
		window = s.windower.Add(now, reading)
	}
	s.ledger.Await(now, now.Add(wait))
	select {
	case <-s.complete: // of the round that has ended
	default:
	}
	return window
}

// receive never answers a sample's reply subject, which the sender chooses.
func (s *shell) receive(message *nats.Msg) {
	source := message.Subject[strings.LastIndexByte(message.Subject, '.')+1:]
	directive := s.observe(source, message.Data)
	if directive == nil {
		return
	}
	data, err := schemas.Event{ID: "directive-" + source + "-" + directive.Revision, Group: s.session.Name, Time: time.Now().UTC(), Data: directive}.Encode()
	if err == nil {
		err = s.session.Conn().PublishMsg(&nats.Msg{
			Subject: schemas.DirectiveSubject(s.session.Name, source), Data: data, Header: nats.Header{"Content-Type": {schemas.ContentType}},
		})
	}
	if err != nil {
		s.session.Logger.Debug().Err(err).Str("source", source).Msg("cannot send a directive; the next sample asks again")
	}
}

func (s *shell) observe(source string, message []byte) *schemas.Directive {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.now()
	if !s.ledger.Admit(source, len(message), now) {
		return nil
	}
	event, _ := schemas.Decode(message)
	sample, ok := event.Data.(*schemas.Sample)
	if !ok {
		s.ledger.Drop(1)
		return nil
	}
	directive := s.ledger.Observe(source, sample, now)
	if s.ledger.Complete() {
		select {
		case s.complete <- struct{}{}:
		default:
		}
	}
	return directive
}

func (s *shell) answer(question *nats.Msg) {
	s.sync() // the asker may have logged a drain that this goroutine has yet to hear of
	s.mu.Lock()
	live := s.ledger.Live(s.now())
	s.mu.Unlock()
	data, err := json.Marshal(live)
	if err == nil {
		err = question.Respond(data)
	}
	if err != nil {
		s.session.Logger.Debug().Err(err).Msg("cannot answer a question about the instances")
	}
}

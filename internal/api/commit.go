package api

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/stage"
	"github.com/tideline/tideline/schemas"
)

// settlePause is the wait before an append of unknown outcome is sent again.
const settlePause = 250 * time.Millisecond

// A draft is a private copy of a group's fold, on which a change is tried.
type draft struct {
	*group.State
	// decider is the encoded follower, or nil for a group that the log has never had.
	decider []byte
	now     schemas.LogTime
	fence   bus.Fence
}

// A plan returns the event that a request needs, or nil if the group is already as asked.
type plan func(*group.State) (*schemas.Spec, error)

// commit logs what plan returns, and plans again if another change got in
// first. It says whether it logged an event, which is then stored and folded.
func (s *Server) commit(ctx context.Context, user, name string, plan plan) (bool, error) {
	for attempt := 1; ; attempt++ {
		d, err := s.draft(ctx, name)
		if err != nil {
			return false, err
		}
		spec, err := plan(d.State)
		if spec == nil || err != nil {
			return false, err
		}
		record := d.record(user, *spec)
		if err := d.Apply(record); err != nil {
			return false, Errorf(Refused, "%s cannot take this change: %v", name, err)
		}
		record.Sequence = 0
		if err := s.store(ctx, record.Event, d.fence); !errors.Is(err, bus.ErrFenced) {
			if err == nil {
				s.Logger.Info().Str("group", name).Str("action", string(spec.Action)).Str("by", user).Msg("an operator changed a group")
			}
			return err == nil, err
		}
		backOff(ctx, attempt)
	}
}

// backOff spreads out writers that have lost a race.
func backOff(ctx context.Context, attempt int) bool {
	return stage.Sleep(ctx, mathrand.N(time.Duration(min(attempt, 20))*5*time.Millisecond))
}

func (s *Server) draft(ctx context.Context, name string) (*draft, error) {
	extent, err := s.Mirror.Log().State(ctx)
	if err == nil {
		err = s.Mirror.WaitFor(ctx, extent.LastSeq)
	}
	if err != nil {
		return nil, fmt.Errorf("nothing was changed, as the log is not available: %w", err)
	}
	d := &draft{State: group.New(name), fence: bus.Fence{Subject: schemas.LogSubject(name, schemas.TopicSpec)}}
	g := s.Mirror.Group(name)
	if g == nil {
		return d, nil
	}
	g.Read(func(r *group.Replica, now schemas.LogTime) {
		d.now = now
		if d.State, err = r.Clone(); err == nil {
			d.decider, err = r.Follower.Marshal()
		}
	})
	if err != nil {
		return nil, fmt.Errorf("copy the state of %s: %w", name, err)
	}
	// Once trimming has emptied the subject, its fence is 0 again.
	if d.SpecSequence >= extent.FirstSeq {
		d.fence.Sequence = d.SpecSequence
	}
	return d, nil
}

// record is the spec as the draft's next record.
func (d *draft) record(user string, spec schemas.Spec) group.Record {
	spec.Revision, spec.By, spec.At = d.Revision+1, user, d.now
	return group.NewRecord(schemas.Event{ID: rand.Text(), Group: d.Name, Time: time.Now().UTC(), Data: &spec}, d.Position+1)
}

// store returns nil once the event is folded, and bus.ErrFenced if it is not in
// the log and never will be. An append that gets no answer is sent again behind
// the same fence, which at most one copy can pass; the mirror shows whether one did.
func (s *Server) store(ctx context.Context, event schemas.Event, fence bus.Fence) error {
	folded := make(chan error, 1)
	defer s.Mirror.Listen(func(_ *stage.Group, record group.Record, setAside error) {
		if record.ID == event.ID && len(folded) == 0 {
			folded <- setAside
		}
	})()
	for doubt := false; ; doubt = true {
		sequence, err := s.Mirror.Append(ctx, event, fence)
		fenced := errors.Is(err, bus.ErrFenced)
		switch {
		case err == nil:
			if err := s.Mirror.WaitFor(ctx, sequence); err != nil {
				return fmt.Errorf("the change is stored, but not yet in force: %w", err)
			}
		case fenced && !doubt:
			return bus.ErrFenced
		case neverStored(err) && !doubt:
			return fmt.Errorf("nothing was changed, as the log cannot be written: %w", err)
		default:
			fenced = s.Mirror.Sync(ctx) == nil && fenced
		}
		switch {
		case len(folded) > 0:
			if setAside := <-folded; setAside != nil {
				return Errorf(Refused, "%s changed meanwhile, and could not take this change: %v", event.Group, setAside)
			}
			return nil
		case fenced:
			return bus.ErrFenced
		case !stage.Sleep(ctx, settlePause):
			return fmt.Errorf("the change may or may not be stored; check with tideline get %s: %w", event.Group, err)
		}
	}
}

func neverStored(err error) bool {
	_, refused := errors.AsType[*jetstream.APIError](err)
	return refused || errors.Is(err, bus.ErrDiskFull) || errors.Is(err, nats.ErrMaxPayload)
}

// Package stage is the runtime that the roles' shells share. A Mirror reads
// the log once for the whole process and keeps every group's fold; a Runner
// gives each role a Session for each group that it should write.
package stage

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

// caughtUp is the backlog, in messages, under which roles are woken. Above it
// they would only act on the past.
const caughtUp = 256

// Mirror keeps the fold of every group in step with the log.
type Mirror struct {
	log      *bus.Log
	follower func() group.Follower
	logger   zerolog.Logger

	mu        sync.RWMutex
	groups    map[string]*Group
	listeners map[*Listener]struct{}

	// replaced gets a token when the log turns out not to be the one that was read.
	replaced chan struct{}

	position atomic.Uint64
	waitMu   sync.Mutex
	waiters  map[chan struct{}]uint64
}

// Listener hears of each record after it has been folded, with the reason if
// it was set aside. It runs on the goroutine that reads the log, and must not block.
type Listener func(g *Group, record group.Record, setAside error)

// Log is the log that the mirror reads.
func (m *Mirror) Log() *bus.Log { return m.log }

// Group returns a group that the log has, or has had, or nil. Its fold says whether it exists.
func (m *Mirror) Group(name string) *Group {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.groups[name]
}

// Groups returns all that Group can, in order of name.
func (m *Mirror) Groups() []*Group {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.SortedFunc(maps.Values(m.groups), func(a, b *Group) int { return strings.Compare(a.Name, b.Name) })
}

// Listen calls the listener until the returned function is called.
func (m *Mirror) Listen(listener Listener) (stop func()) {
	change := func(edit func(map[*Listener]struct{})) {
		m.mu.Lock()
		defer m.mu.Unlock()
		// The reader goes through the old map without the lock.
		m.listeners = maps.Clone(m.listeners)
		edit(m.listeners)
	}
	change(func(all map[*Listener]struct{}) { all[&listener] = struct{}{} })
	return func() { change(func(all map[*Listener]struct{}) { delete(all, &listener) }) }
}

// Position is the last sequence folded.
func (m *Mirror) Position() uint64 { return m.position.Load() }

// WaitFor returns once the mirror has folded a sequence.
func (m *Mirror) WaitFor(ctx context.Context, sequence uint64) error {
	reached := make(chan struct{})
	m.waitMu.Lock()
	if m.Position() >= sequence {
		m.waitMu.Unlock()
		return nil
	}
	m.waiters[reached] = sequence
	m.waitMu.Unlock()
	select {
	case <-reached:
		return nil
	case <-ctx.Done():
		m.waitMu.Lock()
		defer m.waitMu.Unlock()
		delete(m.waiters, reached)
		return fmt.Errorf("wait for the log to be read up to %d: %w", sequence, ctx.Err())
	}
}

// Sync returns once the mirror has folded all that was stored before the call.
func (m *Mirror) Sync(ctx context.Context) error {
	state, err := m.log.State(ctx)
	if err != nil {
		return err
	}
	return m.WaitFor(ctx, state.LastSeq)
}

// ErrReplaced says that the log is shorter than what this process has read of it.
var ErrReplaced = errors.New("the log was replaced, as by a restore, while this process ran; start it again")

// Append is that of the log. It stops the mirror rather than let a writer act on the fold of another log.
func (m *Mirror) Append(ctx context.Context, event schemas.Event, fence bus.Fence) (uint64, error) {
	read := m.Position()
	sequence, err := m.log.Append(ctx, event, fence)
	if err == nil && sequence <= read {
		signal(m.replaced)
		return 0, ErrReplaced
	}
	return sequence, err
}

// Run follows the log until ctx ends. It fails only if the mirror cannot be
// kept right, and then the process must start again.
func (m *Mirror) Run(ctx context.Context) error {
	following, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		select {
		case <-m.replaced:
			stop(ErrReplaced)
		case <-following.Done():
		}
	}()
	err := m.follow(following)
	if errors.Is(context.Cause(following), ErrReplaced) {
		return ErrReplaced
	}
	return err
}

func (m *Mirror) follow(ctx context.Context) error {
	changed := map[*Group]struct{}{}
	for {
		var fatal error
		err := m.log.Follow(ctx, bus.Query{After: m.Position()}, func(message bus.Message) error {
			if err := m.checkContinuity(ctx, message.Sequence); err != nil {
				if !bus.Transient(err) {
					fatal = err
				}
				return err
			}
			if g := m.fold(message.Record()); g != nil {
				changed[g] = struct{}{}
			}
			m.advance(message.Sequence)
			if message.Pending < caughtUp {
				for g := range changed {
					g.notify()
				}
				clear(changed)
			}
			return nil
		})
		if ctx.Err() != nil {
			return nil //nolint:nilerr // asked to stop
		} else if fatal != nil {
			return fatal
		}
		m.logger.Warn().Err(err).Msg("cannot read the log; trying again")
		Sleep(ctx, time.Second)
	}
}

// checkContinuity fails if messages that this process never read have been trimmed.
func (m *Mirror) checkContinuity(ctx context.Context, sequence uint64) error {
	expected := m.Position() + 1
	if sequence <= expected {
		return nil
	}
	state, err := m.log.State(ctx)
	if err == nil && state.FirstSeq > expected {
		err = fmt.Errorf("the log was trimmed to %d while this process had read only to %d; start it again", state.FirstSeq, expected-1)
	}
	return err
}

// fold returns the group if the record was new to it.
func (m *Mirror) fold(record group.Record) *Group {
	m.mu.RLock()
	g, listeners := m.groups[record.Group], m.listeners
	m.mu.RUnlock()
	if g == nil {
		if record.Topic != schemas.TopicSpec || !schemas.ValidName(record.Group) {
			if record.Err != nil {
				m.logger.Warn().Err(record.Err).Uint64("sequence", record.Sequence).Msg("set aside a bad event of no known group")
			}
			return nil
		}
		g = m.add(&group.Replica{State: group.New(record.Group), Follower: m.follower()})
	}
	fresh, err := g.apply(record)
	if !fresh {
		return nil
	}
	if err != nil {
		m.logger.Warn().Err(err).Str("group", g.Name).Uint64("sequence", record.Sequence).Msg("set aside a bad event")
	}
	for listener := range listeners {
		(*listener)(g, record, err)
	}
	return g
}

func (m *Mirror) add(replica *group.Replica) *Group {
	g := &Group{
		Name: replica.Name, replica: replica, checkpointed: replica.Position, checkpointedAt: time.Now(),
		anchor: replica.Now, anchored: time.Now(),
		claims: map[schemas.Role]uint64{}, watchers: map[chan struct{}]struct{}{},
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.groups[g.Name] = g
	return g
}

func (m *Mirror) advance(sequence uint64) {
	m.waitMu.Lock()
	defer m.waitMu.Unlock()
	m.position.Store(max(sequence, m.Position()))
	for reached, awaited := range m.waiters {
		if awaited <= sequence {
			close(reached)
			delete(m.waiters, reached)
		}
	}
}

// Sleep waits for d, and says whether ctx is still alive.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

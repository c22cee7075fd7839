package stage

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

const (
	firstRetry = 250 * time.Millisecond
	maxRetry   = 4 * time.Second
)

// Role is the shell of one stage.
type Role interface {
	Name() schemas.Role
	// Wants says, from its spec alone, whether a group that exists has work for the role.
	Wants(*group.State) bool
	// Run does that work until ctx ends or a write fails. It is called again
	// after a failure, so it keeps nothing that the fold cannot restore.
	Run(ctx context.Context, session *Session) error
}

// Assigner says which groups this process should write, when several run the
// same role. It only picks the writer: the fence gives the safety.
type Assigner interface {
	// Owns must turn false by itself when the process's lease may have lapsed.
	Owns(role schemas.Role, group string) bool
	// Changed gets a token when an answer of Owns may have changed.
	Changed() <-chan struct{}
}

// Runner keeps a session of each role going for each group that is this process's.
type Runner struct {
	Mirror *Mirror
	Roles  []Role
	// Writer names this process in its claims.
	Writer string
	// Assigner is nil for a process that is alone.
	Assigner Assigner
	Logger   zerolog.Logger

	writeErr atomic.Pointer[error]
	failed   atomic.Uint64
	mu       sync.Mutex
	dirty    map[*Group]struct{}
	sessions map[tenureKey]func(claim uint64)
}

type tenureKey struct {
	group *Group
	role  schemas.Role
}

// A tenure is a goroutine that runs one session after another.
type tenure struct {
	born uint64
	stop context.CancelFunc
	done chan struct{}
}

var errSuperseded = errors.New("another writer has claimed the group")

// WriteError is why the last write to the log failed, or nil if it was stored.
func (r *Runner) WriteError() error {
	if err := r.writeErr.Load(); err != nil {
		return *err
	}
	return nil
}

// FailedWrites counts the writes to the log that have failed, other than at a fence.
func (r *Runner) FailedWrites() uint64 { return r.failed.Load() }

// Run returns after ctx has ended and every session with it.
func (r *Runner) Run(ctx context.Context) {
	r.dirty, r.sessions = map[*Group]struct{}{}, map[tenureKey]func(uint64){}
	wake := make(chan struct{}, 1)
	defer r.Mirror.Listen(func(g *Group, record group.Record, _ error) { r.hear(g, record, wake) })()
	var reassigned <-chan struct{}
	if r.Assigner != nil {
		reassigned = r.Assigner.Changed()
	}
	var running sync.WaitGroup
	defer running.Wait()
	tenures := map[tenureKey]*tenure{}
	for groups := r.Mirror.Groups(); ; {
		for _, g := range groups {
			for _, role := range r.Roles {
				r.reconcile(ctx, tenures, g, role, &running)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-reassigned:
			groups = r.Mirror.Groups()
		case <-wake:
			groups = r.takeDirty()
		}
	}
}

func (r *Runner) hear(g *Group, record group.Record, wake chan<- struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch data := record.Data.(type) {
	case *schemas.Claim:
		r.writeErr.Store(nil) // the writer that failed may be another process by now
		if claimed := r.sessions[tenureKey{g, data.Role}]; claimed != nil {
			claimed(record.Sequence)
		}
		return
	case *schemas.Spec:
	case *schemas.Instances:
		if !data.Gone {
			return
		}
	default:
		return
	}
	r.dirty[g] = struct{}{}
	signal(wake)
}

func (r *Runner) takeDirty() (groups []*Group) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for g := range r.dirty {
		groups = append(groups, g)
	}
	clear(r.dirty)
	return groups
}

func (r *Runner) owns(role Role, g *Group) bool {
	return r.Assigner == nil || r.Assigner.Owns(role.Name(), g.Name)
}

func (r *Runner) reconcile(ctx context.Context, tenures map[tenureKey]*tenure, g *Group, role Role, running *sync.WaitGroup) {
	var born uint64 // 0 when the role should not run
	if r.owns(role, g) {
		g.Read(func(replica *group.Replica, _ schemas.LogTime) {
			if replica.Exists() && role.Wants(replica.State) {
				born = replica.Born
			}
		})
	}
	key := tenureKey{g, role.Name()}
	previous := tenures[key]
	if previous != nil && previous.born == born {
		return
	} else if previous != nil {
		previous.stop()
		previous.born = 0
	}
	if born == 0 {
		return
	}
	ctx, stop := context.WithCancel(ctx)
	next := &tenure{born: born, stop: stop, done: make(chan struct{})}
	tenures[key] = next
	running.Go(func() {
		defer close(next.done)
		if previous != nil {
			<-previous.done
		}
		r.serve(ctx, g, role)
	})
}

func (r *Runner) serve(ctx context.Context, g *Group, role Role) {
	logger := r.Logger.With().Str("group", g.Name).Str("role", string(role.Name())).Logger()
	var reported string
	for wait := firstRetry; ctx.Err() == nil; wait = min(2*wait, maxRetry) {
		if r.owns(role, g) {
			began := time.Now()
			err := r.session(ctx, g, role, logger)
			if time.Since(began) > 5*maxRetry {
				wait, reported = firstRetry, ""
			}
			if err != nil && ctx.Err() == nil && err.Error() != reported {
				reported = err.Error()
				logger.Warn().Err(err).Msg("the role stopped writing; it will claim the group again if it is still its own")
			}
		}
		Sleep(ctx, wait/2+mathrand.N(wait/2))
	}
}

func (r *Runner) session(ctx context.Context, g *Group, role Role, logger zerolog.Logger) (err error) {
	defer func() {
		if fault := recover(); fault != nil { // one group's fault must not stop the others
			err = fmt.Errorf("panic: %v\n%s", fault, debug.Stack())
		}
	}()
	changed, unwatch := g.Watch()
	defer unwatch()
	claim, err := r.store(ctx, schemas.Event{
		ID: rand.Text(), Group: g.Name, Time: time.Now().UTC(), Data: &schemas.Claim{Role: role.Name(), Writer: r.Writer},
	}, bus.Fence{})
	if err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	defer r.onClaim(tenureKey{g, role.Name()}, func(latest uint64) {
		if latest > claim {
			end(errSuperseded)
		}
	})()
	if ctx.Err() == nil {
		err = role.Run(ctx, &Session{Group: g, Logger: logger, runner: r, role: role.Name(), claim: claim, changed: changed})
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// onClaim calls claimed with the role's latest claim, and with each later one until the returned function is called.
func (r *Runner) onClaim(key tenureKey, claimed func(sequence uint64)) func() {
	r.mu.Lock()
	r.sessions[key] = claimed
	r.mu.Unlock()
	key.group.mu.RLock()
	claimed(key.group.claims[key.role])
	key.group.mu.RUnlock()
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.sessions, key)
	}
}

// store appends an event and waits until the mirror has it.
func (r *Runner) store(ctx context.Context, event schemas.Event, fence bus.Fence) (uint64, error) {
	sequence, err := r.Mirror.Append(ctx, event, fence)
	if err != nil {
		if ctx.Err() == nil && !errors.Is(err, bus.ErrFenced) {
			r.writeErr.Store(&err)
			r.failed.Add(1)
		}
		return 0, err
	}
	r.writeErr.Store(nil)
	ctx, cancel := context.WithTimeout(ctx, readBackTimeout)
	defer cancel()
	return sequence, r.Mirror.WaitFor(ctx, sequence)
}

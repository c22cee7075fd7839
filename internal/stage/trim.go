package stage

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

// Needed is the oldest position that a recovery would read on from.
func (m *Mirror) Needed() uint64 {
	needed := m.Position()
	for _, g := range m.Groups() {
		g.mu.RLock()
		if g.replica.Exists() {
			needed = min(needed, max(g.checkpointed, g.replica.Born-1))
		}
		g.mu.RUnlock()
	}
	return needed
}

// KeepTrimmed calls Trim once a minute, until ctx ends. Any number of processes may run it.
func (m *Mirror) KeepTrimmed(ctx context.Context, retention bus.Retention) {
	for Sleep(ctx, time.Minute) {
		if err := m.Trim(ctx, retention, time.Now()); err != nil && ctx.Err() == nil {
			m.logger.Warn().Err(err).Msg("cannot trim the log")
		}
	}
}

// Trim drops the log behind the checkpoints, as retention allows. It first
// checkpoints the groups whose decider has not, or the log would grow for as long as that is away.
func (m *Mirror) Trim(ctx context.Context, retention bus.Retention, now time.Time) (err error) {
	for _, g := range m.Groups() {
		g.mu.RLock()
		overdue := g.replica.Exists() && now.Sub(g.checkpointedAt) > 2*CheckpointPeriod
		g.mu.RUnlock()
		if overdue {
			err = errors.Join(err, m.checkpoint(ctx, g))
		}
	}
	return errors.Join(err, m.log.Trim(ctx, retention, m.Needed(), now))
}

// checkpoint needs no claim, since every mirror holds the same state at a
// position. Its fence keeps it from landing behind a later checkpoint.
func (m *Mirror) checkpoint(ctx context.Context, g *Group) error {
	ctx, cancel := context.WithTimeout(ctx, readBackTimeout)
	defer cancel()
	subject := schemas.LogSubject(g.Name, schemas.TopicCheckpoint)
	last, _, err := m.log.Last(ctx, subject)
	if err == nil {
		err = m.WaitFor(ctx, last.Sequence)
	}
	if err != nil {
		return err
	}
	var data *schemas.Checkpoint
	if g.Read(func(r *group.Replica, _ schemas.LogTime) { data, err = r.Checkpoint() }); err != nil {
		return err
	}
	event := schemas.Event{ID: rand.Text(), Group: g.Name, Time: time.Now().UTC(), Data: data}
	sequence, err := m.Append(ctx, event, bus.Fence{Subject: subject, Sequence: last.Sequence})
	if errors.Is(err, bus.ErrFenced) {
		return nil
	} else if err != nil {
		return err
	}
	return m.WaitFor(ctx, sequence)
}

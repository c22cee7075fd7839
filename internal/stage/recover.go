package stage

import (
	"context"
	"errors"
	"time"

	"github.com/rs/zerolog"

	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

// CheckpointPeriod is how often each group is checkpointed.
const CheckpointPeriod = 15 * time.Minute

// Load builds a mirror from each group's last checkpoint and the log after it.
// The follower function makes the core that is checkpointed beside each fold.
// Call Run to keep the mirror current.
func Load(ctx context.Context, log *bus.Log, follower func() group.Follower, logger zerolog.Logger) (*Mirror, error) {
	m := &Mirror{
		log: log, follower: follower, logger: logger, replaced: make(chan struct{}, 1),
		groups: map[string]*Group{}, listeners: map[*Listener]struct{}{}, waiters: map[chan struct{}]uint64{},
	}
	state, err := log.State(ctx)
	if err != nil {
		return nil, err
	}
	// The shared tail starts at the oldest of the recent checkpoints. A group
	// with none, such as one long deleted, is read by itself up to there.
	tail := state.LastSeq
	query := bus.Query{Subjects: []string{schemas.LogSubject("*", schemas.TopicCheckpoint)}, LastPerSubject: true}
	err = log.Read(ctx, query, func(message bus.Message) error {
		g, err := m.restore(ctx, message)
		if g != nil && state.LastTime.Sub(message.Stored) < 2*CheckpointPeriod {
			tail = min(tail, g.checkpointed)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	tail = max(tail, max(state.FirstSeq, 1)-1)
	if err := m.readStragglers(ctx, tail); err != nil {
		return nil, err
	}
	m.advance(tail)
	err = log.Read(ctx, bus.Query{After: tail}, func(message bus.Message) error {
		name, _, _ := schemas.ParseLogSubject(message.Subject)
		if g := m.groups[name]; g == nil || message.Sequence > g.replica.Position {
			m.fold(message.Record())
		}
		m.advance(message.Sequence)
		return nil
	})
	for _, g := range m.groups {
		g.resumeClock()
	}
	return m, err
}

// restore adds the group of a checkpoint. If that one is bad it falls back on
// the last good one, and with none the group is read from its start.
func (m *Mirror) restore(ctx context.Context, last bus.Message) (*Group, error) {
	replica, err := m.replicaOf(last)
	if _, newer := errors.AsType[*group.FormatError](err); newer {
		return nil, err
	} else if err != nil {
		m.logger.Warn().Err(err).Uint64("sequence", last.Sequence).Msg("set aside a bad checkpoint")
		err = m.log.Read(ctx, bus.Query{Subjects: []string{last.Subject}}, func(message bus.Message) error {
			if earlier, err := m.replicaOf(message); err == nil {
				replica = earlier
			}
			return nil
		})
	}
	if replica == nil || err != nil {
		return nil, err
	}
	g := m.add(replica)
	g.checkpointedAt = last.Stored
	return g, nil
}

func (m *Mirror) replicaOf(message bus.Message) (*group.Replica, error) {
	record := message.Record()
	checkpoint, ok := record.Data.(*schemas.Checkpoint)
	if !ok {
		return nil, record.Err
	}
	replica, err := group.RestoreReplica(checkpoint, m.follower())
	if err == nil && (replica.Name != record.Group || replica.Position >= record.Sequence) {
		return nil, errors.New("the checkpoint is of another group, or of a later position than its own")
	}
	return replica, err
}

func (m *Mirror) readStragglers(ctx context.Context, tail uint64) error {
	names, err := m.log.Groups(ctx, schemas.TopicSpec)
	if err != nil {
		return err
	}
	after := map[string]uint64{}
	for _, name := range names {
		after[name] = 0
	}
	for name, g := range m.groups {
		after[name] = g.checkpointed
	}
	for name, position := range after {
		if position >= tail || !schemas.ValidName(name) {
			continue
		}
		err := m.log.Read(ctx, bus.Query{Subjects: []string{schemas.LogSubject(name, ">")}, After: position}, func(message bus.Message) error {
			if message.Sequence > tail {
				return bus.ErrStop
			}
			m.fold(message.Record())
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

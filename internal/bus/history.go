package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tideline/tideline/schemas"
)

// ErrNoHistory is returned by History when the log has nothing of a group to start from.
var ErrNoHistory = errors.New("the log has no history of the group")

// TooEarlyError is returned by History for a span that ends before all that the log has of a group.
type TooEarlyError struct {
	Group string
	Start time.Time
}

func (e *TooEarlyError) Error() string {
	return fmt.Sprintf("the log of %s starts at %s", e.Group, e.Start.Format(time.RFC3339))
}

// checkpointSearch is far enough back to hold a checkpoint of any group that was running.
const checkpointSearch = 40 * time.Minute

// History calls each with all that a fold of one group needs in order to be
// right from since to until; a zero time is no bound. The first message is the
// last checkpoint before since, or the oldest start that the log still has: a
// checkpoint or the group's creation. The rest follow that start's position in order.
func (l *Log) History(ctx context.Context, name string, since, until time.Time, each func(Message) error) error {
	start, after, err := l.historyStart(ctx, name, since)
	if err != nil {
		return err
	}
	if !until.IsZero() && start.Stored.After(until) {
		return &TooEarlyError{Group: name, Start: start.Stored.In(until.Location())}
	}
	if err := each(start); errors.Is(err, ErrStop) {
		return nil
	} else if err != nil {
		return err
	}
	return l.Read(ctx, Query{Subjects: []string{schemas.LogSubject(name, ">")}, After: after}, func(m Message) error {
		switch {
		case !until.IsZero() && m.Stored.After(until):
			return ErrStop
		case m.Sequence == start.Sequence:
			return nil
		}
		return each(m)
	})
}

func (l *Log) historyStart(ctx context.Context, name string, since time.Time) (start Message, after uint64, err error) {
	state, err := l.State(ctx)
	if err != nil {
		return start, 0, err
	}
	checkpoints := schemas.LogSubject(name, schemas.TopicCheckpoint)
	take := func(m Message) bool {
		switch data := m.Record().Data.(type) {
		case *schemas.Checkpoint:
			if data.Position+1 >= state.FirstSeq {
				start, after = m, data.Position
			}
		case *schemas.Spec:
			if data.Action == schemas.ActionApply && (data.Revision == 1 || state.FirstSeq <= 1) {
				start, after = m, m.Sequence
			}
		}
		return start.Sequence == m.Sequence
	}
	// The search widens, since the control plane may have been down before since.
	for span := checkpointSearch; since.After(state.FirstTime); span *= 16 {
		from := since.Add(-span)
		err := l.Read(ctx, Query{Subjects: []string{checkpoints}, Since: from}, func(m Message) error {
			if m.Stored.After(since) {
				return ErrStop
			}
			take(m)
			return nil
		})
		if err != nil || start.Sequence > 0 {
			return start, after, err
		}
		if from.Before(state.FirstTime) || span > 365*24*time.Hour {
			break
		}
	}
	err = l.Read(ctx, Query{Subjects: []string{checkpoints, schemas.LogSubject(name, schemas.TopicSpec)}}, func(m Message) error {
		if take(m) {
			return ErrStop
		}
		return nil
	})
	if err == nil && start.Sequence == 0 {
		err = fmt.Errorf("%w %q", ErrNoHistory, name)
	}
	return start, after, err
}

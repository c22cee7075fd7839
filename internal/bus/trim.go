package bus

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Retention is how much of the log is kept: Age, or less to stay under Bytes.
type Retention struct {
	Age time.Duration
	// Bytes is measured before compression, so the disk holds less.
	Bytes uint64
}

// DefaultRetention covers the forecast's three weeks and a month's review.
var DefaultRetention = Retention{Age: 35 * 24 * time.Hour, Bytes: 16 << 30}

// Trim drops the start of the log as retention allows, but nothing after
// needed, the oldest position that recovery would read on from.
//
// It drops whole blocks from the front, which is cheap, and may so empty a
// subject. That is safe: a role whose claim has gone is fenced and claims
// again, and a spec event counts only with the next revision.
func (l *Log) Trim(ctx context.Context, retention Retention, needed uint64, now time.Time) error {
	state, err := l.State(ctx)
	if err != nil || state.Msgs == 0 {
		return err
	}
	keep := state.FirstSeq
	if cutoff := now.Add(-retention.Age); state.FirstTime.Before(cutoff) {
		keep = state.LastSeq
		err := l.Read(ctx, Query{Since: cutoff}, func(m Message) error {
			keep = m.Sequence
			return ErrStop
		})
		if err != nil {
			return err
		}
	}
	// A tenth of the cap is room for what arrives before the next trim, checkpoints included.
	if room := retention.Bytes / 10 * 9; state.Bytes > room {
		excess := float64(state.Bytes-room) / float64(state.Bytes)
		keep = max(keep, state.FirstSeq+uint64(excess*float64(state.Msgs))+1)
	}
	if keep = min(keep, needed+1, state.LastSeq); keep <= state.FirstSeq {
		return nil
	}
	if err := l.stream.Purge(ctx, jetstream.WithPurgeSequence(keep)); err != nil {
		return fmt.Errorf("trim the log: %w", err)
	}
	return nil
}

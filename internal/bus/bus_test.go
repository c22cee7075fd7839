package bus_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/internal/bus/bustest"
	"github.com/tideline/tideline/schemas"
)

func newLog(t *testing.T) *bus.Log {
	t.Parallel()
	log, err := bus.Create(t.Context(), bustest.Connect(t, bustest.Server(t)), bus.Options{})
	require.NoError(t, err)
	return log
}

func event(group string, data schemas.Data) schemas.Event {
	return schemas.Event{ID: "1", Group: group, Time: time.Now(), Data: data}
}

func add(t *testing.T, log *bus.Log, group string, data schemas.Data) uint64 {
	sequence, err := log.Append(t.Context(), event(group, data), bus.Fence{})
	require.NoError(t, err)
	return sequence
}

func TestALostFenceFailsOnlyItsOwnWriteInABatch(t *testing.T) {
	log := newLog(t)
	const groups = 300
	sequences, errs := make([]uint64, groups), make([]error, groups)
	var writers sync.WaitGroup
	for i := range groups {
		writers.Go(func() {
			name := fmt.Sprint("g", i)
			claim := &schemas.Claim{Role: schemas.RoleCollector}
			fence := bus.Fence{Subject: schemas.LogSubject(name, claim.Topic()), Sequence: add(t, log, name, claim)}
			if i%50 == 0 {
				add(t, log, name, claim)
			}
			sequences[i], errs[i] = log.Append(t.Context(), event(name, &schemas.Window{Members: i}), fence)
		})
	}
	writers.Wait()
	stored := map[int]uint64{}
	require.NoError(t, log.Read(t.Context(), bus.Query{Subjects: []string{schemas.LogSubject("*", schemas.TopicWindow)}}, func(m bus.Message) error {
		stored[m.Record().Data.(*schemas.Window).Members] = m.Sequence
		return nil
	}))
	for i := range groups {
		if i%50 == 0 {
			assert.ErrorIs(t, errs[i], bus.ErrFenced)
			assert.NotContains(t, stored, i)
		} else {
			assert.NoError(t, errs[i])
			assert.Equal(t, stored[i], sequences[i], "each writer is told its own sequence")
		}
	}
}

func TestOfWritersWithOneFenceOneWins(t *testing.T) {
	log := newLog(t)
	var writers sync.WaitGroup
	for range 40 {
		writers.Go(func() {
			_, err := log.Append(t.Context(), event("web", &schemas.Spec{}), bus.Fence{Subject: schemas.LogSubject("web", schemas.TopicSpec)})
			if err != nil {
				assert.ErrorIs(t, err, bus.ErrFenced)
			}
		})
	}
	writers.Wait()
	state, err := log.State(t.Context())
	require.NoError(t, err)
	assert.EqualValues(t, 1, state.Msgs)
}

func TestTrimmingStopsAtWhatRecoveryNeeds(t *testing.T) {
	log := newLog(t)
	for range 100 {
		add(t, log, "web", &schemas.Window{})
	}
	trim := func(retention bus.Retention, needed uint64, now time.Time) jetstream.StreamState {
		require.NoError(t, log.Trim(t.Context(), retention, needed, now))
		state, err := log.State(t.Context())
		require.NoError(t, err)
		return state
	}
	whole := trim(bus.DefaultRetention, 100, time.Now())
	assert.EqualValues(t, 1, whole.FirstSeq, "young events stay")
	assert.EqualValues(t, 11, trim(bus.DefaultRetention, 10, time.Now().AddDate(0, 0, 36)).FirstSeq)
	small := bus.Retention{Age: time.Hour, Bytes: whole.Bytes / 2}
	assert.EqualValues(t, 21, trim(small, 20, time.Now()).FirstSeq, "not even the cap trims what is needed")
	assert.InDelta(t, float64(small.Bytes)*0.9, trim(small, 100, time.Now()).Bytes, float64(whole.Bytes)/50)
}

func TestHistoryStartsWhereAFoldCan(t *testing.T) {
	log := newLog(t)
	history := func(since time.Time) (sequences []uint64) {
		require.NoError(t, log.History(t.Context(), "web", since, time.Time{}, func(m bus.Message) error {
			sequences = append(sequences, m.Sequence)
			return nil
		}))
		return sequences
	}
	add(t, log, "web", &schemas.Spec{Action: schemas.ActionApply, Revision: 1})
	add(t, log, "other", &schemas.Window{})
	add(t, log, "web", &schemas.Window{})
	add(t, log, "web", &schemas.Window{})
	add(t, log, "web", &schemas.Checkpoint{Position: 3})
	add(t, log, "web", &schemas.Window{})
	assert.Equal(t, []uint64{1, 3, 4, 5, 6}, history(time.Time{}))
	assert.Equal(t, []uint64{5, 4, 6}, history(time.Now().Add(300*time.Hour)), "an event between a checkpoint's position and itself follows it")
	require.NoError(t, log.Trim(t.Context(), bus.Retention{}, 3, time.Now()))
	assert.Equal(t, []uint64{5, 4, 6}, history(time.Time{}))
	assert.ErrorIs(t, log.History(t.Context(), "none", time.Time{}, time.Time{}, nil), bus.ErrNoHistory)
}

func TestANewerFormatIsRefused(t *testing.T) {
	log := newLog(t)
	js, err := jetstream.New(log.Conn())
	require.NoError(t, err)
	stream, err := js.Stream(t.Context(), schemas.Stream)
	require.NoError(t, err)
	config := stream.CachedInfo().Config
	config.Metadata["tideline.format"] = fmt.Sprint(schemas.FormatVersion + 1)
	_, err = js.UpdateStream(t.Context(), config)
	require.NoError(t, err)
	_, err = bus.Create(t.Context(), log.Conn(), bus.Options{})
	assert.ErrorContains(t, err, "run the newer Tideline")
}

package stage_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/decider"
	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/internal/bus/bustest"
	"github.com/tideline/tideline/internal/stage"
	"github.com/tideline/tideline/internal/stage/stagetest"
	"github.com/tideline/tideline/schemas"
)

func TestProcessesShareTheGroupsAndHandThemOver(t *testing.T) {
	t.Parallel()
	const groups = 64
	server := bustest.Server(t)
	// join returns what ends the process in good order, and what cuts it off.
	join := func(ttl time.Duration) (leases *stage.Leases, leave, cut func()) {
		conn := bustest.Connect(t, server)
		presence, err := bus.OpenPresence(t.Context(), conn, ttl, 1)
		require.NoError(t, err)
		leases, err = stage.NewLeases(presence, []stage.Role{decider.Role{}}, zerolog.Nop())
		require.NoError(t, err)
		ctx, leave := context.WithCancel(t.Context())
		go leases.Run(ctx, func() {})
		return leases, leave, conn.Close
	}
	share := func(all ...*stage.Leases) func() bool {
		return func() bool {
			holders := map[*stage.Leases]bool{}
			for i := range groups {
				owners := 0
				for _, leases := range all {
					if leases.Owns(schemas.RoleDecider, fmt.Sprint("g", i)) {
						owners, holders[leases] = owners+1, true
					}
				}
				if owners != 1 {
					return false
				}
			}
			return len(holders) == len(all)
		}
	}
	// No key expires within this test, so only a goodbye can move groups.
	a, _, cutA := join(time.Hour)
	b, leaveB, _ := join(time.Hour)
	require.Eventually(t, share(a, b), time.Minute, 10*time.Millisecond)
	leaveB()
	require.Eventually(t, share(a), time.Minute, 10*time.Millisecond)
	cutA()
	require.Eventually(t, func() bool { return a.Err() != nil }, time.Minute, 10*time.Millisecond)
	assert.False(t, a.Owns(schemas.RoleDecider, "g1"))
}

func TestTheLogStaysBoundedWithNoDecider(t *testing.T) {
	conn := connect(t)
	p := stagetest.Start(t, conn, decider.NewFollower)
	p.Apply(file("web", 3))
	for at := range 200 {
		p.Append("web", &schemas.Window{At: schemas.LogTime(at)})
	}
	kept := func(now time.Time) uint64 {
		require.NoError(t, p.Trim(t.Context(), bus.Retention{Age: 24 * time.Hour, Bytes: 4 << 10}, now))
		state, err := p.Log().State(t.Context())
		require.NoError(t, err)
		return state.Msgs
	}
	assert.EqualValues(t, 201, kept(time.Now()), "recovery needs all of it")
	assert.Less(t, kept(time.Now().Add(time.Hour)), uint64(30))
	assert.Equal(t, snapshot(t, p, "web"), snapshot(t, stagetest.Start(t, conn, decider.NewFollower), "web"))
}

func TestAMirrorOfALogThatWasReplacedStops(t *testing.T) {
	conn := connect(t)
	old := stagetest.Start(t, conn, stagetest.NoFollower)
	old.Apply(file("web", 1))
	old.Apply(file("web", 2))
	old.Stop()
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	require.NoError(t, js.DeleteStream(t.Context(), schemas.Stream))
	_, err = bus.Create(t.Context(), conn, bus.Options{})
	require.NoError(t, err)
	_, err = old.Mirror.Append(t.Context(), schemas.Event{ID: "1", Group: "web", Data: &schemas.Claim{Role: schemas.RoleDecider}}, bus.Fence{})
	assert.ErrorIs(t, err, stage.ErrReplaced)
	assert.ErrorIs(t, old.Run(t.Context()), stage.ErrReplaced)
}

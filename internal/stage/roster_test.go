package stage

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tideline/tideline/schemas"
)

func second(n int) time.Time { return time.Unix(int64(1000+n), 0) }

// seeing has renewed each second from one to another, and found the keys each time.
func (r *roster) seeing(from, to int, keys ...string) *roster {
	for n := from; n <= to; n++ {
		r.observe(keys, second(n), second(n))
	}
	return r
}

func TestOnlyTheGroupsOfAProcessThatGoesChangeHands(t *testing.T) {
	all := new(roster).seeing(0, 0, "a.decider", "b.collector.decider", "c.decider", "d.collector", "e")
	rest := new(roster).seeing(0, 0, "a.decider", "b.collector.decider", "d.collector")
	shares := map[string]int{}
	for i := range 3000 {
		name := fmt.Sprint("group-", i)
		owner := all.owner(schemas.RoleDecider, name)
		if shares[owner]++; owner != "c.decider" {
			assert.Equal(t, owner, rest.owner(schemas.RoleDecider, name))
		}
	}
	assert.Len(t, shares, 3)
	for _, share := range shares {
		assert.InDelta(t, 1000, share, 100)
	}
	assert.Empty(t, all.owner(schemas.RoleActuator, "web"))
}

func TestALeaseLapsesByItselfAndAnElectionMovesNoGroup(t *testing.T) {
	r := new(roster).seeing(0, 10, "me", "peer", "dead")
	assert.True(t, r.current(second(13)))
	assert.False(t, r.current(second(14)))
	// The bus was away for 9 s, and every key has expired.
	assert.Equal(t, []string{"dead", "me", "peer"}, r.seeing(19, 21, "me").members)
	assert.Equal(t, []string{"me", "peer"}, r.seeing(22, 23, "me", "peer").members)
	assert.Equal(t, []string{"me"}, r.seeing(24, 24, "me").members, "on a steady bus an expired key counts at once")
}

func TestAProcessThatHasLeftStaysGoneWhileItIsStillListed(t *testing.T) {
	r := (&roster{left: map[string]time.Time{}}).seeing(0, 1, "me", "peer")
	r.leave("peer", second(1))
	assert.Equal(t, []string{"me"}, r.members)
	assert.Equal(t, []string{"me"}, r.seeing(2, 3, "me", "peer").members)
}

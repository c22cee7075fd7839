package lb

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/schemas"
)

func vacantSlots(n int) view {
	var v view
	for i := range n {
		v.slots = append(v.slots, slot{setting: setting{name: fmt.Sprint(slotPrefix, i), vacant: true}, fit: true})
	}
	return v
}

// obey does to a slot what HAProxy does.
func obey(v view, command string) {
	words := strings.Fields(command)
	s := &v.slots[number(strings.TrimPrefix(words[2], "web/"+slotPrefix))]
	switch change := strings.Join(words[3:], " "); change {
	case "state maint":
		s.vacant, s.draining, s.healthy = true, false, false
	case "state drain", "state ready":
		s.healthy = s.healthy || s.vacant
		s.vacant, s.draining = false, change == "state drain"
	case "health down":
		s.healthy, s.passed = false, false
	default:
		s.endpoint, s.passed = netip.MustParseAddrPort(words[4]+":"+words[6]), false
	}
}

func TestOrdersCutShortAnywhereStillEndAtTheList(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	b, v, now := book{Backend: schemas.Backend{Name: "web"}}, vacantSlots(12), time.Unix(1e9, 0)
	step := func(flaky bool) {
		now = now.Add(time.Second)
		b.observe(now, v)
		_ = b.assign(v, netip.ParseAddr)
		for _, order := range b.plan(now, v) {
			for _, command := range order.commands {
				if flaky && random.IntN(4) == 0 {
					break
				}
				obey(v, command)
			}
		}
		for i, s := range v.slots {
			require.False(t, s.serving() && s.endpoint.Port() == 1, "a server that never listened takes requests")
			if !s.vacant && s.endpoint.Port() != 1 {
				v.slots[i].healthy, v.slots[i].passed = true, true
			}
		}
	}
	for range 300 {
		b.Backend.Servers = nil
		want := map[string]schemas.ServerSample{}
		for i := range random.IntN(6) {
			server := schemas.Server{Name: fmt.Sprint("i", i), Address: fmt.Sprint("192.0.2.", i), Port: 1 + random.IntN(3), Draining: random.IntN(4) == 0}
			if b.Backend.Servers = append(b.Backend.Servers, server); !server.Draining {
				want[server.Name] = schemas.ServerSample{Up: server.Port != 1}
			}
		}
		for range random.IntN(4) {
			step(true)
		}
		if random.IntN(2) == 0 {
			continue
		}
		for range 6 {
			step(false)
		}
		require.Equal(t, want, b.observe(now, v).Servers)
		require.Empty(t, b.plan(now, v))
	}
}

func TestAnInstanceWithNoPlaceIsNamedAndTheOthersArePlaced(t *testing.T) {
	b := book{Backend: schemas.Backend{Name: "web", Servers: []schemas.Server{
		{Name: "a", Address: "192.0.2.1\nshow info", Port: 80}, {Name: "b", Address: "192.0.2.2", Port: 80}, {Name: "c", Address: "192.0.2.3", Port: 80},
	}}}
	v := vacantSlots(2)
	v.slots[0].fit = false
	assert.ErrorContains(t, b.assign(v, netip.ParseAddr), "instance a")
	require.Len(t, b.Tenants, 1)
	assert.Equal(t, "b", b.Tenants["tideline1"].Name)

	b.Backend.Servers = b.Backend.Servers[1:]
	assert.ErrorContains(t, b.assign(v, netip.ParseAddr), "no free slot for instance c")
}

func FuzzView(f *testing.F) {
	f.Add("1\n# be_id srv_name srv_addr srv_port srv_admin_state srv_op_state srv_check_result srv_check_state srv_fqdn\n3 tideline1 ::1 80 4 2 3 6 x",
		"# svname,scur,slim,stot\ntideline1,1,,2\nBACKEND,1,9,2")
	f.Fuzz(func(t *testing.T, state, stat string) {
		v, err := parseState(state)
		if err != nil || v.addStat(stat) != nil {
			return
		}
		for _, slot := range v.slots {
			require.Regexp(t, `^tideline[0-9]+$`, slot.name)
		}
	})
}

package lb

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/tideline/tideline/schemas"
)

const (
	// settle is how long a drained server is still reported as up. A reload
	// under way may have read the state file before the drain, and its worker
	// must be corrected before the instance is deleted.
	settle = 1500 * time.Millisecond
	// trusted is how recently a server must have served to go back without a health check.
	trusted = 10 * time.Second
	// template is the line that a backend needs.
	template = "server-template " + slotPrefix + " 200 unused.invalid:80 check disabled init-addr last,127.0.0.1"
)

// book is the list that the node should have, and which slot each instance is
// in. It does no I/O and has no clock.
type book struct {
	Backend schemas.Backend    `json:"backend"`
	Tenants map[string]*tenant `json:"tenants"`
}

// tenant is the instance in a slot. It has no name if the agent did not put it there.
type tenant struct {
	identity
	Endpoint netip.AddrPort `json:"endpoint"`
	// Configured is the slot's own connection limit, while the group's replaces it.
	Configured *int `json:"configuredLimit,omitempty"`
	served     time.Time
}

// identity tells an instance from one that was recreated elsewhere under its name.
type identity struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	Port    int    `json:"port"`
}

func identify(s schemas.Server) identity { return identity{s.Name, s.Address, s.Port} }

// observe takes in what HAProxy has, and returns what to report.
func (b *book) observe(now time.Time, v view) *schemas.BalancerSample {
	sample := &schemas.BalancerSample{
		Requests: float64(v.requests), Connections: float64(v.connections), Servers: map[string]schemas.ServerSample{},
	}
	for _, slot := range v.slots {
		t := b.Tenants[slot.name]
		if t == nil || t.Name == "" {
			continue
		}
		if slot.serving() && slot.endpoint == t.Endpoint {
			t.served = now
		}
		server := sample.Servers[t.Name]
		server.Up = server.Up || t.served.Equal(now) || (slot.draining && now.Sub(t.served) < settle)
		server.Connections += slot.connections
		sample.Servers[t.Name] = server
	}
	return sample
}

// assign frees the slots of instances that are gone, and gives one to each that
// lacks it. Its error is about the first that got none; the others are placed.
func (b *book) assign(v view, resolve func(host string) (netip.Addr, error)) (problem error) {
	unplaced := b.wanted()
	before, strays := b.Tenants, map[netip.AddrPort]*tenant{}
	b.Tenants = map[string]*tenant{}
	var free []slot
	for _, slot := range v.slots {
		t := before[slot.name]
		switch empty := slot.vacant && slot.connections == 0; {
		case t != nil && (unplaced[t.identity] || !empty):
			delete(unplaced, t.identity)
		case !empty:
			t = &tenant{Endpoint: slot.endpoint}
		default:
			if slot.fit {
				free = append(free, slot)
			}
			continue
		}
		if b.Tenants[slot.name] = t; t.Name == "" {
			strays[t.Endpoint] = t
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(unplaced), func(a, b identity) int { return cmp.Compare(a.Name, b.Name) }) {
		address, err := resolve(id.Address)
		if id.Port < 1 || id.Port > 65535 {
			err = fmt.Errorf("%d is no port", id.Port)
		}
		endpoint := netip.AddrPortFrom(address, uint16(id.Port))
		switch {
		case err != nil:
			problem = cmp.Or(problem, fmt.Errorf("instance %s: %w", id.Name, err))
		case strays[endpoint] != nil:
			strays[endpoint].identity = id
			delete(strays, endpoint)
		case len(free) == 0:
			problem = cmp.Or(problem, fmt.Errorf("backend %s has no free slot for instance %s; it needs this line, with a number above the group's maximum size: %s",
				b.Backend.Name, id.Name, template))
		default:
			b.Tenants[free[0].name], free = &tenant{identity: id, Endpoint: endpoint}, free[1:]
		}
	}
	return problem
}

func (b *book) wanted() map[identity]bool {
	wanted := make(map[identity]bool, len(b.Backend.Servers))
	for _, server := range b.Backend.Servers {
		if !server.Draining {
			wanted[identify(server)] = true
		}
	}
	return wanted
}

// order is the commands for one instance's slot.
type order struct {
	instance string
	commands []string
}

// plan returns what brings HAProxy nearer to the book. An order may be cut
// short anywhere: the next plan finishes the job.
func (b *book) plan(now time.Time, v view) []order {
	var plans []order
	wanted := b.wanted()
	for _, slot := range v.slots {
		t := b.Tenants[slot.name]
		if t == nil {
			continue
		}
		var commands []string
		server := b.Backend.Name + "/" + slot.name
		if limit, change := t.limit(slot, wanted[t.identity], b.Backend.MaxConnections); change {
			if limit == 0 {
				// A higher limit lets the queue in, but lifting the limit strands it.
				commands = append(commands, fmt.Sprintf("set maxconn server %s %d", server, slot.limit+v.connections))
			}
			commands = append(commands, fmt.Sprintf("set maxconn server %s %d", server, limit))
		}
		changes := t.leave(now, slot)
		if wanted[t.identity] {
			changes = t.enter(now, slot)
		}
		for _, change := range changes {
			commands = append(commands, "set server "+server+" "+change)
		}
		if len(commands) > 0 {
			plans = append(plans, order{t.Name, commands})
		}
	}
	return plans
}

func (t *tenant) enter(now time.Time, s slot) (changes []string) {
	moved := s.endpoint != t.Endpoint
	if !moved && !s.vacant && !s.draining {
		return nil
	}
	if moved {
		changes = append(changes, "state maint", fmt.Sprintf("addr %s port %d", t.Endpoint.Addr(), t.Endpoint.Port()))
	}
	// A server that leaves maintenance counts as healthy until its first check.
	// Draining keeps requests away while it is marked down, to rise by its checks.
	if proven := now.Sub(t.served) < trusted || (!moved && !s.vacant && s.passed); !proven {
		changes = append(changes, "state drain", "health down")
	}
	return append(changes, "state ready")
}

func (t *tenant) leave(now time.Time, s slot) []string {
	switch {
	case s.vacant:
		return nil
	case !s.draining:
		return []string{"state drain"}
	case s.connections == 0 && now.Sub(t.served) >= settle:
		return []string{"state maint"}
	}
	return nil
}

// limit says what the slot's connection limit should become. The configured
// one returns when the group has none, and before the slot is given up.
func (t *tenant) limit(s slot, wanted bool, capacity int) (limit int, change bool) {
	if wanted && capacity > 0 {
		t.Configured = cmp.Or(t.Configured, &s.limit)
		return capacity, s.limit != capacity
	}
	if t.Configured == nil || (!wanted && !s.draining) {
		return 0, false
	}
	if limit = *t.Configured; s.limit == limit {
		t.Configured = nil
	}
	return limit, s.limit != limit
}

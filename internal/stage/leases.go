package stage

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/schemas"
)

const (
	// LeaseTTL is how long a process keeps its groups after its last heartbeat.
	LeaseTTL     = 4 * time.Second
	heartbeat    = time.Second
	renewTimeout = 2 * time.Second
	// hiccup is a pause in this process's own renewals that may have been the bus's, and so everyone's.
	hiccup = 2500 * time.Millisecond
	// lapseGrace outlasts an election. Until then a lapsed process claims
	// nothing but keeps its sessions, which a successor's claim ends anyway.
	lapseGrace = 15 * time.Second
	// stuckAfter is how long renewals fail before another server is tried.
	stuckAfter = 8 * time.Second
)

// Leases is the Assigner of processes that share a bus. Each renews one key
// that names its roles, and every one works out the same owner for a group and
// a role from the keys that are alive.
type Leases struct {
	presence *bus.Presence
	key      string
	logger   zerolog.Logger
	changed  chan struct{}
	hurry    chan struct{}

	mu     sync.RWMutex
	roster roster
	err    error
}

// NewLeases owns nothing until Run has made its first renewal.
func NewLeases(presence *bus.Presence, roles []Role, logger zerolog.Logger) (*Leases, error) {
	key := strings.ToLower(rand.Text()[:12])
	for _, role := range roles {
		key += "." + string(role.Name())
	}
	l := &Leases{
		presence: presence, key: key, logger: logger, changed: make(chan struct{}, 1), hurry: make(chan struct{}, 1),
		roster: roster{left: map[string]time.Time{}},
	}
	return l, presence.Listen(func(left string) {
		if left != "" {
			l.mu.Lock()
			l.roster.leave(left, time.Now())
			l.mu.Unlock()
			signal(l.changed)
		}
		signal(l.hurry)
	})
}

// Owns says whether the group is this process's for the role, and its lease has not lapsed.
func (l *Leases) Owns(role schemas.Role, group string) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.roster.current(time.Now()) && l.roster.owner(role, group) == l.key
}

// Vacant says whether no process is known to run a role.
func (l *Leases) Vacant(role schemas.Role) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.roster.current(time.Now()) && l.roster.owner(role, "") == ""
}

// Changed gets a token when the groups should be shared out again.
func (l *Leases) Changed() <-chan struct{} { return l.changed }

// Err is why the lease has lapsed, or nil.
func (l *Leases) Err() error {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if l.roster.current(time.Now()) {
		return nil
	}
	return l.err
}

// Run renews the lease until ctx ends, and then hands the groups over. It calls
// stuck now and then while renewals fail: the server may be cut off from its peers.
func (l *Leases) Run(ctx context.Context, stuck func()) {
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewTimeout)
		defer cancel()
		l.presence.Leave(ctx, l.key)
	}()
	for worked, nudged := time.Now(), time.Now(); ctx.Err() == nil; {
		began := time.Now()
		if l.renew(ctx, began) {
			worked, nudged = began, began
		} else if time.Since(nudged) > stuckAfter {
			nudged = time.Now()
			stuck()
		}
		if time.Since(worked) > lapseGrace {
			signal(l.changed)
		}
		select {
		case <-ctx.Done():
		case <-l.hurry:
		case <-time.After(heartbeat - time.Since(began)):
		}
	}
}

func (l *Leases) renew(ctx context.Context, began time.Time) bool {
	renewing, cancel := context.WithTimeout(ctx, renewTimeout)
	defer cancel()
	keys, err := l.presence.Renew(renewing, l.key)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		if l.err == nil && ctx.Err() == nil {
			l.logger.Warn().Err(err).Msg("cannot renew the lease; trying again")
		}
		l.err = err
		return false
	}
	before, lapsed := l.roster.members, !l.roster.current(time.Now())
	l.roster.observe(keys, began, time.Now())
	if l.err = nil; lapsed {
		l.presence.Announce()
	}
	if lapsed || !slices.Equal(before, l.roster.members) {
		l.logger.Info().Str("lease", l.key).Strs("processes", l.roster.members).Msg("sharing the groups")
		signal(l.changed)
	}
	return true
}

// A roster is one process's view of who is alive. It reads no clock.
type roster struct {
	// members are keys, in order: an id and its roles, with dots between.
	members []string
	// renewed is when the last renewal that succeeded was sent, and steady is since when they have had no hiccup.
	renewed, steady time.Time
	// left has those who said that they are going, which a listing may still show.
	left map[string]time.Time
}

func (r *roster) current(now time.Time) bool { return now.Sub(r.renewed) < LeaseTTL }

// observe takes in the keys that a renewal found. Every key lapses while the bus
// elects a leader, so one is missed only after it has had time to be renewed.
func (r *roster) observe(keys []string, sent, now time.Time) {
	if now.Sub(r.renewed) > hiccup {
		r.steady = now
	}
	if r.renewed = sent; now.Sub(r.steady) < LeaseTTL {
		keys = slices.Concat(keys, r.members)
	}
	maps.DeleteFunc(r.left, func(_ string, at time.Time) bool { return now.Sub(at) > lapseGrace })
	r.keep(keys)
}

func (r *roster) leave(key string, now time.Time) {
	r.left[key] = now
	r.keep(r.members)
}

func (r *roster) keep(keys []string) {
	r.members = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(keys))), func(key string) bool { return !r.left[key].IsZero() })
}

// owner is the member with the role that scores highest for the group. When one
// comes or goes, only the groups that it wins or had change hands.
func (r *roster) owner(role schemas.Role, group string) (owner string) {
	var best uint64
	for _, key := range r.members {
		if !strings.Contains(key+".", "."+string(role)+".") {
			continue
		}
		sum := sha256.Sum256([]byte(key + "/" + string(role) + "/" + group))
		if score := binary.BigEndian.Uint64(sum[:]); score >= best {
			owner, best = key, score
		}
	}
	return owner
}

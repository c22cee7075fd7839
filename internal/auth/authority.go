package auth

import (
	"context"
	"strings"
	"sync"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/stage"
	"github.com/tideline/tideline/schemas"
)

// Authority knows which credentials are valid now. It is safe for concurrent use.
type Authority struct {
	secret Secret
	mirror *stage.Mirror
	logger zerolog.Logger
	bucket jetstream.KeyValue
	// revoked gets a token when some credential may have ended.
	revoked chan struct{}

	mu     sync.RWMutex
	issued map[string]entry
}

// Options are what an Authority is opened with.
type Options struct {
	Secret Secret
	// Mirror says which instances exist. Its connection reaches the bucket of issued credentials.
	Mirror *stage.Mirror
	// Replicas is for a new bucket. Default 1.
	Replicas int
	Logger   zerolog.Logger
}

// Open reads the issued credentials. Call Run to keep them current.
func Open(ctx context.Context, options Options) (*Authority, error) {
	a := &Authority{
		secret: options.Secret, mirror: options.Mirror, logger: options.Logger,
		revoked: make(chan struct{}, 1), issued: map[string]entry{},
	}
	var err error
	if a.bucket, err = openBucket(ctx, a.mirror.Log().Conn(), options.Replicas); err != nil {
		return nil, err
	}
	return a, a.read(ctx, false)
}

// Run follows the issued credentials, and cuts the connections of every
// credential that ends, until ctx ends. With nil connections it cuts none.
func (a *Authority) Run(ctx context.Context, connections Connections) {
	defer a.mirror.Listen(func(_ *stage.Group, record group.Record, _ error) {
		if endsInstances(record.Data) {
			a.wake()
		}
	})()
	var running sync.WaitGroup
	running.Go(func() { a.follow(ctx) })
	if connections != nil {
		a.keepCutting(ctx, connections)
	}
	running.Wait()
}

// Check says whose a user and password are, if they are valid now. It does no I/O.
// The control plane's own identity is never valid here.
func (a *Authority) Check(user, password string) (Identity, bool) {
	identity, ok := a.find(user)
	if !a.secret.verify(identity, password) || !ok {
		return Identity{}, false
	}
	return identity, true
}

// Current is the identity that a user has now, for a caller that has proof of its own.
func (a *Authority) Current(user string) (Identity, bool) { return a.find(user) }

func (a *Authority) find(user string) (Identity, bool) {
	if user == TheOwner.User() {
		return TheOwner, true
	}
	if parts := strings.SplitN(user, ".", 3); len(parts) == 3 {
		identity := OfInstance(parts[0], parts[1], parts[2])
		return identity, a.inRoster(identity)
	}
	a.mu.RLock()
	defer a.mu.RUnlock()
	if found := a.issued[user].Issued; found != nil {
		return found.Identity, true
	}
	return Identity{}, false
}

func (a *Authority) inRoster(identity Identity) (found bool) {
	if g := a.mirror.Group(identity.Group); g != nil {
		g.Read(func(r *group.Replica, _ schemas.LogTime) {
			instance := r.Roster.Find(identity.Name)
			found = r.Exists() && instance != nil && instance.Incarnation == identity.Nonce
		})
	}
	return found
}

func (a *Authority) wake() {
	select {
	case a.revoked <- struct{}{}:
	default:
	}
}

// endsInstances says whether an event may take an incarnation out of a roster.
func endsInstances(data schemas.Data) bool {
	switch data := data.(type) {
	case *schemas.Spec:
		return data.Action == schemas.ActionDelete
	case *schemas.Instances:
		for _, change := range data.Changes {
			if change.State == schemas.Deleted || change.State == schemas.Creating && change.Cause != schemas.CauseResize {
				return true
			}
		}
		return data.Gone
	}
	return false
}

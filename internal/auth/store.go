package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tideline/tideline/internal/stage"
)

// Bucket is the key-value bucket of issued credentials, by user.
const Bucket = "TIDELINE_CREDENTIALS"

// ErrTaken is returned by Issue for a user who has a credential.
var ErrTaken = errors.New("has a credential already")

// Issued is all that is stored of a credential.
type Issued struct {
	Identity
	Created time.Time `json:"created"`
}

// An entry is a user's latest revision in the bucket. Issued is nil after a revocation.
type entry struct {
	*Issued
	revision uint64
}

func openBucket(ctx context.Context, conn *nats.Conn, replicas int) (jetstream.KeyValue, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	bucket, err := js.KeyValue(ctx, Bucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		bucket, err = js.CreateKeyValue(ctx, jetstream.KeyValueConfig{
			Bucket: Bucket, Description: "Who has a Tideline credential", Replicas: replicas,
		})
	}
	if err != nil {
		return nil, fmt.Errorf("open the bucket of credentials: %w", err)
	}
	return bucket, nil
}

func (a *Authority) follow(ctx context.Context) {
	for ctx.Err() == nil {
		if err := a.read(ctx, true); ctx.Err() == nil {
			a.logger.Warn().Err(err).Msg("cannot follow the issued credentials; trying again")
			stage.Sleep(ctx, time.Second)
		}
	}
}

// read takes in the whole bucket and, if follow is set, every later change.
func (a *Authority) read(ctx context.Context, follow bool) error {
	watcher, err := a.bucket.WatchAll(ctx)
	if err != nil {
		return fmt.Errorf("read the credentials: %w", err)
	}
	defer func() { _ = watcher.Stop() }() // its consumer expires by itself
	for update := range watcher.Updates() {
		switch {
		case update != nil:
			a.remember(update.Key(), entry{a.decode(update), update.Revision()})
		case !follow: // nil marks the end of what was stored
			return nil
		}
	}
	return fmt.Errorf("read the credentials: the watch ended: %w", cmp.Or(ctx.Err(), nats.ErrDisconnected))
}

func (a *Authority) decode(update jetstream.KeyValueEntry) *Issued {
	if update.Operation() != jetstream.KeyValuePut {
		return nil
	}
	issued := new(Issued)
	if json.Unmarshal(update.Value(), issued) != nil || issued.CheckIssuable() != nil || issued.User() != update.Key() {
		a.logger.Warn().Str("user", update.Key()).Msg("the stored credential is damaged, and counts as revoked")
		return nil
	}
	return issued
}

func (a *Authority) remember(user string, next entry) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if previous := a.issued[user]; next.revision > previous.revision {
		a.issued[user] = next
		if previous.Issued != nil {
			a.wake()
		}
	}
}

// Issue stores a new credential and returns its identity, with the nonce set.
func (a *Authority) Issue(ctx context.Context, identity Identity) (Identity, error) {
	if err := identity.CheckIssuable(); err != nil {
		return Identity{}, err
	}
	identity.Nonce = rand.Text()
	issued := &Issued{identity, time.Now().UTC().Truncate(time.Second)}
	data, _ := json.Marshal(issued) // plain data, which always encodes
	revision, err := a.bucket.Create(ctx, identity.User(), data)
	if errors.Is(err, jetstream.ErrKeyExists) {
		return Identity{}, fmt.Errorf("%s %w; to replace it, first run: tideline creds revoke %[1]s", identity.User(), ErrTaken)
	} else if err != nil {
		return Identity{}, fmt.Errorf("store the credential: %w", err)
	}
	a.remember(identity.User(), entry{issued, revision})
	return identity, nil
}

// Ensure is Issue, but returns the user's present credential if it is of the same kind.
func (a *Authority) Ensure(ctx context.Context, identity Identity) (Identity, error) {
	if present, ok := a.find(identity.User()); ok && present.Kind == identity.Kind {
		return present, nil
	}
	issued, err := a.Issue(ctx, identity)
	if errors.Is(err, ErrTaken) && a.read(ctx, false) == nil { // another process got there first
		if present, ok := a.find(identity.User()); ok && present.Kind == identity.Kind {
			return present, nil
		}
	}
	return issued, err
}

// Revoke ends an issued credential for good. Run then cuts its connections.
func (a *Authority) Revoke(ctx context.Context, user string) error {
	a.mu.RLock()
	last, known := a.issued[user]
	a.mu.RUnlock()
	if !known {
		return fmt.Errorf("no credential was issued to %.200q; tideline creds list shows those that were", user)
	}
	if err := a.bucket.Delete(ctx, user); err != nil {
		return fmt.Errorf("revoke the credential: %w", err)
	}
	// Delete does not tell its revision, which is at least this.
	a.remember(user, entry{revision: last.revision + 1})
	return nil
}

// List returns the issued credentials in order of user.
func (a *Authority) List() []Issued {
	a.mu.RLock()
	defer a.mu.RUnlock()
	all := []Issued{}
	for _, e := range a.issued {
		if e.Issued != nil {
			all = append(all, *e.Issued)
		}
	}
	slices.SortFunc(all, func(a, b Issued) int { return strings.Compare(a.User(), b.User()) })
	return all
}

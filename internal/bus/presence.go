package bus

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// LeaseBucket is the key-value bucket of heartbeats.
const LeaseBucket = "TIDELINE_LEASES"

const (
	leasePrefix = "$KV." + LeaseBucket + "."
	// presenceSubject says that a key is new, or with a body, that that key has left.
	presenceSubject = "tideline.presence"
)

// Presence is a set of keys, each of which lapses unless it is renewed.
type Presence struct {
	conn   *nats.Conn
	bucket jetstream.KeyValue
	stream jetstream.Stream
}

// OpenPresence opens the bucket of heartbeats, and makes it first if there is none.
func OpenPresence(ctx context.Context, conn *nats.Conn, ttl time.Duration, replicas int) (*Presence, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	p := &Presence{conn: conn}
	if p.bucket, err = js.KeyValue(ctx, LeaseBucket); errors.Is(err, jetstream.ErrBucketNotFound) {
		p.bucket, err = js.CreateKeyValue(ctx, jetstream.KeyValueConfig{
			Bucket: LeaseBucket, Description: "Which Tideline processes are alive", TTL: ttl, Replicas: replicas,
		})
	}
	if err == nil {
		p.stream, err = js.Stream(ctx, BucketStream(LeaseBucket))
	}
	if err != nil {
		return nil, fmt.Errorf("open the bucket of leases: %w", err)
	}
	return p, nil
}

// Renew keeps a key alive, and returns all that are. It is not for concurrent use.
func (p *Presence) Renew(ctx context.Context, key string) (keys []string, err error) {
	if _, err := p.bucket.Put(ctx, key, nil); err != nil {
		return nil, fmt.Errorf("renew the lease: %w", err)
	}
	// The leader answers this. A watch or a Get may be served by a replica that lags.
	info, err := p.stream.Info(ctx, jetstream.WithSubjectFilter(leasePrefix+">"))
	if err != nil {
		return nil, fmt.Errorf("list the leases: %w", err)
	}
	for subject := range info.State.Subjects {
		keys = append(keys, strings.TrimPrefix(subject, leasePrefix))
	}
	return keys, nil
}

// Announce has every listener look at the keys now. If it is lost, they do so at their next renewal.
func (p *Presence) Announce() { _ = p.conn.Publish(presenceSubject, nil) }

// Leave ends a key at once. If that fails, it lapses.
func (p *Presence) Leave(ctx context.Context, key string) {
	_ = p.conn.Publish(presenceSubject, []byte(key))
	_ = p.stream.Purge(ctx, jetstream.WithPurgeSubject(leasePrefix+key))
}

// Listen calls heard with the key of each Leave and with "" for each Announce, until the connection closes.
func (p *Presence) Listen(heard func(left string)) error {
	_, err := p.conn.Subscribe(presenceSubject, func(message *nats.Msg) { heard(string(message.Data)) })
	return err
}

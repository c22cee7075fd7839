package bus

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// passing are the errors of a server that is away or electing a leader.
var passing = []error{
	context.DeadlineExceeded, errStalled,
	jetstream.ErrStreamNotFound, // a node that has just started says so too
	nats.ErrTimeout, nats.ErrNoResponders, nats.ErrDisconnected, nats.ErrReconnectBufExceeded, nats.ErrConnectionReconnecting,
	jetstream.ErrNoStreamResponse, jetstream.ErrNoHeartbeat, jetstream.ErrConsumerDeleted, jetstream.ErrMsgIteratorClosed,
}

// Transient says whether the same request may succeed once the bus has recovered.
func Transient(err error) bool {
	const noPeers, streamOffline, consumerOffline = 10005, 10118, 10119
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return refusal.Code == http.StatusServiceUnavailable ||
			slices.Contains([]jetstream.ErrorCode{noPeers, streamOffline, consumerOffline}, refusal.ErrorCode)
	}
	if refusal, ok := errors.AsType[*nats.APIError](err); ok { // a bucket's watch uses the older API
		return refusal.Code == http.StatusServiceUnavailable
	}
	return slices.ContainsFunc(passing, func(known error) bool { return errors.Is(err, known) })
}

// BucketStream is the stream behind a key-value bucket.
func BucketStream(bucket string) string { return "KV_" + bucket }

// compression is off for a replicated stream. At each start nats-server 2.15 cuts such a
// stream back to its last snapshot, which can compress the block that it then
// appends to. The next start cannot read that block, and so it goes on every node.
func compression(replicas int) jetstream.StoreCompression {
	if replicas > 1 {
		return jetstream.NoCompression
	}
	return jetstream.S2Compression
}

// Replicate gives a stream at least that many replicas.
func Replicate(ctx context.Context, conn *nats.Conn, name string, replicas int) error {
	return reconfigure(ctx, conn, name, func(config *jetstream.StreamConfig) bool {
		fewer := config.Replicas < replicas
		config.Replicas, config.Compression = replicas, compression(replicas)
		return fewer
	})
}

// reconfigure stores what edit makes of a stream's configuration, if it returns true.
func reconfigure(ctx context.Context, conn *nats.Conn, name string, edit func(*jetstream.StreamConfig) bool) error {
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	stream, err := js.Stream(ctx, name)
	if err == nil && edit(&stream.CachedInfo().Config) {
		_, err = js.UpdateStream(ctx, stream.CachedInfo().Config)
	}
	if err != nil {
		return fmt.Errorf("configure the stream %s: %w", name, err)
	}
	return nil
}

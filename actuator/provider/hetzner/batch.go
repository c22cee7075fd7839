package hetzner

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// batchSize is the most keys in one request, as in the client library's own polling.
	batchSize = 25
	// gather is how long a batch stays open at least, for others to join.
	gather = 400 * time.Millisecond
	// sharedTimeout bounds a read that serves several callers, and so runs under no caller's context.
	sharedTimeout = 5 * time.Minute
)

// batcher answers the questions of many waiting calls with one request. The
// longer a batch waits for the limiter, the more it holds.
type batcher[K comparable, V any] struct {
	limiter *rate.Limiter
	fetch   func(context.Context, []K) (map[K]V, error)

	mu   sync.Mutex
	open *batch[K, V]
}

type batch[K comparable, V any] struct {
	keys []K
	done chan struct{}
	// Set before done is closed.
	values map[K]V
	err    error
}

// get returns values that were read after the call began. The map is shared,
// and has no entry for a key that Hetzner does not know.
func (b *batcher[K, V]) get(ctx context.Context, keys ...K) (map[K]V, error) {
	b.mu.Lock()
	if b.open == nil || len(b.open.keys)+len(keys) > batchSize {
		b.open = &batch[K, V]{done: make(chan struct{})}
		go b.send(context.WithoutCancel(ctx), b.open)
	}
	joined := b.open
	joined.keys = append(joined.keys, keys...)
	b.mu.Unlock()

	select {
	case <-joined.done:
		return joined.values, joined.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (b *batcher[K, V]) send(ctx context.Context, sent *batch[K, V]) {
	defer close(sent.done)
	time.Sleep(max(gather, b.limiter.Reserve().Delay()))
	b.mu.Lock()
	if b.open == sent {
		b.open = nil
	}
	b.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, sharedTimeout)
	defer cancel()
	sent.values, sent.err = b.fetch(ctx, sent.keys)
}

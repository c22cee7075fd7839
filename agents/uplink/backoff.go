package uplink

import (
	"errors"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"time"
)

const (
	quickRetry   = 2 * time.Second
	slowestRetry = 15 * time.Second
	// patience is the strain up to which retries stay quick.
	patience = 30
	// handshakeStrain weighs a failure that cost the server work against one
	// that never reached it, which weighs 1.
	handshakeStrain = 15
)

// backoff spaces attempts to connect. A server that is down is tried often, so
// that a restart is noticed at once. One that cannot keep up is given room.
type backoff struct {
	strain atomic.Int64
	// reached says that the last failure came from the server itself.
	reached atomic.Bool
}

func (b *backoff) reset() { b.strain.Store(0) }

// fail counts a failed attempt, and says whether it is news.
func (b *backoff) fail(err error) bool {
	op, isOp := errors.AsType[*net.OpError](err)
	reached, weight := !isOp || op.Op != "dial", int64(1)
	if reached {
		weight = handshakeStrain
	}
	changed := b.reached.Swap(reached) != reached
	return b.strain.Add(weight) == weight || changed
}

func (b *backoff) delay() time.Duration {
	ceiling := min(max(quickRetry, quickRetry/patience*time.Duration(b.strain.Load())), slowestRetry)
	return ceiling/10 + rand.N(ceiling*9/10)
}

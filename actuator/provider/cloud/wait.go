package cloud

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/tideline/tideline/actuator/provider"
)

// The pauses between the tries of Poll.
const (
	firstPause   = 250 * time.Millisecond
	longestPause = 5 * time.Second
)

// Poll calls try, with growing pauses, until it is done or fails. Being
// throttled is no failure here: what is waited for goes on regardless.
func Poll(ctx context.Context, try func() (done bool, err error)) error {
	for pause := firstPause; ; pause = min(pause*3/2, longestPause) {
		done, err := try()
		kind, retryAfter := provider.Classify(err)
		if kind != provider.RateLimit && (done || err != nil) {
			return err
		}
		// The jitter parts calls that began together.
		if err := Sleep(ctx, max(pause, retryAfter)+rand.N(pause/4)); err != nil {
			return err
		}
	}
}

// Sleep waits for d, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

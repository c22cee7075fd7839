package uplink

import (
	"context"
	"time"
)

// minGap keeps a wall clock that is set back from causing two beats at once.
const minGap = 250 * time.Millisecond

// Beat calls tick at offset past each whole second of the wall clock, until ctx
// ends. Agents report at offset 0: samples that arrive together are cheaper to
// take in, and describe one moment. Each wait is on the monotonic clock, so a
// jump of the wall clock moves the beat but never stops it. Beats that pass
// during a slow tick are skipped.
func Beat(ctx context.Context, offset time.Duration, tick func()) {
	timer := time.NewTimer(untilBeat(time.Now(), offset, time.Second))
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		}
		began := time.Now()
		tick()
		timer.Reset(untilBeat(time.Now(), offset, time.Since(began)))
	}
}

func untilBeat(now time.Time, offset, sinceLast time.Duration) time.Duration {
	wait := time.Second - time.Duration(now.Add(-offset).Nanosecond())
	if sinceLast+wait < minGap {
		wait += time.Second
	}
	return wait
}

package schemas

import "time"

// LogTime is milliseconds on a group's own clock, which starts near 0, only
// moves forward and does not jump with the wall clock. Every period runs on it.
type LogTime int64

// Add is the log time d after t.
func (t LogTime) Add(d time.Duration) LogTime { return t + LogTime(d/time.Millisecond) }

// Sub is the time from earlier to t.
func (t LogTime) Sub(earlier LogTime) time.Duration {
	return time.Duration(t-earlier) * time.Millisecond
}

// Freshness is how long a sample counts. A source with no newer one is silent,
// and a longer pause between two windows is a gap in the history.
const Freshness = 90 * time.Second

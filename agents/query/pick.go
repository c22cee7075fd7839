package query

import (
	"errors"
	"math"
	"time"

	"github.com/tideline/tideline/schemas"
)

// invalidError is a fault that someone has to mend. It reaches the group's status.
type invalidError string

func (e invalidError) Error() string { return string(e) }

// pick adds up the series that carry the signal's labels, which keeps a sample
// small however many there are.
func (j job) pick(all []schemas.Series) ([]schemas.Series, error) {
	if len(all) == 0 {
		return nil, errors.New("the result is empty")
	}
	sum, matched := schemas.Series{Metric: j.metric, Labels: j.signal.Labels}, 0
	for _, series := range all {
		if !carries(series, j.signal.Labels) {
			continue
		}
		sum.Value, matched = sum.Value+series.Value, matched+1
		if !(series.Value >= 0) || math.IsInf(sum.Value, 0) {
			return nil, errors.New("the result has a value that is negative, infinite or NaN")
		}
	}
	switch {
	case matched == 0:
		return nil, invalidError("no series in the query's result has the filter's labels")
	case matched > 1 && j.counts():
		// One that came, went or was reset would pass for growth, or hide it.
		return nil, invalidError("several counters cannot be added up: query sum(rate(...)), with the type GAUGE")
	}
	return []schemas.Series{sum}, nil
}

// A counterWatch passes a counter on when it moves. Prometheus repeats a value
// until its next scrape, which would read as no load and then as a surge.
type counterWatch struct {
	value float64
	seen  bool
	sent  time.Time
}

// news is also true once a minute for a counter that stands still, since no load is data too.
func (w *counterWatch) news(value float64, now time.Time, interval time.Duration) bool {
	moved := w.seen && value != w.value
	if w.value, w.seen = value, true; !moved && now.Add(interval).Sub(w.sent) < time.Minute+time.Second/2 {
		return false
	}
	w.sent = now
	return true
}

func carries(series schemas.Series, labels map[string]string) bool {
	for key, want := range labels {
		if series.Labels[key] != want {
			return false
		}
	}
	return true
}

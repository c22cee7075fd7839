package simulate

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/tideline/tideline/internal/trace"
	"github.com/tideline/tideline/schemas"
)

const (
	// seedMinutes is three weeks: all that a forecast learns from.
	seedMinutes = 3 * 7 * 24 * 60
	// clockSlack allows for a clock that is a little off, but not for a wrong time zone.
	clockSlack = 10 * time.Minute
)

// Seed is the end of a trace, minute by minute, as the history of the driven signal. Gaps stay gaps.
func (d Drive) Seed(t *trace.Trace, maxSize int, now time.Time) (*schemas.Seed, error) {
	end := t.Start().Add(t.Span()).Truncate(time.Minute)
	minutes := min(int(end.Sub(t.Start())/time.Minute), seedMinutes)
	switch {
	case d.Signal == "":
		return nil, errors.New("the policy has no signal to forecast")
	case end.Sub(now) > clockSlack:
		return nil, fmt.Errorf("the trace ends at %s, which is in the future: see --time-zone and --date-order", end.Format(time.RFC3339))
	case minutes < 60:
		return nil, fmt.Errorf("the trace spans %s, and a forecast learns nothing from less than an hour", t.Span())
	}
	start := end.Add(-time.Duration(minutes) * time.Minute)
	seed := &schemas.Seed{Signal: d.Signal, StartUnix: start.Unix(), StepSec: 60, Totals: t.Means(start, time.Minute, minutes)}
	// A trace in the wrong unit would hold a predictive group at its maximum.
	if median := slices.Sorted(slices.Values(seed.Totals))[minutes/2] / d.PerInstance; median > float64(maxSize) {
		return nil, fmt.Errorf("half of the trace fills %.0f instances or more, and maxNumReplicas is %d: give --load-per-instance, or a larger one", median, maxSize)
	}
	for i, mean := range seed.Totals {
		if mean >= 0 { // more digits would only swell the log
			seed.Totals[i], _ = strconv.ParseFloat(strconv.FormatFloat(d.Total(mean), 'e', 4, 64), 64)
		}
	}
	return seed, nil
}

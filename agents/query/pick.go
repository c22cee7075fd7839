package query

import (
	"errors"
	"math"

	"github.com/tideline/tideline/schemas"
)

// invalidError is a fault that someone has to mend. It reaches the group's status.
type invalidError string

func (e invalidError) Error() string { return string(e) }

// pick adds up the series that carry the signal's labels, which keeps a sample
// small however many there are.
func pick(metric string, signal schemas.Signal, all []schemas.Series) ([]schemas.Series, error) {
	if len(all) == 0 {
		return nil, errors.New("the result is empty")
	}
	sum, matched := schemas.Series{Metric: metric, Labels: signal.Labels}, 0
	for _, series := range all {
		if !carries(series, signal.Labels) {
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
	case matched > 1 && signal.Type != "" && signal.Type != schemas.Gauge:
		// One that came, went or was reset would pass for growth, or hide it.
		return nil, invalidError("several counters cannot be added up: query sum(rate(...)), with the type GAUGE")
	}
	return []schemas.Series{sum}, nil
}

func carries(series schemas.Series, labels map[string]string) bool {
	for key, want := range labels {
		if series.Labels[key] != want {
			return false
		}
	}
	return true
}

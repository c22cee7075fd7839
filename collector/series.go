package collector

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tideline/tideline/schemas"
)

// maxSeries bounds the series of one per-group metric.
const maxSeries = 1000

// A series is one part of a per-group metric. Whoever sent it last sets its
// value, so two pushers of the same series do not add up.
type series struct {
	meter
	source string
	heard  schemas.LogTime
}

func matches(s *schemas.Series, metric string, labels map[string]string) bool {
	if s.Metric != metric {
		return false
	}
	for key, value := range labels {
		if s.Labels[key] != value {
			return false
		}
	}
	return true
}

func sumSeries(all []schemas.Series, selector *schemas.Selector) (sum float64, found bool) {
	for i := range all {
		if s := &all[i]; matches(s, selector.Metric, selector.Labels) && usable(s.Value) {
			sum, found = sum+s.Value, true
		}
	}
	return sum, found
}

func (in *input) observeSeries(source string, sample *schemas.Sample, clock int64, now schemas.LogTime) {
	found := false
	for i := range sample.Series {
		sent := &sample.Series[i]
		if !matches(sent, in.Metric, in.Labels) || !usable(sent.Value) {
			continue
		}
		key := fmt.Sprintf("%q", sent.Labels)
		s := in.series[key]
		if s == nil && len(in.series) >= maxSeries {
			continue
		} else if s == nil {
			s = new(series)
			in.series[key] = s
		}
		s.counted = s.counted && s.source == source // another source has another clock
		s.source, s.heard, found = source, now, true
		s.read(in.Type, sent.Value, clock, now)
	}
	// A query's answer is whole, so a series that it lacks has ended. A push says nothing of other series.
	if found && sample.Clock != 0 {
		maps.DeleteFunc(in.series, func(_ string, s *series) bool { return s.source == source && s.heard != now })
	}
}

func (in *input) readSeries(r *SignalReading, now schemas.LogTime) {
	for _, key := range slices.Sorted(maps.Keys(in.series)) {
		s := in.series[key]
		if now.Sub(s.heard) > memberMemory {
			delete(in.series, key)
			continue
		}
		r.Sparse = r.Sparse || s.sparse
		if s.fresh(now) {
			r.Present, r.Total = true, r.Total+s.value
			// Pushes keep no pace.
			if s.overdue(now) && strings.HasPrefix(s.source, schemas.QuerySource) {
				r.Overdue++
			}
		}
	}
}

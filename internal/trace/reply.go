package trace

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
)

// readReply reads the answer of Prometheus's /api/v1/query_range.
func readReply(text []byte, options Options) (*Trace, error) {
	var reply struct {
		Status, Error string
		Warnings      []string
		Data          struct {
			ResultType string
			Result     json.RawMessage
		}
	}
	if err := json.Unmarshal(text, &reply); err != nil {
		return nil, fmt.Errorf("not the reply to a Prometheus range query: %w", err)
	}
	if reply.Status == "error" {
		return nil, fmt.Errorf("the query had failed: %.200q", reply.Error)
	}
	if reply.Data.ResultType != "matrix" {
		return nil, fmt.Errorf(`data.resultType is %.20q, not "matrix": save the reply of /api/v1/query_range`, reply.Data.ResultType)
	}
	var matrix []model.SampleStream
	if err := json.Unmarshal(reply.Data.Result, &matrix); err != nil {
		return nil, fmt.Errorf("data.result: %w", err)
	}
	chosen, err := chooseSeries(matrix, options)
	if err != nil {
		return nil, err
	}
	t := new(Trace)
	for _, warning := range reply.Warnings {
		t.note("Prometheus warned: %.200q", warning)
	}
	// As in PromQL's sum, a series that is absent at some time adds nothing there.
	totals, unknown := map[model.Time]float64{}, 0
	for _, series := range chosen {
		for _, pair := range series.Values {
			load := float64(pair.Value)
			if math.IsNaN(load) || math.IsInf(load, 0) {
				unknown++
				continue
			}
			if err := checkLoad(load); err != nil {
				return nil, fmt.Errorf("at time %s: %w", pair.Timestamp, err)
			}
			totals[pair.Timestamp] += load
		}
	}
	if unknown > 0 {
		t.note("left out %s of NaN or infinity", plural(unknown, "value"))
	}
	for at, load := range totals {
		t.Points = append(t.Points, Point{int64(at), load})
	}
	slices.SortFunc(t.Points, byTime)
	return t, nil
}

func chooseSeries(all []model.SampleStream, options Options) ([]model.SampleStream, error) {
	names := make([]string, len(all))
	for i, series := range all {
		names[i] = series.Metric.String()
	}
	switch {
	case len(all) == 0:
		return nil, fmt.Errorf("the query matched no series")
	case options.Sum || len(all) == 1 && len(options.Columns) == 0:
		return all, nil
	case len(options.Columns) == 0:
		return nil, fmt.Errorf("the reply has %d series (%s): pick one with --column and a part of its labels, or add them up with --sum", len(all), list(names))
	}
	var picked []int
	for _, part := range options.Columns {
		var matches []int
		for i, name := range names {
			if strings.Contains(name, part) {
				matches = append(matches, i)
			}
		}
		if len(matches) != 1 {
			return nil, fmt.Errorf("--column %.80q must match one series, and matches %d of %s", part, len(matches), list(names))
		}
		picked = append(picked, matches[0])
	}
	var chosen []model.SampleStream
	for _, i := range distinct(picked) {
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

func distinct(indexes []int) []int { return slices.Compact(slices.Sorted(slices.Values(indexes))) }

// list quotes the first few names.
func list(names []string) string {
	const most = 6
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, fmt.Sprintf("%#.80q", name))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}

package trace

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// mergers give one load for the points of one time.
var mergers = map[string]func([]Point) float64{"": mean, "mean": mean, "sum": sum, "max": highest}

func sum(points []Point) (total float64) {
	for _, p := range points {
		total += p.Load
	}
	return total
}

func mean(points []Point) float64 { return sum(points) / float64(len(points)) }

func highest(points []Point) float64 { return slices.MaxFunc(points, byLoad).Load }

func byLoad(a, b Point) int { return cmp.Compare(a.Load, b.Load) }
func byTime(a, b Point) int { return cmp.Compare(a.UnixMilli, b.UnixMilli) }

// tidy puts the points in order, merges repeats and names the gaps.
func (t *Trace) tidy(repeats string) error {
	if !slices.IsSortedFunc(t.Points, byTime) {
		slices.SortFunc(t.Points, byTime)
		t.note("the rows were not in order of time, and were sorted")
	}
	if err := t.mergeRepeats(repeats); err != nil {
		return err
	}
	if len(t.Points) < 2 || t.Span() < time.Second {
		return fmt.Errorf("a trace needs loads at two times a second or more apart, and this one has %s", plural(len(t.Points), "point"))
	}
	if t.Span() > MaxSpan {
		return fmt.Errorf("the trace runs from %s to %s, and may span at most %d days",
			t.Start().Format(time.DateOnly), t.Points[len(t.Points)-1].Time().Format(time.DateOnly), MaxSpan/day)
	}
	t.Step = medianStep(t.Points)
	t.nameGaps()
	return nil
}

func (t *Trace) mergeRepeats(how string) error {
	var repeated, differing int
	var first, firstDiffering time.Time
	merged := t.Points[:0]
	for rest := t.Points; len(rest) > 0; {
		point, n := rest[0], 1
		for n < len(rest) && rest[n].UnixMilli == point.UnixMilli {
			n++
		}
		if n > 1 {
			repeated, first = repeated+1, cmp.Or(first, point.Time())
			if slices.MinFunc(rest[:n], byLoad).Load != highest(rest[:n]) {
				differing, firstDiffering = differing+1, cmp.Or(firstDiffering, point.Time())
			}
			point.Load = mergers[how](rest[:n])
		}
		merged, rest = append(merged, point), rest[n:]
	}
	t.Points = merged
	switch {
	case how != "" || repeated == 0:
	case differing*10 > len(merged):
		// So many are no accident: a row for each host, or times that lost their seconds.
		return fmt.Errorf("%s with several different loads, first %s: give --repeats sum if the rows are parts of the load, such as hosts, or --repeats mean or max",
			plural(differing, "time"), firstDiffering.Format(time.RFC3339))
	case differing > 0:
		t.note("%s with several different loads, first %s: their mean is used (see --repeats, and --time-zone if clocks went back then)",
			plural(differing, "time"), firstDiffering.Format(time.RFC3339))
	default:
		t.note("%s repeated with the same load, first %s: each counts once", plural(repeated, "time"), first.Format(time.RFC3339))
	}
	return nil
}

// medianStep looks at a thousand or so intervals, spread over the trace.
func medianStep(points []Point) time.Duration {
	var steps []int64
	for i := 1; i < len(points); i += 1 + len(points)/1000 {
		steps = append(steps, points[i].UnixMilli-points[i-1].UnixMilli)
	}
	slices.Sort(steps)
	return time.Duration(steps[(len(steps)-1)/2]) * time.Millisecond
}

// isGap allows for a point or two that came late or not at all.
func (t *Trace) isGap(from, to Point) bool {
	return to.UnixMilli-from.UnixMilli > 3*max(t.Step, time.Second).Milliseconds()
}

func (t *Trace) nameGaps() {
	var gaps int
	var longest time.Duration
	var at time.Time
	for i, to := range t.Points[1:] {
		if from := t.Points[i]; t.isGap(from, to) {
			gaps++
			if length := to.Time().Sub(from.Time()); length > longest {
				longest, at = length, from.Time()
			}
		}
	}
	if gaps > 0 {
		t.note("%s in the data, the longest of %s from %s", plural(gaps, "gap"), longest, at.Format(time.RFC3339))
	}
}

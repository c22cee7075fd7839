package timeline

import (
	"cmp"
	"slices"
	"time"

	"github.com/tideline/tideline/schemas"
)

const (
	// maxSteps is about the width of a chart, in pixels that can be told apart.
	maxSteps = 720
	// MaxDecisions is how many of its latest decisions a Chart lists.
	MaxDecisions = 200
)

// Chart is a group over some time, in columns of equal length. Times are Unix
// seconds, and a nil value is unknown or does not apply.
type Chart struct {
	From    int64 `json:"from"`
	To      int64 `json:"to"`
	StepSec int64 `json:"stepSec"`
	// Partial says that some of the time has yet to be read from the log. Asking again reads more.
	Partial bool    `json:"partial"`
	Time    []int64 `json:"time"`
	// Each size is the highest of its step, but for LeastServing.
	LeastServing []*int32 `json:"leastServing"`
	Serving      []*int32 `json:"serving"`
	Target       []*int32 `json:"target"`
	Recommended  []*int32 `json:"recommended"`
	Minimum      []*int32 `json:"minimum"`
	Maximum      []*int32 `json:"maximum"`
	Scheduled    []*int32 `json:"scheduled"`
	Forecast     []*int32 `json:"forecast"`

	Signals map[string]*Signal `json:"signals"`
	// Decisions are the latest, oldest first, of DecisionCount in all.
	Decisions     []Decision `json:"decisions"`
	DecisionCount int        `json:"decisionCount"`
}

// Signal is a signal's smoothed value, as the decider compared it with its target.
type Signal struct {
	Mean   []*float32 `json:"mean"`
	Peak   []*float32 `json:"peak"`
	Target []*float32 `json:"target"`
}

// A canvas takes points in any order, and sums them up into a chart's steps.
type canvas struct {
	from, to, step int64
	steps          []point
	decisions      []Decision
	decisionCount  int
	partial        bool
}

// newCanvas is for points that each cover unit seconds.
func newCanvas(from, to, unit int64) *canvas {
	from = floor(from, unit)
	step := unit * max(1, (to-from+unit*maxSteps-1)/(unit*maxSteps))
	return &canvas{from: from, to: to, step: step, steps: make([]point, to/step-from/step+1)}
}

func (c *canvas) drawAll(points []point) {
	for i := range points {
		c.draw(&points[i])
	}
}

func (c *canvas) draw(p *point) {
	if p.At < c.from || p.At > c.to {
		return
	}
	// Steps are aligned to the clock, so that a live chart does not shimmer.
	c.steps[p.At/c.step-c.from/c.step].absorb(p)
	c.decisionCount += len(p.Decisions)
	if c.decisions = append(c.decisions, p.Decisions...); len(c.decisions) > 2*MaxDecisions {
		c.keepLatest()
	}
}

func (c *canvas) keepLatest() {
	slices.SortFunc(c.decisions, func(a, b Decision) int {
		return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Sequence, b.Sequence))
	})
	c.decisions = slices.Delete(c.decisions, 0, max(0, len(c.decisions)-MaxDecisions))
}

// columns are the steps that have data, with one empty step where the history has a gap.
func (c *canvas) columns() (columns []point) {
	longestPause := max(c.step, int64(schemas.Freshness/time.Second))
	for i, p := range c.steps {
		if p.Count == 0 {
			continue
		}
		p.At = max(c.from, floor(c.from, c.step)+int64(i)*c.step)
		if n := len(columns); n > 0 && p.At-columns[n-1].At > longestPause {
			columns = append(columns, point{At: columns[n-1].At + c.step})
		}
		columns = append(columns, p)
	}
	return columns
}

func (c *canvas) chart() *Chart {
	c.keepLatest()
	columns := c.columns()
	chart := &Chart{
		From: c.from, To: c.to, StepSec: c.step, Partial: c.partial, Time: make([]int64, len(columns)),
		Signals: map[string]*Signal{}, Decisions: c.decisions, DecisionCount: c.decisionCount,
	}
	for size, column := range [sizeCount]*[]*int32{
		leastServing: &chart.LeastServing, serving: &chart.Serving, target: &chart.Target, recommended: &chart.Recommended,
		minimum: &chart.Minimum, maximum: &chart.Maximum, scheduled: &chart.Scheduled, forecast: &chart.Forecast,
	} {
		*column = make([]*int32, len(columns))
		for i := range columns {
			if p := &columns[i]; p.Count > 0 && p.Sizes[size] != none {
				(*column)[i] = &p.Sizes[size]
			}
		}
	}
	for i, p := range columns {
		chart.Time[i] = p.At
		for _, value := range p.Signals {
			signal := chart.Signals[value.Signal]
			if signal == nil {
				signal = &Signal{make([]*float32, len(columns)), make([]*float32, len(columns)), make([]*float32, len(columns))}
				chart.Signals[value.Signal] = signal
			}
			signal.Mean[i], signal.Peak[i], signal.Target[i] = &value.Mean, &value.Peak, &value.Target
		}
	}
	return chart
}

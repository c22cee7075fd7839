// Package chart draws the runs of a simulation: as text, as SVG or as a web page.
package chart

import (
	"math"
	"time"

	"github.com/tideline/tideline/internal/simulate"
)

// axes are shared by all runs of a report, so that they compare by eye.
type axes struct {
	start time.Time
	span  time.Duration
	// top is a whole number of ticks, each of that many instances.
	top, tick float64
}

func axesOf(report *simulate.Report) axes {
	first, highest := report.Runs[0], 1.0
	for _, run := range report.Runs {
		highest = max(highest, run.PeakDemand, float64(run.MaxSize))
	}
	a := axes{start: first.Start, span: first.End.Sub(first.Start) + time.Second}
	decade := math.Pow10(max(0, int(math.Floor(math.Log10(highest/5)))))
	for _, factor := range []float64{10, 5, 2, 1} {
		if highest <= 5*factor*decade {
			a.tick = factor * decade
		}
	}
	a.top = math.Ceil(highest/a.tick) * a.tick
	return a
}

// share is how far along the time axis a moment lies, from 0 to 1.
func (a axes) share(t time.Time) float64 {
	return min(max(0, float64(t.Sub(a.start))/float64(a.span)), 1)
}

type timeTick struct {
	at    time.Time
	label string
}

// timeTicks are at most so many round times.
func (a axes) timeTicks(most int) (ticks []timeTick) {
	const day = 24 * time.Hour
	step := day * (1 + a.span/time.Duration(most)/day)
	for _, shorter := range []time.Duration{720, 360, 180, 60, 30, 15, 5, 1} {
		if a.span <= shorter*time.Minute*time.Duration(most) {
			step = shorter * time.Minute
		}
	}
	for at := a.start.Add(min(step, day) - 1).Truncate(min(step, day)); at.Sub(a.start) < a.span; at = at.Add(step) {
		layout := "15:04"
		if at.Hour() == 0 && at.Minute() == 0 {
			layout = "Jan 2"
		}
		ticks = append(ticks, timeTick{at, at.Format(layout)})
	}
	return ticks
}

func (a axes) caption() string {
	const layout = "2006-01-02 15:04"
	return a.start.Format(layout) + " to " + a.start.Add(a.span-time.Second).Format(layout) + " UTC"
}

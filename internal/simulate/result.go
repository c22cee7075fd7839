package simulate

import (
	"math"
	"time"
)

// maxPoints bounds a series. It has at least half as many, unless the run has fewer seconds.
const maxPoints = 2048

// Result is how one policy fared. Demand is in busy instances: 1 fills one instance.
type Result struct {
	// Name tells the run from those that it is compared with.
	Name  string    `json:"name"`
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	Figures
	// Notes say what was assumed.
	Notes []string `json:"notes,omitempty"`
	// Series has a point for each StepSec in which something is known.
	StepSec int64   `json:"stepSec"`
	Series  []Point `json:"series"`
}

// Figures sum a run up.
type Figures struct {
	// Seconds is how much time the figures cover.
	Seconds int64 `json:"seconds"`
	// InstanceHours count each instance from its creation. Cost is their price, if one was given.
	InstanceHours float64  `json:"instanceHours"`
	Cost          *float64 `json:"cost,omitempty"`
	// DemandHours is the work asked for, and Unserved the share of it, from 0 to 1, beyond the instances that served.
	DemandHours float64 `json:"demandHours"`
	Unserved    float64 `json:"unserved"`
	// OverloadedSec is the time in which some demand was unserved.
	OverloadedSec int64 `json:"overloadedSec"`
	// Created counts instances beyond those at the start.
	Created    int     `json:"created"`
	MinSize    int     `json:"minSize"`
	MaxSize    int     `json:"maxSize"`
	PeakDemand float64 `json:"peakDemand"`
}

// Point is one step of a series.
type Point struct {
	Time time.Time `json:"time"`
	// Demand, Size and Serving are means over the step.
	Demand     float64 `json:"demand"`
	PeakDemand float64 `json:"peakDemand"`
	Size       float64 `json:"size"`
	Serving    float64 `json:"serving"`
	// Shortfall is the most demand that was unserved in any second of the step.
	Shortfall float64 `json:"shortfall"`
}

// sums add seconds up, for one step of a series or for a whole run.
type sums struct {
	seconds, size, serving, overloaded      int64
	demand, unserved, peakDemand, shortfall float64
}

func (s *sums) add(o *sums) {
	s.seconds, s.size, s.serving, s.overloaded = s.seconds+o.seconds, s.size+o.size, s.serving+o.serving, s.overloaded+o.overloaded
	s.demand, s.unserved = s.demand+o.demand, s.unserved+o.unserved
	s.peakDemand, s.shortfall = max(s.peakDemand, o.peakDemand), max(s.shortfall, o.shortfall)
}

// A scorer takes a run second by second. Its steps double in length as the
// run goes on, so it needs neither the span beforehand nor more memory for a long one.
type scorer struct {
	start time.Time
	// A step lasts 1<<shift seconds.
	shift             uint
	steps             [maxPoints]sums
	last              int64
	size, created     int
	smallest, largest int
}

func newScorer(start time.Time, size int) *scorer {
	return &scorer{start: start, size: size, smallest: size, largest: size}
}

// add takes a second, counted from the start.
func (s *scorer) add(second int64, demand float64, size, serving int) {
	for s.last = max(s.last, second); s.last>>s.shift >= maxPoints; s.shift++ {
		for i := range maxPoints / 2 {
			s.steps[i] = s.steps[2*i]
			s.steps[i].add(&s.steps[2*i+1])
		}
		clear(s.steps[maxPoints/2:])
	}
	if size != s.size {
		s.created += max(0, size-s.size)
		s.size, s.smallest, s.largest = size, min(s.smallest, size), max(s.largest, size)
	}
	step := &s.steps[s.last>>s.shift]
	step.seconds, step.size, step.serving, step.demand = step.seconds+1, step.size+int64(size), step.serving+int64(serving), step.demand+demand
	if demand > step.peakDemand {
		step.peakDemand = demand
	}
	if short := demand - float64(serving); short > 1e-9 {
		step.overloaded, step.unserved, step.shortfall = step.overloaded+1, step.unserved+short, max(step.shortfall, short)
	}
}

// result prices an instance-hour at price, unless that is 0.
func (s *scorer) result(name string, price float64) *Result {
	r := &Result{Name: name, Start: s.start, End: s.at(s.last), StepSec: 1 << s.shift}
	var all sums
	for i := range s.steps {
		if step := &s.steps[i]; step.seconds > 0 {
			all.add(step)
			n := float64(step.seconds)
			r.Series = append(r.Series, Point{
				Time: s.at(int64(i) << s.shift), Demand: round(step.demand / n), PeakDemand: round(step.peakDemand),
				Size: round(float64(step.size) / n), Serving: round(float64(step.serving) / n), Shortfall: round(step.shortfall),
			})
		}
	}
	r.Figures = Figures{
		Seconds: all.seconds, InstanceHours: float64(all.size) / 3600, DemandHours: all.demand / 3600, OverloadedSec: all.overloaded,
		Created: s.created, MinSize: s.smallest, MaxSize: s.largest, PeakDemand: all.peakDemand,
	}
	if all.demand > 0 {
		r.Unserved = all.unserved / all.demand
	}
	if price > 0 {
		r.Cost = new(price * r.InstanceHours)
	}
	return r
}

func (s *scorer) at(second int64) time.Time { return time.Unix(s.start.Unix()+second, 0).UTC() }

func round(value float64) float64 { return math.Round(value*1e4) / 1e4 }

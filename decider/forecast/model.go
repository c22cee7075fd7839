package forecast

import "time"

const (
	// MaxHorizon is the furthest that a model looks ahead.
	MaxHorizon = time.Hour

	// LeastHistory is the minutes of load before the first forecast.
	LeastHistory = hour
	// staleMinutes is how long a forecast lasts when no load follows it.
	staleMinutes = 3
	// peakSeconds is the least time that a peak is averaged over, so that a blip is not one.
	peakSeconds = 8
	// hiddenDemand is the guess at the true load, over the load that saturated instances show.
	hiddenDemand = 1.3
	// largestLoad is above any real signal, and far enough below the range of a float32.
	largestLoad = 1e30
)

// Terms are what the policy asks of a forecast.
type Terms struct {
	// Horizon is the time from asking for an instance until it serves.
	Horizon time.Duration
	// Utilization is the share of an instance's capacity that the policy aims to use, above 0 and up to 1.
	Utilization float64
}

// Observation is a group's load over one window.
type Observation struct {
	// End is the wall time at which the window closed.
	End     time.Time
	Seconds int
	// Load is the mean total over the group, in the signal's unit.
	Load float64
	// Saturated says that the true load was higher than the instances could show.
	Saturated bool
}

// Model learns and forecasts one signal. Its zero value has no history.
type Model struct {
	state state
	// recent is a ring of the latest forecasts, indexed by minute.
	recent []prediction
}

// state is all of a Model that has a fixed size. Its layout is the checkpoint's.
type state struct {
	// History is how many minutes have had load, and Last is the latest of them, counted from 1970.
	History, Last int64
	// Lead is how many minutes after the latest one lies the minute that is forecast.
	Lead int64
	// Advice is the load to provision for, or 0.
	Advice float64

	Open       openMinute
	Averages   [len(averageMinutes)]float64
	Unit       mean
	Peaks      peaks
	Cycles     cycles
	Regression regression
	Overshoots overshoots
	Score      score
}

// openMinute gathers windows into a minute.
type openMinute struct {
	Minute       int64
	Seconds, Sum float64
	// Peak is the highest mean over a stretch of peakSeconds or more, and Latest the newest.
	Peak, Latest float64
	// StretchSeconds and StretchSum are the stretch that is not yet long enough.
	StretchSeconds, StretchSum float64
}

// Observe takes in a window. Time without windows is a gap, which teaches
// nothing, and so does a window with no seconds or an impossible load.
func (m *Model) Observe(o Observation, terms Terms) {
	end := o.End.Unix()
	if o.Seconds <= 0 || !(o.Load >= 0 && o.Load <= largestLoad) || end < int64(o.Seconds) {
		return
	}
	open := &m.state.Open
	seconds := min(o.Seconds, 60)
	// A wall clock that is set back a little must not make a minute count twice.
	if middle := (end - int64(seconds+1)/2) / 60; middle > open.Minute || middle < open.Minute-staleMinutes {
		m.turnTo(middle, terms)
	}
	open.add(float64(seconds), o.Load, o.Saturated)
	if end/60 > open.Minute {
		m.turnTo(end/60, terms)
	}
}

func (o *openMinute) add(seconds, load float64, saturated bool) {
	o.Seconds += seconds
	o.Sum += mul(load, seconds)
	o.StretchSeconds += seconds
	o.StretchSum += mul(load, seconds)
	if o.StretchSeconds >= peakSeconds {
		o.Latest = o.StretchSum / o.StretchSeconds
		o.Peak = max(o.Peak, o.Latest)
		o.StretchSeconds, o.StretchSum = 0, 0
		if saturated {
			o.Peak = max(o.Peak, mul(o.Latest, hiddenDemand))
		}
	}
}

// turnTo closes the open minute and opens another.
func (m *Model) turnTo(minute int64, terms Terms) {
	open := m.state.Open
	m.state.Open = openMinute{Minute: minute}
	if open.Seconds < peakSeconds {
		return
	}
	peaks := &m.state.Peaks
	load := peaks.plausible(open.Sum / open.Seconds)
	peak, latest := max(peaks.plausible(open.Peak), load), peaks.plausible(open.Latest)
	m.setHorizon(terms.Horizon)
	m.learn(open.Minute, load, peak)
	m.predict(open.Minute, load, latest, terms.Utilization)
}

// setHorizon drops the forecasts that were made for another horizon. What was learnt stays.
func (m *Model) setHorizon(horizon time.Duration) {
	if lead := leadFor(horizon); lead != m.state.Lead {
		m.state.Lead, m.recent = lead, make([]prediction, ringSize(lead))
	}
}

// leadFor is the first whole minute in which an instance serves, if it is asked for as a minute ends.
func leadFor(horizon time.Duration) int64 {
	return int64((min(max(horizon, 0), MaxHorizon)+time.Minute-1)/time.Minute) + 1
}

func ringSize(lead int64) int { return int(max(lead, holdMinutes)) }

// Load is the total load to provision for, at the policy's target, so that the
// group is ready for the coming horizon. There is none while the model has too
// little history, is not helping, or expects no more than there is already.
func (m *Model) Load(now time.Time) (load float64, ok bool) {
	age := now.Unix()/60 - m.state.Last
	if m.state.Advice == 0 || age > staleMinutes || age < -staleMinutes {
		return 0, false
	}
	return m.state.Advice, true
}

package collector

import (
	"math"

	"github.com/tideline/tideline/schemas"
)

const (
	// A shift is this many readings running beyond the noise. A one-second blip
	// can straddle two samples, so it takes three.
	shiftReadings = 3
	// Beyond the noise means this many deviations, and at least this share of the level.
	shiftDeviations = 2.5
	leastShift      = 0.05
	// The level and its noise are averaged over about this many readings.
	levelReadings = 15
	noiseReadings = 120
	// One blip in this many readings is left out of the load. More are load.
	blipReadings = 60
	// A young level's variance is at most this many times what its steps show.
	youngVariance = 4
	// A source is slow if most of about this many of its latest values were repeated.
	slowValues = 8
)

// A point is one second's load, in the terms of schemas.Load.
type point struct{ total, initializing, unreported float64 }

// whole is the load whoever carries it, which stays put as instances come, go or fall silent.
func (p point) whole() float64 { return p.total + p.unreported }

// A tally sums points.
type tally struct {
	sum point
	n   int
}

func (t *tally) add(p point) {
	t.sum.total += p.total
	t.sum.initializing += p.initializing
	t.sum.unreported += p.unreported
	t.n++
}

func (t *tally) mean() point {
	n := float64(t.n)
	return point{t.sum.total / n, t.sum.initializing / n, t.sum.unreported / n}
}

// A pace tells whether a signal's value changes less often than it is read.
type pace struct {
	value float64
	// repeats is 1 once the value has been read again, and share the average of that over values.
	repeats, share float64
}

func (p *pace) add(value float64) {
	if value == p.value {
		p.repeats = 1
		return
	}
	*p = pace{value: value, share: p.share + (p.repeats-p.share)/slowValues}
}

func (p *pace) slow() bool { return p.share > 0.5 }

// A level follows one signal from second to second, and tells a change of
// level from noise and from a blip.
type level struct {
	// variance is that of readings about the mean, which lags a trend. A shift must exceed it.
	mean, variance float64
	// zigzag is the variance of what one reading adds and the next takes back:
	// the noise that smoothing removes. Trends and steps have none. It is
	// relative to the mean, so that a peak's noise does not outlast the peak.
	zigzag float64
	// stepVariance is the variance as the steps between its first readings show it, of which a ramp has little.
	stepVariance float64
	// change is from the reading before last to the last.
	change float64
	seen   int
	last   point
	// run holds back the readings beyond the noise until they prove a shift or a blip.
	run       [shiftReadings]point
	runLength int
	runUp     bool
	// blipWait is the readings until another blip may be left out.
	blipWait int
	pace     pace

	// window sums the open window, and shifted the part of it since shift.
	window, shifted tally
	shift           schemas.Shift
}

// add takes the next reading, and says whether it confirms a surge.
func (l *level) add(p point) bool {
	l.pace.add(p.whole())
	l.blipWait = max(0, l.blipWait-1)
	deviation := p.whole() - l.mean
	beyond := l.seen > 0 && math.Abs(deviation) > l.threshold()
	if l.runLength > 0 && (!beyond || l.runUp != (deviation > 0)) {
		l.endBlip()
	}
	if !beyond {
		l.learn(p)
		return false
	}
	l.run[l.runLength], l.runUp = p, deviation > 0
	if l.runLength++; l.runLength < shiftReadings {
		return false
	}
	if l.fading() {
		l.runLength = copy(l.run[:], l.run[1:])
		return false
	}
	l.confirmShift()
	return l.runUp
}

// fading says whether a full run upwards is already falling back. Where clocks
// disagree, or samples are late, a one-second blip reaches into a third reading.
func (l *level) fading() bool {
	const keeps = 0.75
	before, last := l.run[shiftReadings-2].whole()-l.mean, l.run[shiftReadings-1].whole()-l.mean
	return l.runUp && last < keeps*before && before-last > l.threshold()
}

func (l *level) threshold() float64 {
	// Few readings understate the noise as often as not.
	caution := 1 + 4/float64(min(l.seen, noiseReadings))
	return max(shiftDeviations*caution*math.Sqrt(l.variance), leastShift*l.mean)
}

func (l *level) noise() float64 { return min(math.Sqrt(l.zigzag)*l.mean, math.Sqrt(l.variance)) }

func (l *level) learn(p point) {
	deviation := p.whole() - l.mean
	l.seen++
	l.mean += deviation / float64(min(l.seen, levelReadings))
	if l.seen > 1 {
		change, count := p.whole()-l.last.whole(), float64(min(l.seen-1, noiseReadings))
		l.variance += (deviation*deviation - l.variance) / count
		// With no calm past to stand out from, a ramp would pass for noise, and hide every shift for minutes.
		if l.seen < noiseReadings {
			l.stepVariance += (change*change/2 - l.stepVariance) / count
			l.variance = min(l.variance, youngVariance*l.stepVariance)
		}
		var undone float64
		if l.mean > 0 {
			undone = -(change / l.mean) * (l.change / l.mean)
		}
		l.zigzag, l.change = max(0, l.zigzag+(undone-l.zigzag)/count), change
	}
	l.last = p
	l.window.add(p)
	if l.shift != "" {
		l.shifted.add(p)
	}
}

func (l *level) endBlip() {
	if l.blipWait > 0 {
		for _, p := range l.run[:l.runLength] {
			l.learn(p)
		}
	}
	l.runLength, l.blipWait = 0, blipReadings
}

func (l *level) confirmShift() {
	for _, p := range l.run {
		l.window.add(p)
	}
	// The first reading may hold only a part of the change. Of the other two,
	// the one nearer the old level is the surer.
	sure, other := l.run[shiftReadings-1], l.run[shiftReadings-2]
	if (other.whole() < sure.whole()) == l.runUp {
		sure = other
	}
	l.mean, l.last, l.change, l.runLength = sure.whole(), sure, 0, 0
	l.shift, l.shifted = schemas.Drop, tally{}
	if l.runUp {
		l.shift = schemas.Surge
	}
	l.shifted.add(sure)
}

// close fills in the load of the window that ends, and opens the next.
func (l *level) close(load *schemas.Load) {
	if l.window.n == 0 {
		l.window.add(l.last) // every reading was held back
	}
	mean := l.window.mean()
	load.Seconds, load.Noise, load.Slow = l.window.n, l.noise(), l.pace.slow()
	load.Total, load.Initializing, load.Unreported = mean.total, mean.initializing, mean.unreported
	if l.shift != "" {
		mean = l.shifted.mean()
		load.Shift, load.Level, load.WarmLevel = l.shift, mean.total, max(0, mean.whole()-mean.initializing)
	}
	l.window, l.shift = tally{}, ""
}

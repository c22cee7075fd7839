package decider

import (
	"math"
	"time"
)

const (
	// A scatter is averaged over scatterValues. The first count as if there had been fewestValues.
	scatterValues = 240
	fewestValues  = 30
	// One value counts for at most scatterGrowth deviations plus scatterStart
	// of the load, so that a few clean steps are not taken for noise.
	scatterGrowth = 3
	scatterStart  = 0.01
	// Load is calm up to a deviation between minutes of calmShare of its level, and wholly rough from roughShare.
	calmShare  = 0.02
	roughShare = 0.04
	// noiseDeviations is how far load may rise and still be noise, and dipDeviations how far it may fall.
	noiseDeviations = 4
	dipDeviations   = 6
	// A dip is followed with a time constant of lingerPeriods stabilization
	// periods, and at most longestLinger. The deepest is over in about twice that.
	lingerPeriods = 3
	longestLinger = 30 * time.Minute
	// wholeMinute leaves room for windows that close a little early.
	wholeMinute = 55
)

// A scatter measures how far a series strays from a straight line, so a steady trend is not noise.
type scatter struct {
	// Deviation is about the standard deviation of one value, and Level the average value.
	Deviation float64 `json:"deviation"`
	Level     float64 `json:"level"`
	Count     float64 `json:"count"`
	// Last and Before are the two latest values.
	Last   float64 `json:"last"`
	Before float64 `json:"before"`
}

func (s *scatter) add(value float64) {
	s.Count = min(s.Count+1, scatterValues)
	s.Level += (value - s.Level) / s.Count
	if s.Count > 2 {
		bend := math.Abs((value-s.Last)-(s.Last-s.Before)) / 2
		bend = min(bend, float64(scatterGrowth*s.Deviation)+float64(scatterStart*min(value, s.Last)))
		s.Deviation += (bend - s.Deviation) / max(s.Count, fewestValues)
	}
	s.Last, s.Before = value, s.Last
}

// share is the deviation as a share of the level.
func (s *scatter) share() float64 {
	if s.Level == 0 {
		return 0
	}
	return min(s.Deviation/s.Level, 1)
}

// roughness is the noise that the collector's, from one second to the next,
// does not show: that of slower swings, and of sources that report less often.
type roughness struct {
	Windows scatter `json:"windows"`
	Minutes scatter `json:"minutes"`
	// Open is the minute that is being filled.
	Open bucket `json:"open"`
}

// add takes a window, and the load that it closed on.
func (r *roughness) add(window bucket, closing float64) {
	r.Windows.add(closing)
	if r.Open = blend(r.Open, window); r.Open.Seconds >= wholeMinute {
		r.Minutes.add(r.Open.Warm)
		r.Open = bucket{}
	}
}

// degree goes from 0 for calm load to 1 for rough load.
func (r *roughness) degree() float64 {
	return min(max((r.Minutes.share()-calmShare)/(roughShare-calmShare), 0), 1)
}

// exceeds says whether a load lies above another by at least the noise.
func (r *roughness) exceeds(load, usual float64) bool {
	return load >= usual*(1+float64(noiseDeviations*max(r.Windows.share(), r.Minutes.share())))
}

// linger is how much of a dip in the smoothed load is still in doubt after some
// more seconds. Rough load comes back from its dips faster than instances do.
func (r *roughness) linger(dip, seconds float64, stabilization time.Duration) float64 {
	period := min(time.Duration(lingerPeriods)*stabilization, longestLinger).Seconds()
	if period <= seconds {
		return 0
	}
	// The deviation in the sum ends in finite time what would otherwise only fade.
	dip -= (dip + r.Minutes.Deviation) * seconds / period
	return max(0, min(dip, dipDeviations*r.Minutes.Deviation*r.degree()))
}

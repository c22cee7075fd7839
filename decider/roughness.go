package decider

import (
	"math"
	"time"
)

const (
	// Roughness is averaged over roughMinutes. The first minutes count as if there had been fewestMinutes.
	roughMinutes  = 240
	fewestMinutes = 30
	// One minute counts for at most roughGrowth deviations plus roughStart of
	// the load, so that a few clean steps are not taken for noise.
	roughGrowth = 3
	roughStart  = 0.01
	// Load is calm up to a deviation of calmShare of its level, and wholly rough from roughShare.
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

// roughness measures the noise from one minute to the next, which the
// collector's, from one second to the next, does not show. A steady trend is not noise.
type roughness struct {
	// Deviation is about the standard deviation of a minute's mean, and Level the average of those means.
	Deviation float64 `json:"deviation"`
	Level     float64 `json:"level"`
	Minutes   float64 `json:"minutes"`
	// Open is the minute that is being filled. Last and Before are the means of the two before it.
	Open   bucket  `json:"open"`
	Last   float64 `json:"last"`
	Before float64 `json:"before"`
}

func (r *roughness) add(b bucket) {
	if r.Open = blend(r.Open, b); r.Open.Seconds < wholeMinute {
		return
	}
	mean := r.Open.Warm
	r.Minutes = min(r.Minutes+1, roughMinutes)
	r.Level += (mean - r.Level) / r.Minutes
	if r.Minutes > 2 {
		bend := math.Abs((mean-r.Last)-(r.Last-r.Before)) / 2
		bend = min(bend, float64(roughGrowth*r.Deviation)+float64(roughStart*min(mean, r.Last)))
		r.Deviation += (bend - r.Deviation) / max(r.Minutes, fewestMinutes)
	}
	r.Open, r.Last, r.Before = bucket{}, mean, r.Last
}

// share is the deviation as a share of the level.
func (r *roughness) share() float64 {
	if r.Level == 0 {
		return 0
	}
	return min(r.Deviation/r.Level, 1)
}

// degree goes from 0 for calm load to 1 for rough load.
func (r *roughness) degree() float64 {
	return min(max((r.share()-calmShare)/(roughShare-calmShare), 0), 1)
}

// exceeds says whether a load lies above another by at least the noise.
func (r *roughness) exceeds(load, usual float64) bool {
	return load >= usual*(1+float64(noiseDeviations*r.share()))
}

// linger is how much of a dip in the smoothed load is still in doubt after some
// more seconds. Rough load comes back from its dips faster than instances do.
func (r *roughness) linger(dip, seconds float64, stabilization time.Duration) float64 {
	period := min(time.Duration(lingerPeriods)*stabilization, longestLinger).Seconds()
	if period <= seconds {
		return 0
	}
	// The deviation in the sum ends in finite time what would otherwise only fade.
	dip -= (dip + r.Deviation) * seconds / period
	return max(0, min(dip, dipDeviations*r.Deviation*r.degree()))
}

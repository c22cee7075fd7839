package decider

import (
	"math"
	"slices"
	"time"

	"github.com/tideline/tideline/schemas"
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
	// Load has no noise once it has kept within straightShare of a straight
	// line for longer than slowestReport, the most seconds that a source may take.
	straightShare = 0.001
	slowestReport = 60
	// noiseDeviations is how far load may rise or fall and still be noise.
	noiseDeviations = 4
	// A dip is in doubt for lingerPeriods stabilization periods, and at most longestLinger.
	lingerPeriods = 2
	longestLinger = 20 * time.Minute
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

func (s *scatter) bend(value float64) float64 { return math.Abs((value-s.Last)-(s.Last-s.Before)) / 2 }

// add takes the next value. If it is known to be clean, its bend is not noise.
func (s *scatter) add(value float64, clean bool) {
	s.Count = min(s.Count+1, scatterValues)
	s.Level += (value - s.Level) / s.Count
	if s.Count > 2 {
		bend := min(s.bend(value), float64(scatterGrowth*s.Deviation)+float64(scatterStart*min(value, s.Last)))
		if clean {
			bend = 0
		}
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
	// Straight is the seconds for which the load has kept to a straight line.
	Straight float64 `json:"straight,omitzero"`
	// Clean is how many more minutes bend only for the step that ended such a line.
	Clean int `json:"clean,omitzero"`
	// Highs is the highest smoothed load of each of the last minutes, the open one last.
	Highs []float32 `json:"highs,omitempty"`
}

// add takes a window, and the load that it closed on. No load and saturated
// CPU are flat however rough the demand is.
func (r *roughness) add(window bucket, closing float64, load *schemas.Load) {
	r.Straight += window.Seconds
	repeated := closing == r.Windows.Last && closing > 0
	if load.Saturated || !repeated && r.Windows.bend(closing) >= straightShare*closing {
		r.Straight = 0
	}
	if r.noiseless() {
		r.Clean = 4
	}
	// A slow source's report may last for several windows, and counts once.
	if !repeated || !load.Slow || r.noiseless() {
		r.Windows.add(closing, false)
	}
	if r.Open = blend(r.Open, window); r.Open.Seconds >= wholeMinute {
		r.Minutes.add(r.Open.Warm, r.Clean > 0)
		r.Open, r.Clean, r.Highs = bucket{}, max(0, r.Clean-1), append(r.Highs, 0)
	}
}

func (r *roughness) noiseless() bool { return r.Straight > slowestReport }

// degree goes from 0 for calm load to 1 for rough load.
func (r *roughness) degree() float64 {
	if r.noiseless() {
		return 0
	}
	return min(max((r.Minutes.share()-calmShare)/(roughShare-calmShare), 0), 1)
}

// linger takes the smoothed load, and returns how much of its recent fall is
// still in doubt. Rough load comes back from its dips faster than instances do.
func (r *roughness) linger(smoothed float64, stabilization time.Duration) float64 {
	minutes := int(min(time.Duration(lingerPeriods)*stabilization, longestLinger) / time.Minute)
	r.Highs = slices.Delete(r.Highs, 0, max(0, len(r.Highs)-minutes))
	if len(r.Highs) == 0 {
		return 0
	}
	open := &r.Highs[len(r.Highs)-1]
	*open = max(*open, float32(smoothed))
	return max(0, min(float64(slices.Max(r.Highs))-smoothed, noiseDeviations*r.Minutes.Deviation*r.degree()))
}

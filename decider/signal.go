package decider

import (
	"math"
	"slices"
	"time"

	"github.com/tideline/tideline/decider/forecast"
	"github.com/tideline/tideline/schemas"
)

// Products are wrapped in float64() throughout this package. That keeps a
// compiler from fusing them into a sum, which would round differently on arm64.

const (
	// Load is smoothed over this many windows, and at most longestSmoothing.
	smoothedWindows  = 6
	longestSmoothing = 60 * time.Second
	// Noisy load is smoothed up to noisyStretch times as long, to bring the
	// error of its mean down to steadyError, since a peak of errors ratchets up.
	noisyStretch = 5
	steadyError  = 0.03
	// slowStretch takes its place for a slow source, which may have only one report a minute.
	slowStretch = 8
	// A window of surgeSeconds or more that lies unseenRise above the smoothed load is a surge.
	surgeSeconds = 3
	unseenRise   = 0.1
	// saturationStep is the growth that saturated CPU asks for at least.
	saturationStep = 1.5
	// ceilingShare is the mean CPU from which the true demand is hidden.
	ceilingShare = 0.95
	// maxNeed is beyond every limit, and keeps an absurd load within an int.
	maxNeed = 1_000_000
)

// sizeFor rounds up, but never for the error of a float: 4.2 over 0.6 is 7.
func sizeFor(instances float64) int { return int(min(max(0, math.Ceil(instances-1e-6)), maxNeed)) }

// A bucket is the mean load of some seconds.
type bucket struct {
	Seconds float64 `json:"s"`
	Total   float64 `json:"t"`
	Warm    float64 `json:"w"`
}

// A signal is what the decider remembers of one of the policy's signals.
type signal struct {
	Name    string `json:"name"`
	Measure string `json:"measure"`
	// Recent are the latest windows, oldest first. It is empty while the signal is missing.
	Recent []bucket `json:"recent,omitempty"`
	// Smoothed is their mean.
	Smoothed bucket `json:"smoothed,omitzero"`
	// Surge is the mean since a surge, until Smoothed has caught up with it.
	Surge bucket `json:"surge,omitzero"`
	// Lingering is how far the warm load counts as above Smoothed, after a fall that may be noise.
	Lingering float64 `json:"lingering,omitzero"`
	// Saturated is the seconds for which CPU has been at its ceiling.
	Saturated float64 `json:"saturated,omitzero"`
	// Roughness and Forecast outlive gaps in the load.
	Roughness roughness      `json:"roughness,omitzero"`
	Forecast  forecast.Model `json:"forecast"`
}

func (s *signal) missing() bool { return len(s.Recent) == 0 }

func (s *signal) forgetLoad() { s.Recent, s.Smoothed, s.Surge = s.Recent[:0], bucket{}, bucket{} }

// observe takes the signal's part of a window, which is nil if it has none.
func (s *signal) observe(spec *schemas.Signal, load *schemas.Load, file *schemas.Group) {
	if load == nil || load.Seconds == 0 {
		s.forgetLoad()
		return
	}
	latest := bucket{float64(load.Seconds), load.Total, load.WarmTotal()}
	level := bucket{2, load.Level, load.WarmLevel}
	if load.Shift == "" {
		level = latest
	}
	if s.Saturated += latest.Seconds; !load.Saturated {
		s.Saturated = 0
	}
	s.Roughness.add(latest, level.Warm, load)
	span := s.span(load, smoothing(file).Seconds())
	switch {
	case load.Shift == schemas.Drop && s.beyondNoise(s.Smoothed.Warm-level.Warm):
		s.forgetLoad()
		latest = level
	case (load.Shift == schemas.Surge || s.roseUnseen(load)) && s.beyondNoise(level.Warm-s.Smoothed.Warm):
		s.Surge = level
	case s.Surge.Seconds >= span, level.Warm <= s.Smoothed.Warm:
		s.Surge = bucket{}
	case s.Surge.Seconds > 0:
		s.Surge = blend(s.Surge, latest)
	}
	s.Recent = append(s.Recent, latest)
	s.Smoothed = bucket{}
	for i, b := range slices.Backward(s.Recent) {
		b.Seconds = min(b.Seconds, span-s.Smoothed.Seconds)
		if s.Smoothed = blend(s.Smoothed, b); s.Smoothed.Seconds >= span-1e-9 {
			s.Recent = slices.Delete(s.Recent, 0, i)
			break
		}
	}
	s.Lingering = s.Roughness.linger(s.Smoothed.Warm, file.AutoscalingPolicy.Stabilization())
	// A per-group metric may take the group to zero, which nothing should put
	// off. A slow source's swings have been smoothed away instead.
	if spec.Kind.PerGroup() || load.Slow {
		s.Lingering = 0
	}
}

// span is the seconds to smooth over: the usual ones, up to twice as many
// for rough load, or more still if its readings are few or noisy.
func (s *signal) span(load *schemas.Load, usual float64) float64 {
	var noisy float64
	if mean := max(s.Smoothed.Total, load.Total); mean > 0 {
		noisy = min(valuesToAverage(load.Noise/mean), noisyStretch*usual)
	}
	rough := s.Roughness.degree()
	if load.Slow && rough > 0 {
		noisy = max(noisy, min(60*valuesToAverage(s.Roughness.Minutes.share()), slowStretch*usual))
	}
	return max(float64(usual*(1+rough)), noisy)
}

// valuesToAverage is how many values with some relative noise have a mean that is within steadyError.
func valuesToAverage(noise float64) float64 { return noise * noise / (steadyError * steadyError) }

// beyondNoise says whether a distance from the smoothed load is too far to be noise.
func (s *signal) beyondNoise(distance float64) bool {
	return distance >= noiseDeviations*s.Roughness.Windows.share()*s.Smoothed.Warm
}

// roseUnseen says that a whole window lies far above the smoothed load, though
// the collector saw no surge: the rise was gradual, or came as it restarted.
func (s *signal) roseUnseen(load *schemas.Load) bool {
	rise := load.WarmTotal() - s.Smoothed.Warm
	return !s.missing() && load.Shift == "" && s.Surge.Seconds == 0 && load.Seconds >= surgeSeconds &&
		rise > max(unseenRise*s.Smoothed.Warm, noiseDeviations*load.Noise)
}

// saturated says whether CPU is at its ceiling by more than noise: because it
// has been there for longer than any one report lasts, or has risen far to get there.
func (s *signal) saturated(load *schemas.Load, warm int) bool {
	full := float64(warm)
	return load.Saturated && (s.Saturated > slowestReport || s.Smoothed.Warm >= ceilingShare*full || s.beyondNoise(full-s.Smoothed.Warm))
}

func blend(a, b bucket) bucket {
	seconds := a.Seconds + b.Seconds
	share := b.Seconds / seconds
	return bucket{seconds, a.Total + float64((b.Total-a.Total)*share), a.Warm + float64((b.Warm-a.Warm)*share)}
}

// An ask is the size that one signal asks for.
type ask struct {
	Missing bool `json:"missing,omitzero"`
	// Value is the mean for an instance, or a per-group metric's own.
	Value float64 `json:"value"`
	// Need goes by smoothed load, and enters the history.
	Need int `json:"need"`
	// Silent is how many instances count as at the target, if that is what Need rests on.
	Silent int `json:"silent,omitzero"`
	// Noisy says that Need allows for a recent fall being noise.
	Noisy bool `json:"noisy,omitzero"`
	// Guess goes by a surge or by saturation, which GuessRule names. It stays out of the history.
	Guess     int          `json:"guess,omitzero"`
	GuessRule schemas.Rule `json:"guessRule,omitempty"`
	// Forecast goes by the load that is expected. It counts only for a predictive signal.
	Forecast int `json:"forecast,omitzero"`
}

// sizes are the group's own, as the signals see them.
type sizes struct {
	// current is the target size. For a group that only recommends, it is the machines that report.
	current int
	// founded is the part of current that does not rest on a guess.
	founded int
	warm    int
}

// ask works out the signal's need from its smoothed load and from the last window's part of it.
func (s *signal) ask(spec *schemas.Signal, load *schemas.Load, group sizes) ask {
	switch {
	case group.current == 0 && !spec.Kind.PerGroup():
		return ask{} // no instance is there to report
	case s.missing():
		return ask{Missing: true, Need: group.current}
	case group.current == 0 && spec.Kind == schemas.KindGroupUtilization:
		if load.Value > 0 {
			return ask{Value: load.Value, Need: 1}
		}
		return ask{}
	}
	a := ask{Value: s.Smoothed.Total, Need: sizeFor(s.Smoothed.Warm / spec.Target)}
	if spec.Kind != schemas.KindGroupAssignment {
		s.allowForOthers(&a, spec, load, group)
	}
	// Lingering load keeps instances, and never asks for more.
	if lingering := min(sizeFor((s.Smoothed.Warm+s.Lingering)/spec.Target), group.current); lingering > a.Need {
		a.Need, a.Silent, a.Noisy = lingering, 0, true
	}
	if surge := sizeFor(s.Surge.Warm / spec.Target); surge > a.Need {
		a.Guess, a.GuessRule, a.Value = surge, schemas.RuleSurge, s.Surge.Warm
		if surge < group.current {
			a.GuessRule = schemas.RuleSignal // it can only limit a scale-in, as any load does
		}
		if spec.Kind != schemas.KindGroupAssignment {
			a.Value /= float64(max(1, group.warm))
		}
	}
	if step := sizeFor(float64(saturationStep * float64(group.warm))); s.saturated(load, group.warm) && step > max(a.Need, a.Guess) {
		a.Guess, a.GuessRule = step, schemas.RuleSaturation
	}
	return a
}

// allowForOthers brings in the initializing and the silent instances, which can keep a size but never raise it.
func (s *signal) allowForOthers(a *ask, spec *schemas.Signal, load *schemas.Load, group sizes) {
	reported := s.Smoothed.Total / spec.Target
	a.Need = max(a.Need, min(sizeFor(reported), group.current))
	// Instances that a guess asked for are silent while they boot, which must not make the guess history.
	silent := max(0, group.founded-load.Reporting)
	if withSilent := min(sizeFor(reported+float64(silent)), group.founded); withSilent > a.Need {
		a.Need, a.Silent = withSilent, silent
	}
	switch {
	case spec.Kind == schemas.KindGroupUtilization:
		a.Value = load.Value
		return
	case group.warm > 0 && s.Smoothed.Warm > 0:
		a.Value = s.Smoothed.Warm / float64(group.warm)
	default:
		a.Value = s.Smoothed.Total / float64(max(1, load.Reporting))
	}
	a.Need = max(a.Need, 1)
}

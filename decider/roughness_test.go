package decider

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tideline/tideline/schemas"
)

// A roughSignal is a signal with a target of 0.5, in a group of 100.
type roughSignal struct {
	signal
	spec schemas.Signal
	file schemas.Group
}

// newRoughSignal has had four hours of a load of 20, with a deviation from minute to minute and from window to window.
func newRoughSignal(kind schemas.SignalKind, deviation float64) *roughSignal {
	s := &roughSignal{spec: schemas.Signal{Kind: kind, Target: 0.5}, file: schemas.Group{AutoscalingPolicy: &schemas.Policy{}}}
	random := rand.New(rand.NewPCG(1, 1))
	for range 240 {
		level := 20 + deviation*random.NormFloat64()
		for range 6 {
			s.window(schemas.Load{Total: level + deviation*random.NormFloat64()}, 100)
		}
	}
	s.minutes(2, 20)
	return s
}

func (s *roughSignal) window(load schemas.Load, warm int) ask {
	load.Seconds, load.Reporting = 10, 100
	s.observe(&s.spec, &load, &s.file)
	return s.ask(&s.spec, &load, sizes{current: 100, founded: 100, warm: warm})
}

func (s *roughSignal) minutes(count int, total float64) (last ask) {
	for i := range 6 * count {
		last = s.window(schemas.Load{Total: total * (1 - 0.01*float64(i%2))}, 100) // never quite free of noise
	}
	return last
}

func TestRoughnessMeasuresNoiseAndNotTrendsOrSteps(t *testing.T) {
	assert.InDelta(t, 3, newRoughSignal(schemas.KindCPU, 3).Roughness.Minutes.Deviation, 1)

	for name, load := range map[string]func(int) float64{
		"trend": func(minute int) float64 { return float64(10 + minute) },
		"steps": func(minute int) float64 { return float64(1 + 30*(minute/10%2)) },
	} {
		var r roughness
		for minute := range 600 {
			r.add(bucket{Seconds: 60, Warm: load(minute)}, load(minute), &schemas.Load{})
			assert.Zero(t, r.degree(), "%s, minute %d", name, minute)
		}
	}
}

func TestOnlyRoughLoadLingersAndForTwentyMinutes(t *testing.T) {
	assert.Equal(t, 4, newRoughSignal(schemas.KindCPU, 0.2).minutes(1, 2).Need, "calm")
	assert.Zero(t, newRoughSignal(schemas.KindGroupAssignment, 3).minutes(2, 0).Need, "a queue")

	s := newRoughSignal(schemas.KindCPU, 3)
	dip := s.minutes(5, 2)
	assert.True(t, dip.Noisy)
	assert.Greater(t, dip.Need, 20)
	assert.Equal(t, 4, s.minutes(18, 2).Need)

	s = newRoughSignal(schemas.KindCPU, 3)
	s.file.AutoscalingPolicy.StabilizationPeriodSec = new(0)
	assert.Equal(t, 4, s.minutes(2, 2).Need, "without stabilization")
}

func TestASurgeMustExceedTheRoughness(t *testing.T) {
	surge := func(deviation, level float64) int {
		load := schemas.Load{Total: 20, Shift: schemas.Surge, Level: level, WarmLevel: level}
		s := newRoughSignal(schemas.KindCPU, deviation)
		s.window(load, 100)
		return sizeFor(s.Surge.Warm / s.spec.Target)
	}
	assert.Equal(t, 52, surge(0, 26))
	assert.Zero(t, surge(3, 26))
	assert.Equal(t, 80, surge(3, 40))
}

func TestSaturationWithinTheRoughnessMustLast(t *testing.T) {
	full := schemas.Load{Total: 28, Saturated: true}
	assert.Equal(t, schemas.RuleSaturation, newRoughSignal(schemas.KindCPU, 0).saturatedAfter(1, full))
	assert.Empty(t, newRoughSignal(schemas.KindCPU, 3).saturatedAfter(1, full))
	assert.Equal(t, schemas.RuleSaturation, newRoughSignal(schemas.KindCPU, 3).saturatedAfter(12, full))
}

// saturatedAfter is the rule of the guess after some windows in which every warm instance was full.
func (s *roughSignal) saturatedAfter(windows int, load schemas.Load) (rule schemas.Rule) {
	s.spec.Target = 0.9
	for range windows {
		rule = s.window(load, int(load.Total)).GuessRule
	}
	return rule
}

package collector

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tideline/tideline/schemas"
)

// follow gives a new level some readings, and returns the seconds at which it saw a surge and its load at the end.
func follow(seconds int, reading func(second int) float64) (surges []int, load schemas.Load) {
	var l level
	for second := range seconds {
		if l.add(point{total: reading(second)}) {
			surges = append(surges, second)
		}
	}
	l.close(&load)
	return surges, load
}

func TestAStepInTheFirstReadingsIsASurgeAndNotNoise(t *testing.T) {
	for at := 1; at < 6; at++ {
		surges, load := follow(30, func(second int) float64 {
			switch {
			case second < at:
				return 2
			case second < 20:
				return 10
			}
			return 12
		})
		assert.Equal(t, []int{at + 2, 22}, surges)
		assert.Zero(t, load.Noise)
	}
}

func TestNoiseIsBlindToTrendsAndSteps(t *testing.T) {
	for name, course := range map[string]func(int) float64{
		"steady": func(int) float64 { return 100 },
		"ramp":   func(s int) float64 { return 100 + 0.3*float64(s) },
		"step":   func(s int) float64 { return float64(100 + 50*(s/250)) },
	} {
		_, load := follow(300, course)
		assert.Zero(t, load.Noise, name)

		random := rand.New(rand.NewPCG(1, 1))
		_, load = follow(300, func(s int) float64 { return course(s) * (1 + 0.02*random.NormFloat64()) })
		assert.InDelta(t, 0.02, load.Noise/course(299), 0.006, name)
	}
}

func TestASourceThatRepeatsItsValuesIsSlow(t *testing.T) {
	for every, slow := range map[int]bool{1: false, 2: true, 60: true, 300: false} {
		_, load := follow(600, func(s int) float64 { return float64(100 + s/every) })
		assert.Equal(t, slow, load.Slow, "a value every %d s", every)
	}
}

package collector

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tideline/tideline/schemas"
)

func TestARampAtTheStartIsNotTakenForNoise(t *testing.T) {
	var l level
	var shifts []schemas.Shift
	for _, total := range []float64{0.32, 0.41, 0.53, 0.87, 1, 1, 2, 2, 2, 2, 2, 2.97, 3, 3, 3, 2.42, 1.43, 0.65, 0.47, 0.47, 0.46} {
		l.add(point{total: total})
		var load schemas.Load
		if l.close(&load); load.Shift != "" {
			shifts = append(shifts, load.Shift)
		}
	}

	assert.Contains(t, shifts, schemas.Surge)
	assert.Contains(t, shifts, schemas.Drop)
	assert.Less(t, l.noise(), 0.5)
}

func TestNoiseAtTheStartIsMeasuredInFull(t *testing.T) {
	random, sum := rand.New(rand.NewPCG(1, 2)), 0.0
	const runs = 200
	for range runs {
		var l level
		for range 60 {
			l.add(point{total: 10 + 2*random.NormFloat64()})
		}
		sum += l.noise()
	}

	assert.InDelta(t, 2, sum/runs, 0.2)
}

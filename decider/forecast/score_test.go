package forecast

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTrust(t *testing.T) {
	for name, c := range map[string]struct {
		full ledger
		want float64
	}{
		"saves nothing":         {ledger{Capacity: 1100, Unserved: 5}, 0},
		"saves too little":      {ledger{Capacity: 1100, Unserved: 4.99}, 0},
		"pays for itself":       {ledger{Capacity: 1100, Unserved: 1}, 1},
		"costs twice the limit": {ledger{Capacity: 1000 + 2*budget*1000, Unserved: 1}, 0.5},
	} {
		without := ledger{Capacity: 1000, Unserved: 5}
		s := score{Plans: [planCount]ledger{planReactive: without, planExpected: without, planFull: c.full}}
		assert.InDelta(t, c.want, s.trust(), 1e-12, name)
	}
}

func TestTheMarginMustBeatALowerTarget(t *testing.T) {
	without, with := ledger{Capacity: 1000, Unserved: 50}, ledger{Capacity: 1500, Unserved: 4}
	plans := [planCount]ledger{planReactive: without, planExpected: without, planFull: with, planAfforded: with}
	for name, c := range map[string]struct {
		score score
		want  float64
	}{
		"wins clearly":        {score{Minutes: evidence, Plans: plans, LowerTarget: 10}, 1},
		"wins, but not by 2¼": {score{Minutes: evidence, Plans: plans, LowerTarget: 8}, 0},
		"too early to say":    {score{Minutes: day, Plans: plans}, 1},
	} {
		assert.InDelta(t, c.want, c.score.trust(), 1e-12, name)
	}
}

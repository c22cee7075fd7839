package forecast_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSilentForTheFirstHour(t *testing.T) {
	r := play(func(m int) float64 { return float64(10 + m*m) }, 2*hour)

	assert.Zero(t, slices.Max(r.advice[:hour]))
	assert.Positive(t, slices.Max(r.advice[hour:]), "a steep rise is foreseen once the hour is over")
	assert.False(t, play(steady, hour-1).model.Report().Ready)
	assert.True(t, play(steady, hour).model.Report().Ready)
}

func TestSteadyLoadCostsNothing(t *testing.T) {
	assert.Zero(t, slices.Max(play(steady, 3*day).advice))
	assert.Less(t, play(shape(steady).noisy(0.05), 3*day).extraCost(0, 3*day), 0.005)
}

func TestDailyRiseIsForeseen(t *testing.T) {
	for _, late := range []int{0, 1, 2, 3, 4} {
		r := play(shape(func(m int) float64 { return office(m + day - late) }).noisy(0.03), 6*day)

		assert.Positive(t, r.shortMinutes(0, day), "the first morning is a surprise")
		assert.Zero(t, r.shortMinutes(3*day, 6*day), "rise at 09:0%d", late)
		assert.Less(t, r.extraCost(3*day, 6*day), 0.05)
	}
}

func TestHourlyBurstIsForeseen(t *testing.T) {
	r := play(shape(func(m int) float64 {
		if m%hour >= 20 && m%hour < 24 {
			return 40
		}
		return 10
	}).noisy(0.03), day)

	assert.Zero(t, r.shortMinutes(6*hour, day))
	assert.Less(t, r.advice[day-10], 15.0, "little is held between bursts")
}

func TestWeeklyCycleIsLearnt(t *testing.T) {
	r := play(shape(func(m int) float64 {
		if m%week >= 5*day {
			return 10
		}
		return office(m)
	}).noisy(0.03), 4*week)

	assert.Zero(t, r.shortMinutes(2*week, 4*week), "Mondays included")
	saturday, monday := 3*week+5*day+9*hour, 3*week+9*hour
	assert.Greater(t, slices.Max(r.advice[monday-10:monday-4]), 35.0)
	assert.Less(t, slices.Max(r.advice[saturday+15:saturday+7*hour]), 13.0)
	assert.Less(t, r.extraCost(3*week+5*day, 4*week), 0.08)
}

func TestMarginFollowsTheErrors(t *testing.T) {
	// Bursts come at random, but only in the afternoon.
	load := func(m int) float64 {
		if m%day >= 12*hour && m%day < 16*hour && rand.New(rand.NewPCG(uint64(m), 2)).IntN(15) == 0 {
			return 30
		}
		return 10
	}
	r := play(load, 8*day)

	assert.Greater(t, r.advice[7*day+14*hour], 1.3*max(10, r.advice[7*day+4*hour]))
}

func TestAnIdleNightStaysAtZero(t *testing.T) {
	r := play(shape(func(m int) float64 { return office(m) - 10 }).noisy(0.1), 5*day)

	assert.Zero(t, slices.Max(r.advice[3*day+18*hour:4*day+8*hour]))
	assert.Zero(t, r.shortMinutes(4*day, 5*day))
}

func TestUpsetsLeaveNoLastingMark(t *testing.T) {
	const upset, never = 8 * day, 100 * day
	usual := shape(func(m int) float64 { return wave(m) + office(m) }).noisy(0.04)
	shifted := func(by int) shape {
		return func(m int) float64 {
			if m >= upset {
				m += by
			}
			return usual(m)
		}
	}
	for name, c := range map[string]struct {
		load shape
		// settled is the first minute at which all must be as before.
		settled int
	}{
		"outage":                  {usual.times(0, upset+6*hour, upset+14*hour), upset + day},
		"gap of hours":            {usual.times(-1, upset+6*hour, upset+14*hour), upset + 15*hour},
		"gap of days":             {usual.times(-1, upset, upset+3*day), upset + 3*day + hour},
		"freak day":               {usual.times(10, upset, upset+day), upset + day + 6*hour},
		"freak day over midnight": {usual.times(10, upset+12*hour, upset+36*hour), upset + 2*day},
		"lasting rise":            {usual.times(4, upset, never), upset + 4*day},
		"lasting fall":            {usual.times(0.25, upset, never), upset + 4*day},
		"clocks go forward":       {shifted(hour), upset + 2*day},
		"clocks go back":          {shifted(-hour), upset + 2*day},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const end = upset + 16*day // past the upset's weekday, twice
			r := play(c.load, end)

			assert.Zero(t, r.shortMinutes(c.settled, end))
			for from := c.settled; from+day <= end; from += day {
				assert.Less(t, r.extraCost(from, from+day), 0.1, "day %d", from/day)
			}
		})
	}
}

func TestSpendOnUnforeseeableLoadIsBounded(t *testing.T) {
	// Rare bursts far above any margin that the errors could justify: the budget bounds what is spent on them.
	load := func(m int) float64 {
		if rand.New(rand.NewPCG(uint64(m), 3)).IntN(300) == 0 {
			return 100
		}
		return 1
	}
	assert.Less(t, play(load, 10*day).extraCost(2*day, 10*day), 0.8)
}

func TestUnusedMarginIsGivenUp(t *testing.T) {
	load := func(m int) float64 {
		if m < 2*day {
			return shape(steady).noisy(0.7)(m)
		}
		return 42
	}
	r := play(load, 12*day)

	assert.Greater(t, r.extraCost(day, 2*day), 0.01)
	assert.Zero(t, slices.Max(r.advice[6*day:]))
}

func TestReportMatchesWhatTheAdviceDid(t *testing.T) {
	r := play(shape(office).noisy(0.03), 12*day)
	report := r.model.Report()

	assert.True(t, report.Helping)
	assert.Equal(t, 12*day, report.HistoryMinutes)
	assert.InDelta(t, r.extraCost(8*day, 12*day), report.ExtraCost, 0.005)
	assert.InDelta(t, 6, report.OverloadedWithout, 1, "the horizon and the minute of the rise")
	assert.Less(t, report.OverloadedWith, 0.1)
	assert.False(t, play(steady, day).model.Report().Helping)
}

func TestStandsBackWhenItsPatternStopsHolding(t *testing.T) {
	// The office closes for good: the usual morning rise is now a false alarm.
	r := play(func(m int) float64 {
		if m >= 6*day {
			return 10
		}
		return office(m)
	}, 16*day)

	assert.Positive(t, slices.Max(r.advice[6*day:7*day]))
	assert.Less(t, r.extraCost(6*day, 12*day), 0.2)
	assert.Less(t, r.extraCost(12*day, 16*day), 0.01)
}

func TestStandsBackWhereALowerTargetIsTheBetterBuy(t *testing.T) {
	// A slow random walk, wide enough that the margin outgrows the target's headroom.
	random, walk := rand.New(rand.NewPCG(4, 4)), make([]float64, 8*day)
	for m := 1; m < len(walk); m++ {
		walk[m] = 0.995*walk[m-1] + 0.12*random.NormFloat64()
	}
	r := play(func(m int) float64 { return math.Exp(walk[m]) }, len(walk))

	assert.Greater(t, r.extraCost(hour, day), 0.1)
	assert.Less(t, r.extraCost(3*day, 8*day), 0.03)
}

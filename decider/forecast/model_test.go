package forecast_test

import (
	"crypto/sha256"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/decider/forecast"
	"github.com/tideline/tideline/schemas"
)

// ragged yields windows of uneven length, with gaps, jumps of the clock and changes of horizon.
func ragged(seed uint64, count int, each func(forecast.Observation, forecast.Terms)) {
	random := rand.New(rand.NewPCG(seed, 0))
	now, terms := monday, terms
	for range count {
		seconds := 2 + random.IntN(14)
		now = now.Add(time.Duration(seconds) * time.Second)
		switch random.IntN(6000) {
		case 0:
			now = now.Add(time.Duration(random.IntN(300)) * time.Minute)
		case 1:
			now = now.Add(-time.Duration(random.IntN(600)) * time.Second)
		case 2:
			terms.Horizon = time.Duration(random.IntN(5000)) * time.Second
		}
		load := office(int(now.Sub(monday)/time.Minute)+day) * float64(1+random.IntN(8))
		each(forecast.Observation{End: now, Seconds: seconds, Load: load, Saturated: random.IntN(50) == 0}, terms)
	}
}

func encode(t testing.TB, m *forecast.Model) []byte {
	text, err := m.MarshalText()
	require.NoError(t, err)
	return text
}

func TestResumingEqualsRunningUnbroken(t *testing.T) {
	for seed := range uint64(3) {
		unbroken, resumed, windows, advised := new(forecast.Model), new(forecast.Model), 0, 0
		ragged(seed, 30_000, func(o forecast.Observation, terms forecast.Terms) {
			if windows++; windows%997 == 1 {
				text := encode(t, resumed)
				resumed = new(forecast.Model)
				require.NoError(t, resumed.UnmarshalText(text))
			}
			unbroken.Observe(o, terms)
			resumed.Observe(o, terms)
			want, ok := unbroken.Load(o.End)
			if got, _ := resumed.Load(o.End); got != want {
				t.Fatalf("window %d: advice %v, want %v", windows, got, want)
			}
			if ok {
				advised++
			}
		})
		assert.Equal(t, encode(t, unbroken), encode(t, resumed))
		assert.Greater(t, advised, 1000)
	}
}

// The sum changes with any change of the method, which then needs a new rules
// version. It must not change with the CPU.
func TestSameBitsEverywhere(t *testing.T) {
	m := new(forecast.Model)
	ragged(7, 40_000, m.Observe)

	assert.Equal(t, "f1559f87d3915429", fmt.Sprintf("%.8x", sha256.Sum256(encode(t, m))))
}

func TestStateIsSmall(t *testing.T) {
	assert.Less(t, len(encode(t, play(wave, 3*week).model)), 6000)
}

func TestUnitOfLoadDoesNotMatter(t *testing.T) {
	load := shape(office).noisy(0.2)
	want := play(load, 4*day).advice
	for _, scale := range []float64{1.0 / (1 << 30), 1 << 40} {
		for minute, got := range play(load.times(scale, 0, 4*day), 4*day).advice {
			if got != want[minute]*scale {
				t.Fatalf("scale %g, minute %d: advice %v, want %v", scale, minute, got/scale, want[minute])
			}
		}
	}
}

func TestImpossibleWindowsAreIgnored(t *testing.T) {
	m := play(wave, day).model
	before := encode(t, m)
	for _, load := range []float64{-1, math.NaN(), math.Inf(1), math.MaxFloat64} {
		m.Observe(forecast.Observation{End: at(day + 1), Seconds: 10, Load: load}, terms)
	}
	m.Observe(forecast.Observation{End: at(day + 1), Load: 5}, terms)
	m.Observe(forecast.Observation{Seconds: 10, Load: 5}, terms)

	assert.Equal(t, before, encode(t, m))
}

func TestOneAbsurdReadingDoesNotRaiseTheAdviceForLong(t *testing.T) {
	for _, minute := range []int{3 * hour, 5 * day} {
		r := play(shape(wave).noisy(0.04).times(1e9, minute, minute+1), minute+3*day)

		assert.Less(t, slices.Max(r.advice), 150.0)
		assert.Less(t, r.extraCost(minute+20, minute+3*day), 0.1, "at minute %d", minute)
	}
}

func TestAdviceLapsesWhenLoadStopsComing(t *testing.T) {
	const beforeNine = 4*day + 9*hour - 3
	m := play(office, beforeNine).model

	_, ok := m.Load(at(beforeNine))
	assert.True(t, ok)
	_, ok = m.Load(at(beforeNine + 5))
	assert.False(t, ok)
}

func TestSaturationRaisesTheAdvice(t *testing.T) {
	advice := func(saturated bool) (sum float64) {
		m := new(forecast.Model)
		for minute := range day {
			o := forecast.Observation{End: at(minute + 1), Seconds: 60, Load: 10}
			if rand.New(rand.NewPCG(uint64(minute), 4)).IntN(20) == 0 {
				o.Load, o.Saturated = 20, saturated
			}
			m.Observe(o, terms)
			load, _ := m.Load(o.End)
			sum += load
		}
		return sum
	}
	assert.Greater(t, advice(true), 1.1*advice(false))
}

func TestSeedTeachesWhatLivingThroughItDoes(t *testing.T) {
	load := shape(office).times(-1, day, day+3*hour)
	const minutes = 4*day + 9*hour - 5
	for _, step := range []int{10, 60, 300} {
		seed := &schemas.Seed{StartUnix: monday.Unix(), StepSec: step}
		for second := 0; second < minutes*60; second += step {
			seed.Totals = append(seed.Totals, load(second/60))
		}
		m := forecast.FromSeed(seed, terms)

		got, _ := m.Load(at(minutes))
		assert.Greater(t, got, 35.0)
		assert.Equal(t, encode(t, play(load, minutes).model), encode(t, m), "step %d", step)
	}
}

func TestSeedIsCutToThreeWeeks(t *testing.T) {
	seed := &schemas.Seed{StartUnix: monday.Unix(), StepSec: 86400, Totals: make([]float64, 10_000)}
	assert.Equal(t, 3*week, forecast.FromSeed(seed, terms).Report().HistoryMinutes)

	for _, seed.StepSec = range []int{-1, 0, math.MaxInt} {
		assert.Zero(t, forecast.FromSeed(seed, terms).Report().HistoryMinutes)
	}
}

func TestDamagedStateIsRefused(t *testing.T) {
	m := play(wave, 2*hour).model
	text := string(encode(t, m))
	for _, damaged := range []string{"", "not base64", text[:400], text[:len(text)-8], "Z" + text[1:]} {
		assert.ErrorContains(t, m.UnmarshalText([]byte(damaged)), "decode forecast")
	}
	assert.Equal(t, text, string(encode(t, m)))
}

func FuzzUnmarshalText(f *testing.F) {
	f.Add(encode(f, new(forecast.Model)))
	f.Add(encode(f, play(wave, 2*hour).model))
	f.Fuzz(func(_ *testing.T, text []byte) {
		var m forecast.Model
		if m.UnmarshalText(text) != nil {
			return
		}
		for minute := range 20 {
			m.Observe(forecast.Observation{End: at(2*hour + minute), Seconds: 60, Load: 5}, terms)
		}
		m.Report()
	})
}

// windows returns a function that feeds a trained model its next window.
func windows() func() {
	m, second := play(shape(wave).noisy(0.1), day).model, day*60
	return func() {
		second += 10
		end := monday.Add(time.Duration(second) * time.Second)
		m.Observe(forecast.Observation{End: end, Seconds: 10, Load: float64(20 + second%13)}, terms)
		m.Load(end)
	}
}

func TestObservingDoesNotAllocate(t *testing.T) {
	next := windows()
	assert.Zero(t, testing.AllocsPerRun(5, func() {
		for range 1000 {
			next()
		}
	}))
}

func BenchmarkWindow(b *testing.B) {
	next := windows()
	for b.Loop() {
		next()
	}
}

package forecast_test

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/tideline/tideline/decider/forecast"
)

const (
	hour = 60
	day  = 24 * hour
	week = 7 * day
)

var (
	monday = time.Date(2024, time.March, 4, 0, 0, 0, 0, time.UTC)
	terms  = forecast.Terms{Horizon: 5 * time.Minute, Utilization: 0.7}
)

// A shape is the load in each minute from monday on. A negative one is a gap.
type shape func(minute int) float64

func at(minute int) time.Time { return monday.Add(time.Duration(minute) * time.Minute) }

func steady(int) float64 { return 42 }

func wave(minute int) float64 { return 20 - 12*math.Cos(2*math.Pi*float64(minute)/day) }

// office is four times as busy from 09:00 to 17:00.
func office(minute int) float64 {
	if m := minute % day; m >= 9*hour && m < 17*hour {
		return 40
	}
	return 10
}

func (s shape) noisy(deviation float64) shape {
	return func(minute int) float64 {
		random := rand.New(rand.NewPCG(uint64(minute), 1))
		return s(minute) * max(0, 1+deviation*random.NormFloat64())
	}
}

// times multiplies the load from one minute until another.
func (s shape) times(factor float64, from, to int) shape {
	return func(minute int) float64 {
		if minute >= from && minute < to {
			return factor * s(minute)
		}
		return s(minute)
	}
}

// A run is a shape, and the advice that a model gave as each of its minutes began.
type run struct {
	model  *forecast.Model
	load   shape
	advice []float64
}

func play(load shape, minutes int) run {
	r := run{new(forecast.Model), load, make([]float64, minutes)}
	for minute := range minutes {
		r.advice[minute], _ = r.model.Load(at(minute))
		r.model.Observe(forecast.Observation{End: at(minute + 1), Seconds: 60, Load: load(minute)}, terms)
	}
	return r
}

// capacity is what a group that holds its size for ten minutes asked for, at least some minutes ago.
func (r run) capacity(minute, ago int, advised bool) (load float64) {
	for m := max(1, minute-9); m <= minute-ago; m++ {
		load = max(load, r.load(m-1))
		if advised {
			load = max(load, r.advice[m])
		}
	}
	return load / terms.Utilization
}

// extraCost is the share that the advice added to the cost of reacting alone.
func (r run) extraCost(from, to int) float64 {
	var with, without float64
	for m := from; m < to; m++ {
		with += r.capacity(m, 0, true)
		without += r.capacity(m, 0, false)
	}
	return with/without - 1
}

// shortMinutes counts the minutes in which the load was above the capacity that was ready.
func (r run) shortMinutes(from, to int) (count int) {
	for m := from; m < to; m++ {
		if r.load(m) > r.capacity(m, 5, true) {
			count++
		}
	}
	return count
}

package decider

import (
	"fmt"
	"time"

	"github.com/tideline/tideline/decider/forecast"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

// metricUtilization stands in for a custom metric's, since nothing says at what value an instance is full.
const metricUtilization = 0.8

func forecastTerms(state *group.State, spec *schemas.Signal) forecast.Terms {
	terms := forecast.Terms{Horizon: state.Spec.Initialization(), Utilization: metricUtilization}
	if spec.Kind == schemas.KindCPU || spec.Kind == schemas.KindBalancer {
		terms.Utilization = min(spec.Target, 1)
	}
	return terms
}

// learn tells the forecast of a window that closed at a wall time, whether or not the signal is predictive.
func (s *signal) learn(state *group.State, spec *schemas.Signal, window *schemas.Window, wall time.Time) {
	load := window.Load(s.Name)
	if load == nil {
		return
	}
	idle := spec.Kind == schemas.KindGroupUtilization && load.Value == 0
	if window.Warm == 0 && spec.Kind != schemas.KindGroupAssignment && !idle {
		return // no warm instance shows how much load there is
	}
	// Initializing instances are left out, or their own start-up would be learnt as load to start instances for.
	seen := forecast.Observation{End: wall, Seconds: load.Seconds, Load: load.WarmTotal(), Saturated: load.Saturated}
	s.Forecast.Observe(seen, forecastTerms(state, spec))
}

// predicted is the size that the signal's forecast asks for, or 0.
func (s *signal) predicted(spec *schemas.Signal, wall time.Time) int {
	load, _ := s.Forecast.Load(wall)
	return sizeFor(load / spec.Target)
}

// seedForecast replaces what a signal's forecast has learnt by a history.
func (c *Core) seedForecast(state *group.State, seed *schemas.Seed) {
	for i, s := range c.Signals {
		if seed != nil && s.Name == seed.Signal {
			s.Forecast = *forecast.FromSeed(seed, forecastTerms(state, &state.Signals[i]))
		}
	}
}

// ForecastScore says what a signal's forecast does, or would do if it were turned on.
type ForecastScore struct {
	Signal     string `json:"signal"`
	Predictive bool   `json:"predictive"`
	// Size is what it asks for now, or 0.
	Size int `json:"size"`
	forecast.Report
	// Summary is all of this in words.
	Summary string `json:"summary"`
}

func (c *Core) scoreForecasts(state *group.State) (scores []ForecastScore) {
	for i, a := range c.Outcome.Asks {
		spec := &state.Signals[i]
		score := ForecastScore{Signal: spec.Name, Predictive: spec.Predictive, Size: a.Forecast, Report: c.Signals[i].Forecast.Report()}
		score.Summary = score.words()
		scores = append(scores, score)
	}
	return scores
}

func (s *ForecastScore) words() string {
	subject, asks, has := "The forecast of "+signalWords(s.Signal)+" is on", "asks", "has"
	if !s.Predictive {
		subject, asks, has = "The forecast of "+signalWords(s.Signal)+" is off", "would ask", "would have"
	}
	switch {
	case !s.Ready:
		return fmt.Sprintf("%s, and has %d of the %d minutes of history that it needs.", subject, s.HistoryMinutes, forecast.LeastHistory)
	case !s.Helping:
		return subject + ", and has lately done no better than following the load, so it " + asks + " for nothing."
	}
	size := "nothing more"
	if s.Size > 0 {
		size = fmt.Sprint(s.Size)
	}
	return fmt.Sprintf("%s, and %s for %s. By its own estimate it %s lately cost %.0f%% more, for %.0f overloaded minutes a day in place of %.0f.",
		subject, asks, size, has, s.ExtraCost*100, s.OverloadedWith, s.OverloadedWithout)
}

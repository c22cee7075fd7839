package forecast

const (
	// reviewMinutes is how often the weights and the shapes of the errors are worked out afresh.
	reviewMinutes = 10
	// unitMemory is the minutes over which the average load, the unit of all errors, is taken.
	unitMemory = 2 * day
	// negligible is the share of a load that is not worth acting on. Without it,
	// rounding would add an instance to a group that is exactly at its target.
	negligible = 0.02
)

// averageMinutes are the memories of the moving averages. The first is the present level.
var averageMinutes = [...]float64{3, 12, hour, 4 * hour}

// A prediction is kept until the minute that it is about has come.
type prediction struct {
	// Made is the minute after which it was made. It tells a live entry of the ring from one left before a gap.
	Made            uint32
	Inputs          inputs
	Level, Expected float32
	// Plans is the capacity that each plan asked for.
	Plans [planCount]short
	Band  uint8
}

// made finds the prediction of a minute, or returns nil.
func (m *Model) made(minute int64) *prediction {
	if p := &m.recent[slot(minute, 1, len(m.recent))]; p.Made == uint32(minute) {
		return p
	}
	return nil
}

// learn takes in a minute's mean and peak load.
func (m *Model) learn(minute int64, load, peak float64) {
	s := &m.state
	previous := s.Last
	s.History++
	s.Last = minute
	s.Peaks.learn(minute, previous, peak)
	believed := s.Peaks.believe(load)
	s.Unit.add(believed, unitMemory)
	if p := m.made(minute - s.Lead); p != nil {
		m.judge(p, load, peak)
	}
	if s.History%reviewMinutes == 0 {
		s.Regression.refit()
		s.Overshoots.review()
	}
	// After a gap the load stands in for the minutes that were missed, so the averages are not out of date.
	elapsed := float64(max(minute-previous, previous-minute, 1))
	for i, memory := range averageMinutes {
		s.Averages[i] = toward(s.Averages[i], load, max(min(memory, float64(s.History))/elapsed, 1))
	}
	s.Cycles.learn(minute, previous, s.History, load, believed-s.Peaks.believe(s.Averages[2]))
}

// judge compares a prediction with the minute that it was about.
func (m *Model) judge(p *prediction, load, peak float64) {
	s := &m.state
	level, expected, unit := float64(p.Level), float64(p.Expected), s.Unit.Value
	if highest := max(load, level); s.Peaks.believe(highest) == highest {
		s.Regression.learn(&p.Inputs, load-level, unit)
		fade(&s.Score.Error, square(load-expected))
		fade(&s.Score.NaiveError, square(load-level))
	}
	if unit > 0 {
		s.Overshoots.learn(s.Last, s.History, p.Band, (peak-expected)/unit, (s.Peaks.believe(peak)-expected)/unit)
	}
	// Shorts that are not negative sort like their values.
	var paid, ready [planCount]short
	for i := range m.recent {
		earlier := &m.recent[i]
		age := int64(uint32(s.Last) - earlier.Made)
		if age > int64(len(m.recent)) {
			continue
		}
		for plan, capacity := range earlier.Plans {
			paid[plan] = max(paid[plan], capacity)
			if age >= s.Lead {
				ready[plan] = max(ready[plan], capacity)
			}
		}
	}
	s.Score.learn(&paid, &ready, peak)
}

// predict forecasts the minute that lies Lead ahead, and sets the advice.
func (m *Model) predict(minute int64, load, latest, utilization float64) {
	s := &m.state
	ahead, level, ceiling := minute+s.Lead, s.Averages[0], s.Peaks.ceiling()
	p := prediction{Made: uint32(minute), Level: float32(level), Inputs: s.inputs(minute, latest)}
	expected := min(max(level+s.Regression.predict(&p.Inputs), 0), mul(ceiling, surprise))
	p.Expected, p.Band = float32(expected), band(expected, s.Unit.Value)
	worst := min(expected+mul(s.Overshoots.margin(ahead, p.Band), s.Unit.Value), ceiling)
	if s.staysIdle(ahead, load, mul(ceiling, negligible)) {
		expected, worst = 0, 0
	}

	// From here on, figures are capacity: the load that the group could serve flat out.
	reactive := load / utilization
	planned := reactive
	if s.Score.skilful() {
		planned = max(planned, expected/utilization)
	}
	full := max(planned, worst)
	afforded := planned + mul(s.Score.afforded(), full-planned)
	advised := planned + mul(s.Score.trust(), full-planned)
	s.Advice = mul(advised, utilization)
	if s.History < LeastHistory || s.Advice <= mul(load, 1+negligible) {
		advised, s.Advice = reactive, 0
	}
	p.Plans = [planCount]short{shorten(reactive), shorten(planned), shorten(full), shorten(afforded), shorten(advised)}
	m.recent[slot(minute, 1, len(m.recent))] = p
}

func (s *state) inputs(minute int64, latest float64) inputs {
	ahead, level := minute+s.Lead, s.Averages[0]
	x := inputs{
		inputLatest:      shorten(latest - level),
		inputQuarterHour: shorten(s.Averages[1] - level),
		inputHour:        shorten(s.Averages[2] - level),
		inputHours:       shorten(s.Averages[3] - level),
	}
	if s.History > hour {
		x[inputHourlyRise] = shorten(s.Cycles.hourly(ahead) - s.Cycles.HourlyNow)
	}
	dailyNow, weeklyNow, knownNow := s.Cycles.at(minute)
	// One minute further, so that a rise at the very start of a slot finds its instances ready.
	daily, weekly, known := s.Cycles.at(ahead + 1)
	if knownNow && known {
		x[inputDailyRise] = shorten(daily - dailyNow)
		x[inputWeeklyRise] = shorten(weekly - weeklyNow)
		x[inputUsual] = shorten(weekly - level)
	}
	return x
}

// staysIdle says that there is no load, and usually none at the minute ahead
// either. Any forecast above 0 would keep such a group from scaling to zero.
func (s *state) staysIdle(ahead int64, load, little float64) bool {
	daily, weekly, known := s.Cycles.at(ahead + 1)
	return load == 0 && known && s.History > 2*day && max(daily, weekly) <= little
}

package forecast

const (
	// scoreMemory is in minutes.
	scoreMemory = 2 * day
	// holdMinutes is the stabilization that the score assumes, unless the horizon is longer.
	holdMinutes = 10
	// worthwhile is the least load that the margin must save for each unit of capacity that it adds.
	worthwhile = 2e-4
	// budget is the most capacity that the margin may add, as a share of what reacting alone takes.
	budget = 0.5
	// evidence is the faded minutes, nearly two days' worth, that it takes to have seen enough rare peaks to judge the margin by.
	evidence = 0.6 * scoreMemory
)

// The ways of sizing a group that are scored side by side.
const (
	// planReactive follows the load.
	planReactive = iota
	// planExpected adds the expected load.
	planExpected
	// planFull adds the whole margin too, whether or not it is trusted.
	planFull
	// planAfforded adds as much of it as the budget allows.
	planAfforded
	// planAdvised is what the model did advise.
	planAdvised
	planCount
)

// A ledger holds one plan's fading sums over minutes.
type ledger struct{ Capacity, Unserved, Overloaded float64 }

// score compares the plans on the load that came. It does not depend on
// whether the advice was taken.
type score struct {
	Minutes float64
	Plans   [planCount]ledger
	// LowerTarget is what reacting alone would have left unserved, at a target that costs as much as planAfforded.
	LowerTarget float64
	// Error and NaiveError are the squared errors of the expected load, and of assuming that nothing changes.
	Error, NaiveError float64
}

func fade(sum *float64, x float64) { *sum = mul(*sum, 1-1.0/scoreMemory) + x }

// learn scores a minute in which each plan paid for some capacity, of which some was ready.
func (s *score) learn(paid, ready *[planCount]short, peak float64) {
	fade(&s.Minutes, 1)
	// Rounded like the plans, so that load which just fits is not counted as too much.
	peak = shorten(peak).value()
	fade(&s.LowerTarget, max(peak-mul(ready[planReactive].value(), s.cost(planAfforded)), 0))
	for i := range s.Plans {
		unserved, overloaded := max(peak-ready[i].value(), 0), 0.0
		if unserved > 0 {
			overloaded = 1
		}
		fade(&s.Plans[i].Capacity, paid[i].value())
		fade(&s.Plans[i].Unserved, unserved)
		fade(&s.Plans[i].Overloaded, overloaded)
	}
}

// cost is a plan's capacity over that of reacting alone.
func (s *score) cost(plan int) float64 {
	if reactive := s.Plans[planReactive].Capacity; reactive > 0 {
		return s.Plans[plan].Capacity / reactive
	}
	return 1
}

// skilful says whether the expected load has been nearer the truth than the latest load was.
func (s *score) skilful() bool { return s.Error < s.NaiveError }

// trust is the share of the margin to use: as much as the budget allows, if it
// has paid for itself and has beaten a lower target. The dearer it is, the
// more clearly it must win: at twice the cost, by a factor of four.
func (s *score) trust() float64 {
	without, with := s.Plans[planExpected], s.Plans[planFull]
	added := with.Capacity - without.Capacity
	if without.Unserved-with.Unserved <= mul(worthwhile, added) {
		return 0
	}
	if s.Minutes >= evidence && mul(s.Plans[planAfforded].Unserved, square(s.cost(planAfforded))) > s.LowerTarget {
		return 0
	}
	return s.afforded()
}

// afforded is the share of the margin that the budget allows.
func (s *score) afforded() float64 {
	added := s.Plans[planFull].Capacity - s.Plans[planExpected].Capacity
	if allowed := mul(budget, s.Plans[planReactive].Capacity); added > allowed {
		return allowed / added
	}
	return 1
}

// Report is the model's estimate of what its advice has done lately, or would
// have done had it been taken. Older minutes fade, over about two days.
type Report struct {
	// HistoryMinutes is how much load the model has seen.
	HistoryMinutes int `json:"historyMinutes"`
	// Ready says that this is enough to forecast from.
	Ready bool `json:"ready"`
	// Helping says that the expected load or the margin has earned its use.
	Helping bool `json:"helping"`
	// ExtraCost is the capacity that the advice adds, as a share of what reacting alone takes.
	ExtraCost float64 `json:"extraCost"`
	// OverloadedWith and OverloadedWithout are the minutes a day in which the
	// load exceeds the capacity at some point, with and without the advice.
	OverloadedWith    float64 `json:"overloadedWith"`
	OverloadedWithout float64 `json:"overloadedWithout"`
}

// Report gives the model's own score.
func (m *Model) Report() Report {
	s := &m.state.Score
	r := Report{HistoryMinutes: int(m.state.History), Ready: m.state.History >= LeastHistory}
	r.Helping = r.Ready && (s.skilful() || s.trust() > 0)
	without, with := s.Plans[planReactive], s.Plans[planAdvised]
	if without.Capacity > 0 {
		r.ExtraCost = s.cost(planAdvised) - 1
		r.OverloadedWith = mul(with.Overloaded/s.Minutes, day)
		r.OverloadedWithout = mul(without.Overloaded/s.Minutes, day)
	}
	return r
}

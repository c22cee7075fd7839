package collector

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tideline/tideline/schemas"
)

// maxInvalidText bounds a source's own words in the log.
const maxInvalidText = 200

// Read sums up the ledger. The reading is valid until the next call.
func (l *Ledger) Read(now schemas.LogTime) *Reading {
	l.forgetTheGone(now)
	r := &l.reading
	signals := slices.Grow(r.Signals[:0], len(l.inputs))[:len(l.inputs)]
	clear(signals)
	*r = Reading{Signals: signals, Dropped: l.dropped}
	l.dropped = 0
	initialization := l.spec.Initialization()
	for _, m := range l.ordered {
		if m.Counts() {
			r.Members++
		}
		if m.InService() {
			l.readMember(m, initialization, now)
		} else if !m.Recreate && l.directives.needsAgents {
			l.readLeaver(m, now)
		}
	}
	if !l.managed() && r.Members == 0 {
		r.Members, r.Warm = l.target, l.assumed.warm(l.target, initialization, now)
		r.Serving = r.Warm
	}
	for name, node := range l.nodes {
		if r.Nodes == nil {
			r.Nodes = make(map[string]int, len(l.nodes))
		}
		r.Nodes[name] = int(now.Sub(node.heard) / time.Minute)
	}
	for i, in := range l.inputs {
		if in.Kind.PerGroup() {
			in.readSeries(&signals[i], now)
		} else if in.fromNodes {
			l.readNodes(i, now)
		}
		if !signals[i].Present && !builtIn(in.Signal) && (in.selector != nil || in.Kind.PerGroup()) {
			signals[i].Invalid = l.whyInvalid(in, now)
		}
	}
	return r
}

func (l *Ledger) readMember(m *member, initialization time.Duration, now schemas.LogTime) {
	r := &l.reading
	if m.State == schemas.Running && !m.failing {
		r.Serving++
	}
	// Where no signal comes from agents, there may be none to be heard.
	heard := m.Reported || m.latest != nil || !l.directives.needsAgents
	warm := m.State != schemas.Creating && heard && now.Sub(m.Started) >= initialization
	if warm {
		r.Warm++
	}
	for i := range m.meters {
		meter, signal := &m.meters[i], &r.Signals[i]
		signal.Sparse = signal.Sparse || meter.sparse && l.inputs[i].Kind == schemas.KindInstanceMetric
		if !meter.fresh(now) {
			continue
		}
		signal.Present = true
		signal.Total += meter.value
		if signal.Reporting++; meter.overdue(now) {
			signal.Overdue++
		}
		if warm {
			signal.WarmReporting++
		} else {
			signal.Initializing += meter.value
		}
	}
}

// readLeaver counts the load that an instance on its way out still carries, as it
// does until its balancer or its application hears of the drain. Like an
// initializing instance's, that load can keep a size but never raise it.
func (l *Ledger) readLeaver(m *member, now schemas.LogTime) {
	told := m.latest != nil && (m.latest.Leaving || m.latest.Directive == l.directives.instanceRevision(&m.Instance))
	for i := range m.meters {
		meter, signal, in := &m.meters[i], &l.reading.Signals[i], l.inputs[i]
		if in.Kind.PerGroup() || in.fromNodes {
			continue
		}
		var load float64
		if meter.fresh(now) {
			load = meter.value
		}
		if !told && (!meter.fresh(now) || meter.overdue(now)) {
			load = max(load, in.Target) // as any silent instance counts
		}
		signal.Total += load
		signal.Initializing += load
	}
}

// readNodes adds up the demand at each balancer node. That is the whole
// group's, queued and refused requests too, so it counts as the warm instances'.
func (l *Ledger) readNodes(i int, now schemas.LogTime) {
	r := &l.reading
	signal := &r.Signals[i]
	signal.Reporting, signal.WarmReporting = r.Members, r.Warm
	for _, name := range slices.Sorted(maps.Keys(l.nodes)) {
		if meter := &l.nodes[name].meters[i]; meter.fresh(now) {
			signal.Present, signal.Total = true, signal.Total+meter.value
		} else {
			signal.Reporting = 0 // a silent node hides a part of every instance's load
		}
	}
	if !signal.Present {
		signal.Reporting = 0
	}
}

func (l *Ledger) whyInvalid(in *input, now schemas.LogTime) (why string) {
	metric := in.Metric
	if in.selector != nil {
		metric = in.selector.Metric
	}
	ask := func(s *source) {
		if s.fresh(now) {
			why = cmp.Or(why, s.latest.Invalid[metric])
		}
	}
	if in.Kind.PerGroup() {
		for _, name := range slices.Sorted(maps.Keys(l.feeds)) {
			ask(l.feeds[name])
		}
	} else {
		for _, m := range l.ordered {
			ask(&m.source)
		}
	}
	return why[:min(len(why), maxInvalidText)]
}

func (l *Ledger) forgetTheGone(now schemas.LogTime) {
	gone := func(s *source, memory time.Duration) bool {
		return now.Sub(s.heard) > memory || s.latest != nil && s.latest.Leaving
	}
	maps.DeleteFunc(l.nodes, func(_ string, s *source) bool { return gone(s, nodeMemory) })
	maps.DeleteFunc(l.feeds, func(_ string, s *source) bool { return gone(s, memberMemory) })
	if l.managed() {
		return
	}
	l.ordered = slices.DeleteFunc(l.ordered, func(m *member) bool {
		left := gone(&m.source, memberMemory)
		if left {
			delete(l.members, m.Name)
		}
		return left
	})
}

// assumedSize takes it that somebody else follows the target size, one initialization period behind.
type assumedSize struct {
	settled, target int
	since           schemas.LogTime
	known           bool
}

func (a *assumedSize) warm(target int, initialization time.Duration, now schemas.LogTime) int {
	if target != a.target {
		a.target, a.since = target, now
	}
	if !a.known || target < a.settled || now.Sub(a.since) >= initialization {
		a.settled, a.known = target, true
	}
	return a.settled
}

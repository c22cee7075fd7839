package collector

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
	"github.com/tideline/tideline/schemas/filter"
)

const (
	// maxOtherSources bounds a group's balancer nodes, and its pushers and queries.
	maxOtherSources = 256
	// memberMemory is how long a silent machine of a recommend-only group still counts as a member.
	memberMemory = 10 * time.Minute
	// nodeMemory is how long a silent balancer node blocks scale-in, since it may still carry load.
	nodeMemory = time.Hour
	// alreadyThere is how soon after the collector starts a machine must be heard to count as long running.
	alreadyThere = 20 * time.Second
)

// Ledger holds the latest values of one group's sources.
type Ledger struct {
	since         schemas.LogTime
	spec          *schemas.Group
	rosterVersion uint64
	unlisted      bool
	target        int
	inputs        []*input

	members map[string]*member
	// ordered is members by name, so that sums do not depend on a map's order.
	ordered []*member
	nodes   map[string]*source
	feeds   map[string]*source
	dropped int
	// assumed stands in for the members of a recommend-only group that has no agents.
	assumed assumedSize

	directives directives
	round      round
	reading    Reading
}

// An input is a signal and where its values come from.
type input struct {
	schemas.Signal
	measure string
	// selector picks its series from an instance's sample, if it has any there.
	selector *schemas.Selector
	// fromNodes marks a balancer signal that balancer nodes report.
	fromNodes bool
	// series are a per-group metric's, by their labels.
	series map[string]*series
}

// A member is an instance, or a machine that has joined a recommend-only group.
type member struct {
	source
	schemas.Instance
	failing bool
}

// NewLedger starts listening at a log time. Call Sync before anything else.
func NewLedger(now schemas.LogTime) *Ledger {
	return &Ledger{since: now, members: map[string]*member{}, nodes: map[string]*source{}, feeds: map[string]*source{}}
}

// Sync takes up the group's spec and roster. It is cheap when they have not changed.
func (l *Ledger) Sync(state *group.State) {
	l.target = state.Target
	if state.Spec == l.spec && state.Roster.Version == l.rosterVersion && state.Unlisted == l.unlisted {
		return
	}
	if l.spec == nil && state.Window != nil {
		// A node that the last collector knew may carry load, though this one never hears it.
		for name, silent := range state.Window.Nodes {
			l.nodes[name] = &source{heard: l.since.Add(-time.Duration(silent) * time.Minute)}
		}
	}
	if state.Spec != l.spec {
		if l.spec != nil && l.managed() != state.Managed() {
			clear(l.members)
			l.ordered = nil
		}
		l.spec = state.Spec
		l.syncInputs(state)
	}
	l.rosterVersion, l.unlisted = state.Roster.Version, state.Unlisted
	if state.Managed() {
		l.syncMembers(&state.Roster)
	}
	l.directives = newDirectives(state, l.inputs)
}

func (l *Ledger) managed() bool { return l.spec.Provider != nil }

func (l *Ledger) syncInputs(state *group.State) {
	old := l.inputs
	l.inputs = nil
	var from []int // each input's place among the old ones, or -1
	for _, signal := range Signals(state) {
		in := &input{Signal: signal, measure: state.Measure(signal), selector: selectorOf(signal, l.spec), series: map[string]*series{}}
		in.fromNodes = signal.Kind == schemas.KindBalancer && !state.FromAgents(signal)
		at := slices.IndexFunc(old, func(o *input) bool { return o.Name == in.Name && o.measure == in.measure })
		if at >= 0 {
			in.series = old[at].series
		}
		l.inputs, from = append(l.inputs, in), append(from, at)
	}
	carry := func(s *source) {
		meters := make([]meter, len(from))
		for i, at := range from {
			if at >= 0 {
				meters[i] = s.meters[at]
			}
		}
		s.meters = meters
	}
	for _, m := range l.members {
		carry(&m.source)
	}
	for _, node := range l.nodes {
		carry(node)
	}
}

func selectorOf(signal schemas.Signal, spec *schemas.Group) *schemas.Selector {
	switch {
	case signal.Kind == schemas.KindInstanceMetric && !builtIn(signal):
		return &schemas.Selector{Metric: signal.Metric, Labels: signal.Labels, Counter: signal.Type != schemas.Gauge}
	case signal.Kind == schemas.KindBalancer && spec.LoadBalancer != nil && spec.LoadBalancer.RequestCounter != nil:
		counter := spec.LoadBalancer.RequestCounter
		parsed, _ := filter.Parse(counter.Filter) // checked when the file was applied
		return &schemas.Selector{Metric: counter.Metric, Labels: parsed.Labels, Counter: true}
	}
	return nil
}

func builtIn(signal schemas.Signal) bool {
	return signal.Metric == schemas.MetricMemory || signal.Metric == schemas.MetricCPUPressure
}

func (l *Ledger) syncMembers(roster *group.Roster) {
	l.ordered = l.ordered[:0]
	for _, instance := range roster.Instances {
		m := l.members[instance.Name]
		if m == nil || m.Incarnation != instance.Incarnation {
			m = &member{source: source{meters: make([]meter, len(l.inputs))}}
			l.members[instance.Name] = m
		}
		m.Instance, m.failing = instance.Instance, instance.Health.Failing()
		l.ordered = append(l.ordered, m)
	}
	if len(l.members) > len(l.ordered) {
		maps.DeleteFunc(l.members, func(name string, _ *member) bool { return roster.Find(name) == nil })
	}
}

// Admit says whether a message is worth decoding: from a known source, not too
// large and not too frequent. One that is not is counted as dropped.
func (l *Ledger) Admit(name string, size int, now schemas.LogTime) bool {
	limit := schemas.MaxSampleBytes
	if strings.HasPrefix(name, schemas.BalancerSource) {
		limit = schemas.MaxBalancerSampleBytes
	}
	if size <= limit {
		if s, _ := l.source(name, now); s != nil && s.withinRate(now) {
			return true
		}
	}
	l.Drop(1)
	return false
}

// Drop counts samples that were malformed or lost.
func (l *Ledger) Drop(n int) { l.dropped += n }

// source finds a source and its member, if any, or adds one where the roster does not say who they are.
func (l *Ledger) source(name string, now schemas.LogTime) (*source, *member) {
	if m := l.members[name]; m != nil {
		return &m.source, m
	}
	var others map[string]*source
	switch {
	case strings.HasPrefix(name, schemas.BalancerSource):
		others = l.nodes
	case strings.HasPrefix(name, schemas.PushSource), strings.HasPrefix(name, schemas.QuerySource):
		others = l.feeds
	case l.managed() || len(l.members) >= schemas.MaxGroupSize || !schemas.ValidName(name):
		return nil, nil
	default:
		m := l.join(name, now)
		return &m.source, m
	}
	if others[name] == nil && len(others) < maxOtherSources {
		others[name] = &source{meters: make([]meter, len(l.inputs)), heard: now}
	}
	return others[name], nil
}

func (l *Ledger) join(name string, now schemas.LogTime) *member {
	m := &member{
		source:   source{meters: make([]meter, len(l.inputs)), heard: now},
		Instance: schemas.Instance{Name: name, State: schemas.Running, Started: now},
	}
	if now.Sub(l.since) < alreadyThere {
		m.Started = now.Add(-l.spec.Initialization())
	}
	at, _ := slices.BinarySearchFunc(l.ordered, name, func(m *member, name string) int { return strings.Compare(m.Name, name) })
	l.members[name], l.ordered = m, slices.Insert(l.ordered, at, m)
	return m
}

// Observe takes a sample that was admitted, and keeps it. It returns the
// directive to send back if the source follows another.
func (l *Ledger) Observe(name string, sample *schemas.Sample, now schemas.LogTime) *schemas.Directive {
	s, m := l.source(name, now)
	if s == nil || m != nil && l.managed() && m.Incarnation != sample.Incarnation || !s.accept(sample, now) {
		l.Drop(1)
		return nil
	}
	l.round.hear(s, now)
	clock := sample.Clock
	if clock == 0 {
		clock = int64(now)
	}
	switch {
	case m != nil:
		l.observeMember(m, sample, clock, now)
		return l.directives.forInstance(&m.Instance, sample.Directive, now)
	case l.nodes[name] != nil:
		l.observeNode(s, sample, clock, now)
		return l.directives.forNode(sample.Directive)
	}
	for _, in := range l.inputs {
		if in.Kind.PerGroup() {
			in.observeSeries(name, sample, clock, now)
		}
	}
	return nil
}

func (l *Ledger) observeMember(m *member, sample *schemas.Sample, clock int64, now schemas.LogTime) {
	if sample.Leaving {
		clear(m.meters)
		return
	}
	for i, in := range l.inputs {
		meter := &m.meters[i]
		switch {
		case in.Kind == schemas.KindCPU && sample.CPU != nil:
			meter.counter(*sample.CPU, clock, 1, now)
			meter.value = min(meter.value, 1)
		case in.selector != nil:
			scraped := clock - sample.SeriesAge
			if sum, found := sumSeries(sample.Series, in.selector); found && in.Kind == schemas.KindBalancer {
				meter.counter(sum, scraped, 1/l.spec.LoadBalancer.Capacity(), now)
			} else if found {
				meter.read(in.Type, sum, scraped, now)
			}
		case in.Kind != schemas.KindInstanceMetric:
		case in.Metric == schemas.MetricMemory && sample.Memory != nil:
			meter.gauge(*sample.Memory, now)
		case in.Metric == schemas.MetricCPUPressure && sample.CPUPressure != nil:
			meter.counter(*sample.CPUPressure, clock, 1, now)
		}
	}
}

func (l *Ledger) observeNode(node *source, sample *schemas.Sample, clock int64, now schemas.LogTime) {
	balancer := l.spec.LoadBalancer
	if sample.Balancer == nil || balancer == nil {
		return
	}
	for i, in := range l.inputs {
		if in.fromNodes && balancer.MaxConnectionsPerInstance != nil {
			node.meters[i].gauge(sample.Balancer.Connections/balancer.Capacity(), now)
		} else if in.fromNodes {
			node.meters[i].counter(sample.Balancer.Requests, clock, 1/balancer.Capacity(), now)
		}
	}
}

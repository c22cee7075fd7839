package world

import (
	"slices"
	"time"

	"github.com/tideline/tideline/schemas"
)

// requestsMetric is the counter that carries the balancer's load.
const requestsMetric = "world_requests_total"

// Load is the demand on the whole group. A metric with a DELTA target is given as its growth a second.
type Load struct {
	// CPU is in fully busy instances, and Balancer in instances at their serving capacity.
	CPU, Balancer float64
	// InstanceMetrics are totals, spread over the serving instances.
	InstanceMetrics map[string]float64
	GroupMetrics    map[string]float64
}

// A posted sample is on its way to the collector.
type posted struct {
	source  string
	machine *Machine
	sample  *schemas.Sample
	arrives time.Duration
}

// report has every agent send its sample for this second.
func (w *World) report() {
	shares, weights := make([]float64, len(w.Fleet.Machines)), 0.0
	for i, m := range w.Fleet.Machines {
		if m.Serving() {
			shares[i] = m.Weight
			weights += m.Weight
		}
	}
	for i, m := range w.Fleet.Machines {
		if shares[i] > 0 {
			shares[i] /= weights
		}
		if sample := w.sample(m, shares[i]); !m.Silent && !m.Stopped && m.Installation == Installation {
			w.post(posted{source: m.Name, machine: m, sample: sample})
		}
	}
	if sample := w.groupSample(); len(sample.Series) > 0 {
		w.post(posted{source: schemas.QuerySource + "world", sample: sample})
	}
	w.inPost = slices.DeleteFunc(w.inPost, func(p posted) bool {
		if p.arrives <= w.elapsed {
			w.deliver(p)
		}
		return p.arrives <= w.elapsed
	})
}

func (w *World) sample(m *Machine, share float64) *schemas.Sample {
	if m.booted() {
		m.cpu += min(1, w.Load.CPU*share)
	} else {
		m.cpu += w.BootCPU
	}
	sample := &schemas.Sample{
		Run: m.Incarnation, Clock: int64(w.now()), Incarnation: m.Incarnation, CPU: new(m.cpu),
		Directive: m.directive, Busy: m.Busy, ProtectSec: m.ProtectSec,
	}
	for i := range w.truth.Signals {
		signal := &w.truth.Signals[i]
		total, given := w.Load.InstanceMetrics[signal.Metric]
		switch {
		case signal.Kind == schemas.KindBalancer:
			m.counters[requestsMetric] += w.Load.Balancer * share
			sample.Series = append(sample.Series, schemas.Series{Metric: requestsMetric, Value: m.counters[requestsMetric]})
		case signal.Kind != schemas.KindInstanceMetric || !given:
		case signal.Metric == schemas.MetricMemory:
			sample.Memory = new(total * share)
		case signal.Metric == schemas.MetricCPUPressure:
			m.counters[signal.Metric] += total * share
			sample.CPUPressure = new(m.counters[signal.Metric])
		default:
			sample.Series = append(sample.Series, series(signal, total*share, m.counters))
		}
	}
	return sample
}

func (w *World) groupSample() *schemas.Sample {
	sample := &schemas.Sample{Run: "world", Clock: int64(w.now())}
	for i := range w.truth.Signals {
		signal := &w.truth.Signals[i]
		if value, given := w.Load.GroupMetrics[signal.Metric]; given && signal.Kind.PerGroup() {
			sample.Series = append(sample.Series, series(signal, value, w.counters))
		}
	}
	return sample
}

// series carries a value in the form that the signal's filter and type expect.
func series(signal *schemas.Signal, value float64, counters map[string]float64) schemas.Series {
	if signal.Type != schemas.Gauge {
		counters[signal.Metric] += value
		value = counters[signal.Metric]
	}
	return schemas.Series{Metric: signal.Metric, Labels: signal.Labels, Value: value}
}

func (w *World) post(p posted) {
	if w.Deliver == nil {
		w.deliver(p)
		return
	}
	for _, delay := range w.Deliver(p.source) {
		p.arrives = w.elapsed + delay
		w.inPost = append(w.inPost, p)
	}
}

func (w *World) deliver(p posted) {
	if w.leader == nil || !w.leader.active() || !w.leader.ledger.Admit(p.source, 0, w.now()) {
		return
	}
	if directive := w.leader.ledger.Observe(p.source, p.sample, w.now()); directive != nil && p.machine != nil {
		p.machine.directive = directive.Revision
	}
}

package schemas

import (
	"cmp"
	"fmt"

	"github.com/tideline/tideline/schemas/filter"
)

// SignalKind says where a signal's values come from and which formula sizes it.
type SignalKind string

// The kinds of signal.
const (
	// KindCPU is each instance's CPU, from 0 to 1.
	KindCPU SignalKind = "CPU"
	// KindBalancer is each instance's load over its serving capacity.
	KindBalancer SignalKind = "BALANCER"
	// KindInstanceMetric is a custom metric that each instance reports.
	KindInstanceMetric SignalKind = "INSTANCE_METRIC"
	// KindGroupUtilization is one value for the group, to be kept at a target.
	KindGroupUtilization SignalKind = "GROUP_UTILIZATION"
	// KindGroupAssignment is an amount of work to be shared among instances.
	KindGroupAssignment SignalKind = "GROUP_ASSIGNMENT"
)

// The names of the built-in signals. A custom metric's signal is named by MetricSignal.
const (
	SignalCPU      = "cpu"
	SignalBalancer = "lb"
)

// The metrics that an agent has built in, as fractions from 0 to 1.
const (
	MetricMemory      = "memory"
	MetricCPUPressure = "cpu_pressure"
)

// MetricSignal is the name of a custom metric's signal.
func MetricSignal(metric string) string { return "metric:" + metric }

// Signal is one of a policy's signals, with its defaults filled in.
type Signal struct {
	Name string
	Kind SignalKind
	// Target is the utilization target, or the assignment of one instance.
	Target     float64
	Predictive bool
	// Metric, Labels and Type are set for custom metrics only.
	Metric string
	Labels map[string]string
	Type   TargetType
}

// PerGroup says whether the signal has one value for the whole group.
func (k SignalKind) PerGroup() bool { return k == KindGroupUtilization || k == KindGroupAssignment }

// AssumesCPU says whether the policy scales on CPU even without a cpuUtilization
// block, because it has no other signal and no schedule.
func (p *Policy) AssumesCPU() bool {
	return p.LoadBalancingUtilization == nil && len(p.CustomMetricUtilizations) == 0 && len(p.ScalingSchedules) == 0
}

// Signals lists the policy's signals: CPU, the balancer, then custom metrics.
// A nil policy has none.
func (p *Policy) Signals() ([]Signal, error) {
	if p == nil {
		return nil, nil
	}
	var signals []Signal
	cpu := p.CPUUtilization
	if p.AssumesCPU() {
		cpu = cmp.Or(cpu, &Utilization{})
	}
	if cpu != nil {
		signals = append(signals, cpu.signal(SignalCPU, KindCPU, 0.6))
	}
	if p.LoadBalancingUtilization != nil {
		signals = append(signals, p.LoadBalancingUtilization.signal(SignalBalancer, KindBalancer, 0.8))
	}
	for i, metric := range p.CustomMetricUtilizations {
		signal, err := metric.Signal()
		if err != nil {
			return nil, fmt.Errorf("customMetricUtilizations[%d].filter: %w", i, err)
		}
		signals = append(signals, signal)
	}
	return signals, nil
}

func (u *Utilization) signal(name string, kind SignalKind, defaultTarget float64) Signal {
	return Signal{
		Name: name, Kind: kind,
		Target:     valueOr(u.UtilizationTarget, defaultTarget),
		Predictive: u.PredictiveMethod == PredictAvailability,
	}
}

// Signal resolves the metric's name, scope and target. It fails on a filter that does not parse.
func (m CustomMetric) Signal() (Signal, error) {
	f, err := filter.Parse(m.Filter)
	if err != nil {
		return Signal{}, err
	}
	kind := KindInstanceMetric
	if m.SingleInstanceAssignment != nil {
		kind = KindGroupAssignment
	} else if f.PerGroup() {
		kind = KindGroupUtilization
	}
	metric := cmp.Or(m.Metric, f.Metric)
	return Signal{
		Name: MetricSignal(metric), Kind: kind,
		Target:     valueOr(cmp.Or(m.SingleInstanceAssignment, m.UtilizationTarget), 0),
		Predictive: m.PredictiveMethod == PredictAvailability,
		Metric:     metric, Labels: f.Labels, Type: cmp.Or(m.UtilizationTargetType, Gauge),
	}, nil
}

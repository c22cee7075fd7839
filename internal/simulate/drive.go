package simulate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tideline/tideline/schemas"
)

// Drive says how a trace's load reaches a policy.
type Drive struct {
	// Signal is the name of the one that the trace drives, or "" in a policy of schedules alone.
	Signal string
	// PerInstance is the load, in the trace's unit, that fills one instance.
	PerInstance float64
	// Notes say so in words.
	Notes []string

	index int
	// scale turns the trace's unit into the signal's.
	scale float64
}

// NewDrive picks the named signal, or the policy's first for "". A custom metric
// is read from the trace as it is; CPU and the balancer get the load over
// perInstance. If that is 0, it is 1 for CPU, the serving capacity for the
// balancer, and the target for a custom metric.
func NewDrive(file *schemas.Group, name string, perInstance float64) (Drive, error) {
	if file.AutoscalingPolicy == nil {
		return Drive{}, errNoPolicy
	}
	signals, err := file.AutoscalingPolicy.Signals()
	if err != nil {
		return Drive{}, err
	}
	var names []string
	for _, signal := range signals {
		names = append(names, signal.Name)
	}
	d := Drive{PerInstance: cmp.Or(perInstance, 1), index: slices.IndexFunc(signals, func(s schemas.Signal) bool {
		return name == "" || strings.EqualFold(s.Name, name) || s.Metric == name
	})}
	if d.index < 0 && name != "" {
		return Drive{}, fmt.Errorf("--signal %.80q is none of the policy's: %q", name, names)
	} else if d.index < 0 {
		d.Notes = []string{fmt.Sprintf("only schedules set the size; a load of %g fills one instance (--load-per-instance)", d.PerInstance)}
		return d, nil
	}
	signal := signals[d.index]
	d.Signal, d.scale = signal.Name, 1/d.PerInstance
	if signal.Metric != "" {
		d.PerInstance, d.scale = cmp.Or(perInstance, signal.Target), 1
	} else if signal.Kind == schemas.KindBalancer && file.LoadBalancer != nil {
		d.PerInstance = cmp.Or(perInstance, file.LoadBalancer.Capacity())
		d.scale = 1 / d.PerInstance
	}
	d.Notes = []string{fmt.Sprintf("the trace drives %s, and a load of %g fills one instance (--load-per-instance)", d.Signal, d.PerInstance)}
	if others := slices.Delete(names, d.index, d.index+1); len(others) > 0 {
		d.Notes = append(d.Notes, fmt.Sprintf("the trace does not drive %s, taken as 0 throughout (--signal)", strings.Join(others, " or ")))
	}
	return d, nil
}

// Total is a load of the trace in the signal's unit, summed over the group.
func (d Drive) Total(load float64) float64 { return load * d.scale }

// Retarget is a copy of the file with another target for the driven signal.
func (d Drive) Retarget(file *schemas.Group, target float64) (*schemas.Group, error) {
	changed, policy := *file, *file.AutoscalingPolicy
	changed.AutoscalingPolicy = &policy
	retarget := func(old *schemas.Utilization) *schemas.Utilization {
		return &schemas.Utilization{UtilizationTarget: &target, PredictiveMethod: cmp.Or(old, &schemas.Utilization{}).PredictiveMethod}
	}
	switch d.Signal {
	case "":
		return nil, errors.New("a policy of schedules alone has no target to sweep")
	case schemas.SignalCPU:
		policy.CPUUtilization = retarget(policy.CPUUtilization)
	case schemas.SignalBalancer:
		policy.LoadBalancingUtilization = retarget(policy.LoadBalancingUtilization)
	}
	policy.CustomMetricUtilizations = slices.Clone(policy.CustomMetricUtilizations)
	for i := range policy.CustomMetricUtilizations {
		metric := &policy.CustomMetricUtilizations[i]
		switch signal, _ := metric.Signal(); { // NewDrive has parsed it
		case signal.Name != d.Signal:
		case metric.SingleInstanceAssignment != nil:
			metric.SingleInstanceAssignment = &target
		default:
			metric.UtilizationTarget = &target
		}
	}
	return &changed, nil
}

package gcloudflags

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tideline/tideline/schemas"
)

// applyMetrics sets the custom metrics of a new policy. Only the two flags that
// name one metric keep the others of the old policy.
func (f *Flags) applyMetrics(policy, old *schemas.Policy) error {
	if stray := f.given("stackdriver-metric-"); f.updateMetric == nil && len(stray) > 0 {
		return fmt.Errorf("%s needs --update-stackdriver-metric", stray[0])
	}
	if f.updateMetric == nil && f.removeMetric == nil {
		for _, text := range f.metrics {
			metric, err := parseMetric(text)
			if err != nil {
				return err
			}
			policy.CustomMetricUtilizations = append(policy.CustomMetricUtilizations, metric)
		}
		return nil
	}
	if len(f.metrics) > 0 {
		return errors.New("--custom-metric-utilization cannot be combined with --update-stackdriver-metric or --remove-stackdriver-metric")
	}
	policy.CustomMetricUtilizations = slices.Clone(old.CustomMetricUtilizations)
	if f.updateMetric != nil {
		if err := f.putMetric(policy); err != nil {
			return err
		}
	}
	if f.removeMetric != nil {
		return f.dropMetric(policy, old)
	}
	return nil
}

func parseMetric(text string) (schemas.CustomMetric, error) {
	var m schemas.CustomMetric
	err := readPairs("--custom-metric-utilization", text, map[string]func(string) error{
		"metric":                  func(value string) error { m.Metric = value; return nil },
		"utilization-target":      into(&m.UtilizationTarget, parseNumber),
		"utilization-target-type": func(value string) error { m.UtilizationTargetType = enum[schemas.TargetType](value); return nil },
	})
	if err == nil && (m.Metric == "" || m.UtilizationTarget == nil || m.UtilizationTargetType == "") {
		err = errors.New("--custom-metric-utilization needs all of metric, utilization-target and utilization-target-type")
	}
	return m, err
}

func (f *Flags) putMetric(policy *schemas.Policy) error {
	assigned := f.metricAssigned != nil && f.metricTarget == nil && f.metricType == nil
	targeted := f.metricAssigned == nil && f.metricTarget != nil && f.metricType != nil
	if !assigned && !targeted {
		return errors.New("--update-stackdriver-metric needs either --stackdriver-metric-single-instance-assignment, " +
			"or both --stackdriver-metric-utilization-target and --stackdriver-metric-utilization-target-type")
	}
	m := schemas.CustomMetric{Metric: *f.updateMetric, UtilizationTarget: f.metricTarget, SingleInstanceAssignment: f.metricAssigned}
	replace(&m.Filter, f.metricFilter)
	if targeted {
		m.UtilizationTargetType = enum[schemas.TargetType](*f.metricType)
	}
	if i := findMetric(policy, m.Metric); i >= 0 {
		policy.CustomMetricUtilizations[i] = m
	} else {
		policy.CustomMetricUtilizations = append(policy.CustomMetricUtilizations, m)
	}
	return nil
}

func (f *Flags) dropMetric(policy, old *schemas.Policy) error {
	name := *f.removeMetric
	if f.updateMetric != nil && *f.updateMetric == name {
		return fmt.Errorf("the metric %q cannot be both updated and removed", name)
	}
	i := findMetric(policy, name)
	if i < 0 {
		return fmt.Errorf("--remove-stackdriver-metric: the policy has no metric %q", name)
	}
	policy.CustomMetricUtilizations = slices.Delete(policy.CustomMetricUtilizations, i, i+1)
	if policy.AssumesCPU() && policy.CPUUtilization == nil && old.CPUUtilization == nil {
		return fmt.Errorf("--remove-stackdriver-metric: %q is the only signal; name another, or use stop-autoscaling", name)
	}
	return nil
}

// findMetric also finds a metric that is named only in its filter.
func findMetric(policy *schemas.Policy, name string) int {
	return slices.IndexFunc(policy.CustomMetricUtilizations, func(m schemas.CustomMetric) bool {
		signal, err := m.Signal()
		return err == nil && signal.Metric == name
	})
}

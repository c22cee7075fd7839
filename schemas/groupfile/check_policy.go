package groupfile

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tideline/tideline/schemas"
	"github.com/tideline/tideline/schemas/cron"
	"github.com/tideline/tideline/schemas/filter"
)

const (
	maxMetrics   = 5
	maxSchedules = 128
	// maxScheduleSec is far inside what a time.Duration can hold.
	maxScheduleSec = 10 * 366 * daySec
)

func checkPolicy(p place, policy *schemas.Policy) {
	p.at("minNumReplicas").between(policy.MinNumReplicas, 0, schemas.MaxGroupSize)
	p.at("maxNumReplicas").between(&policy.MaxNumReplicas, 0, schemas.MaxGroupSize)
	if policy.MaxNumReplicas < policy.Min() {
		p.at("maxNumReplicas").fail("is %d; it must be at least minNumReplicas, which is %d", policy.MaxNumReplicas, policy.Min())
	}
	p.at("coolDownPeriodSec").between(policy.CoolDownPeriodSec, 0, daySec)
	p.at("stabilizationPeriodSec").between(policy.StabilizationPeriodSec, 0, hourSec)
	if mode := strings.ToLower(string(policy.Mode)); mode == "true" || mode == "false" {
		p.at("mode").fail(`is %s, which is what some YAML tools make of an unquoted ON or OFF; write "ON" or "OFF"`, mode)
	}
	if cpu := policy.CPUUtilization; cpu != nil {
		if target := cpu.UtilizationTarget; target != nil && (*target <= 0 || *target > 1) {
			p.at("cpuUtilization.utilizationTarget").fail("is %v; it must be above 0 and at most 1, such as 0.6 for 60%%", *target)
		}
	}
	if balancer := policy.LoadBalancingUtilization; balancer != nil {
		p.at("loadBalancingUtilization.utilizationTarget").positive(balancer.UtilizationTarget)
	}
	checkCustomMetrics(p.at("customMetricUtilizations"), policy.CustomMetricUtilizations)
	if control, p := policy.ScaleInControl, p.at("scaleInControl"); control != nil {
		p.at("maxScaledInReplicas").exactlyOne(control.MaxScaledInReplicas, "fixed", "percent")
		p.at("maxScaledInReplicas.fixed").between(control.MaxScaledInReplicas.Fixed, 1, schemas.MaxGroupSize)
		p.at("maxScaledInReplicas.percent").between(control.MaxScaledInReplicas.Percent, 0, 100)
		p.at("timeWindowSec").between(&control.TimeWindowSec, 60, hourSec)
	}
	checkSchedules(p.at("scalingSchedules"), policy.ScalingSchedules)
}

func checkCustomMetrics(list place, metrics []schemas.CustomMetric) {
	if len(metrics) > maxMetrics {
		list.fail("has %d metrics; the limit is %d", len(metrics), maxMetrics)
		return
	}
	var names []string
	for i, m := range metrics {
		p := list.item(i)
		p.exactlyOne(m, "utilizationTarget", "singleInstanceAssignment")
		p.at("utilizationTarget").positive(m.UtilizationTarget)
		p.at("singleInstanceAssignment").positive(m.SingleInstanceAssignment)
		f, parsed := checkSeries(p, m.Metric, m.Filter)
		name := cmp.Or(m.Metric, f.Metric)
		if name != "" && slices.Contains(names, name) {
			p.at("metric").fail("%.80q is listed twice; a metric may appear once", name)
		}
		names = append(names, name)
		switch assigned := m.SingleInstanceAssignment != nil; {
		case !parsed:
		case assigned && f.ResourceType == filter.InstanceResource:
			p.at("filter").fail("has resource.type %q, but singleInstanceAssignment needs a per-group metric; remove that term", f.ResourceType)
		case !assigned && !f.PerGroup() && f.HasResourceLabels:
			p.at("filter").fail(`has resource labels, which only a per-group metric may have; use metric.labels.KEY, or add resource.type = "global"`)
		}
	}
}

func checkSchedules(all place, schedules map[string]schemas.Schedule) {
	if len(schedules) > maxSchedules {
		all.fail("has %d schedules; the limit is %d", len(schedules), maxSchedules)
		return
	}
	for _, name := range slices.Sorted(maps.Keys(schedules)) {
		p, s := all.at(name), schedules[name]
		p.name(name)
		p.at("minRequiredReplicas").between(&s.MinRequiredReplicas, 0, schemas.MaxGroupSize)
		p.at("durationSec").between(&s.DurationSec, 300, maxScheduleSec)
		p.at("description").short(s.Description, maxText)
		if _, err := cron.Parse(s.Schedule); err != nil {
			p.at("schedule").fail("%.80q is not a cron expression: %v", s.Schedule, err)
		}
		if _, err := cron.Zone(s.TimeZone); err != nil {
			p.at("timeZone").fail("%v", err)
		}
	}
}

package groupfile

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tideline/tideline/schemas"
)

// Warnings lists, in sentences, what a valid group does that its author may not expect.
func Warnings(group *schemas.Group) []string {
	policy := group.AutoscalingPolicy
	if policy == nil {
		return []string{"there is no autoscalingPolicy, so the group has no autoscaler and keeps its size"}
	}
	var warnings []string
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	if policy.MaxNumReplicas == 0 {
		warn("maxNumReplicas is 0, so the autoscaler recommends no instances at all")
	}
	if balancer := policy.LoadBalancingUtilization; balancer != nil {
		if group.LoadBalancer == nil {
			warn("loadBalancingUtilization has no loadBalancer block to get its data from; a missing signal blocks scale-in")
		}
		if target := balancer.UtilizationTarget; target != nil && *target >= 10 {
			warn("the target of loadBalancingUtilization is %v times an instance's capacity; 80%% is written 0.8", *target)
		}
	}
	var metrics schemas.Metrics
	if group.Metrics != nil {
		metrics = *group.Metrics
	}
	unused := maps.Clone(metrics.Queries)
	signals, _ := policy.Signals() // the group is valid
	for _, s := range signals {
		_, queried := unused[s.Metric]
		if delete(unused, s.Metric); s.Kind.PerGroup() && !queried && len(metrics.Queries) > 0 {
			warn("%s has no entry in metrics.queries, so its values must come from tideline push", s.Metric)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(unused)) {
		warn("metrics.queries has %s, which the policy does not scale on", name)
	}
	return warnings
}

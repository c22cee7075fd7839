package gcloudflags

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tideline/tideline/schemas"
	"github.com/tideline/tideline/schemas/groupfile"
)

// ErrNoAutoscaler is returned by Update for a group without a policy.
var ErrNoAutoscaler = errors.New("the group has no autoscaler; create one with set-autoscaling")

// File is the path given as --autoscaling-file, or "". The caller loads it for SetFromFile.
func (f *Flags) File() (string, error) {
	if f.file == nil {
		return "", nil
	}
	if len(f.given("")) > 1 || *f.file == "" {
		return "", errors.New("--autoscaling-file takes a path, and replaces every other policy flag; give one or the other")
	}
	return *f.file, nil
}

// SetFromFile returns a copy of group with the policy and description of an autoscaler file.
func SetFromFile(group, file *schemas.Group) (*schemas.Group, error) {
	if file.AutoscalingPolicy == nil {
		return nil, errors.New("the file has no autoscalingPolicy; to remove the autoscaler, use stop-autoscaling")
	}
	if !reflect.DeepEqual(*file, schemas.Group{Name: file.Name, Description: file.Description, AutoscalingPolicy: file.AutoscalingPolicy}) {
		return nil, errors.New("the file has settings outside autoscalingPolicy, which set-autoscaling would leave out; use apply for a whole group file")
	}
	changed := *group
	changed.Description = cmp.Or(file.Description, group.Description)
	return withPolicy(&changed, file.AutoscalingPolicy)
}

// Set returns a copy of group whose policy is replaced by the one that the flags describe.
func (f *Flags) Set(group *schemas.Group) (*schemas.Group, error) {
	if f.maximum == nil {
		return nil, errors.New("--max-num-replicas is required, or else --autoscaling-file; to change one setting, use update-autoscaling")
	}
	policy := &schemas.Policy{CoolDownPeriodSec: f.coolDown}
	if f.cpuTarget != nil || f.predictive != nil || isOn(f.useCPU) {
		policy.CPUUtilization = &schemas.Utilization{UtilizationTarget: f.cpuTarget}
	}
	if f.balancerTarget != nil || isOn(f.useBalancer) {
		policy.LoadBalancingUtilization = &schemas.Utilization{UtilizationTarget: f.balancerTarget}
	}
	if err := f.applyShared(policy); err != nil {
		return nil, err
	}
	if err := f.applyMetrics(policy, cmp.Or(group.AutoscalingPolicy, &schemas.Policy{})); err != nil {
		return nil, err
	}
	changed := *group
	replace(&changed.Description, f.description)
	return withPolicy(&changed, policy)
}

// Update returns a copy of group with only what the flags name changed.
func (f *Flags) Update(group *schemas.Group) (*schemas.Group, error) {
	if len(f.given("")) == 0 {
		return nil, errors.New("nothing to update: give at least one flag, such as --max-num-replicas")
	}
	if group.AutoscalingPolicy == nil {
		return nil, ErrNoAutoscaler
	}
	policy := *group.AutoscalingPolicy
	// A first schedule would otherwise take the place of the assumed CPU signal.
	if policy.AssumesCPU() && (f.setSchedule != nil || f.predictive != nil) {
		policy.CPUUtilization = cmp.Or(policy.CPUUtilization, &schemas.Utilization{})
	}
	if isOn(f.clearScaleIn) {
		if f.scaleIn != nil {
			return nil, errors.New("--scale-in-control and --clear-scale-in-control contradict each other; give one")
		}
		policy.ScaleInControl = nil
	}
	if err := f.applyShared(&policy); err != nil {
		return nil, err
	}
	return withPolicy(group, &policy)
}

// Stop returns a copy of group without its policy.
func Stop(group *schemas.Group) (*schemas.Group, error) { return withPolicy(group, nil) }

// Export writes the group's autoscaler as gcloud's export-autoscaling does:
// JSON without a name or a place, and null when there is none.
func Export(group *schemas.Group) ([]byte, error) {
	var resource *schemas.Group
	if group.AutoscalingPolicy != nil {
		resource = &schemas.Group{Description: group.Description, AutoscalingPolicy: group.AutoscalingPolicy}
	}
	data, err := json.MarshalIndent(resource, "", "  ")
	if err != nil {
		return nil, fmt.Errorf("encode the autoscaler: %w", err)
	}
	return data, nil
}

func withPolicy(group *schemas.Group, policy *schemas.Policy) (*schemas.Group, error) {
	changed := *group
	changed.AutoscalingPolicy = policy
	if err := groupfile.Validate(&changed); err != nil {
		return nil, err
	}
	return &changed, nil
}

// applyShared applies the flags that both commands have. The policy is a
// shallow copy, so each block is copied before it is changed.
func (f *Flags) applyShared(policy *schemas.Policy) error {
	policy.MinNumReplicas = cmp.Or(f.minimum, policy.MinNumReplicas)
	replace(&policy.MaxNumReplicas, f.maximum)
	policy.StabilizationPeriodSec = cmp.Or(f.stabilization, policy.StabilizationPeriodSec)
	if f.mode != nil {
		// An unset shell variable must not turn a stopped autoscaler back on.
		if policy.Mode = enum[schemas.Mode](*f.mode); policy.Mode == "" {
			return errors.New("--mode is empty; it must be on, off or only-scale-out")
		}
	}
	if f.predictive != nil {
		if policy.CPUUtilization == nil {
			return errors.New("--cpu-utilization-predictive-method: the policy does not scale on CPU")
		}
		cpu := *policy.CPUUtilization
		cpu.PredictiveMethod, policy.CPUUtilization = enum[schemas.PredictiveMethod](*f.predictive), &cpu
	}
	if f.scaleIn != nil {
		if err := applyScaleIn(policy, *f.scaleIn); err != nil {
			return err
		}
	}
	return f.applySchedule(policy)
}

func applyScaleIn(policy *schemas.Policy, text string) error {
	var amount schemas.FixedOrPercent
	var window *int
	readPercent := func(value string) error { return into(&amount.Percent, parseCount)(strings.TrimSuffix(value, "%")) }
	err := readPairs("--scale-in-control", text, map[string]func(string) error{
		"max-scaled-in-replicas": func(value string) error {
			if strings.HasSuffix(value, "%") {
				return readPercent(value)
			}
			return into(&amount.Fixed, parseCount)(value)
		},
		"max-scaled-in-replicas-percent": readPercent,
		"time-window":                    into(&window, parsePeriod),
	})
	if err != nil {
		return err
	}
	if policy.ScaleInControl == nil && (window == nil || amount == schemas.FixedOrPercent{}) {
		return errors.New("--scale-in-control needs both max-scaled-in-replicas and time-window")
	}
	control := *cmp.Or(policy.ScaleInControl, &schemas.ScaleInControl{})
	control.MaxScaledInReplicas = cmp.Or(amount, control.MaxScaledInReplicas)
	replace(&control.TimeWindowSec, window)
	policy.ScaleInControl = &control
	return nil
}

// into makes a reader for readPairs.
func into[T any](target **T, parse func(string) (T, error)) func(string) error {
	return optional[T]{target: target, parse: parse}.Set
}

func replace[T any](target, given *T) {
	if given != nil {
		*target = *given
	}
}

func isOn(toggle *bool) bool { return toggle != nil && *toggle }

func keysOf[V any](byName map[string]V) string {
	return cmp.Or(strings.Join(slices.Sorted(maps.Keys(byName)), ", "), "none")
}

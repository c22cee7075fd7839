// Package gcloudflags gives the autoscaling commands the flags of gcloud's, and
// turns those into changes to a group. Nothing here does I/O.
package gcloudflags

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// Flags holds the flags of one command. A nil field is a flag that was not given.
type Flags struct {
	set *pflag.FlagSet
	// names are the flags that say something about the policy.
	names []string

	file, description            *string
	minimum, maximum             *int
	coolDown, stabilization      *int
	mode, predictive             *string
	cpuTarget, balancerTarget    *float64
	useCPU, useBalancer          *bool
	metrics                      []string
	updateMetric, removeMetric   *string
	metricFilter, metricType     *string
	metricTarget, metricAssigned *float64
	scaleIn                      *string
	clearScaleIn                 *bool

	setSchedule, updateSchedule, removeSchedule *string
	enableSchedule, disableSchedule             *string
	cron, timeZone, scheduleDescription         *string
	scheduleSec, scheduleMinimum                *int
}

// BindIgnored adds the flags that every gcloud command takes, which mean nothing here.
func BindIgnored(set *pflag.FlagSet) {
	const usage = "ignored: accepted so that gcloud command lines work"
	for _, name := range []string{"zone", "region", "project"} {
		set.String(name, "", usage)
	}
	set.BoolP("quiet", "q", false, usage)
}

// BindSet adds the flags of set-autoscaling, for Flags.Set.
func BindSet(set *pflag.FlagSet) *Flags {
	f := bindShared(set)
	f.text(&f.file, "autoscaling-file", "take the policy from the file at `PATH`, in place of the other flags")
	f.text(&f.description, "description", "the group's description")
	f.period(&f.coolDown, "cool-down-period", "the initialization period (default 60s)")
	f.number(&f.cpuTarget, "target-cpu-utilization", "scale on CPU, with this target from 0 to 1")
	f.number(&f.balancerTarget, "target-load-balancing-utilization", "scale on the load balancer, with this target")
	f.toggle(&f.useCPU, "scale-based-on-cpu", "scale on CPU, with a target of 0.6")
	f.toggle(&f.useBalancer, "scale-based-on-load-balancing", "scale on the load balancer, with a target of 0.8")
	f.names = append(f.names, "custom-metric-utilization")
	set.StringArrayVar(&f.metrics, "custom-metric-utilization", nil,
		"scale on a `METRIC`, as metric=M,utilization-target=N,utilization-target-type=GAUGE; repeatable")
	f.text(&f.updateMetric, "update-stackdriver-metric", "add or replace this `METRIC`, and keep the policy's other metrics")
	f.text(&f.removeMetric, "remove-stackdriver-metric", "remove this `METRIC`, and keep the policy's other metrics")
	f.text(&f.metricFilter, "stackdriver-metric-filter", "the `FILTER` of the updated metric")
	f.number(&f.metricAssigned, "stackdriver-metric-single-instance-assignment", "how much of the updated metric one instance takes on")
	f.number(&f.metricTarget, "stackdriver-metric-utilization-target", "the value to keep the updated metric at")
	f.text(&f.metricType, "stackdriver-metric-utilization-target-type", "the updated metric's `TYPE`: gauge, delta-per-second or delta-per-minute")
	return f
}

// BindUpdate adds the flags of update-autoscaling, for Flags.Update.
func BindUpdate(set *pflag.FlagSet) *Flags {
	f := bindShared(set)
	f.toggle(&f.clearScaleIn, "clear-scale-in-control", "remove the scale-in control")
	f.text(&f.updateSchedule, "update-schedule", "change the schedule of this `NAME` by the --schedule-* flags given")
	f.text(&f.enableSchedule, "enable-schedule", "enable the schedule of this `NAME`")
	f.text(&f.disableSchedule, "disable-schedule", "disable the schedule of this `NAME`")
	f.text(&f.removeSchedule, "remove-schedule", "remove the schedule of this `NAME`")
	return f
}

func bindShared(set *pflag.FlagSet) *Flags {
	BindIgnored(set)
	f := &Flags{set: set}
	f.count(&f.minimum, "min-num-replicas", "the smallest size")
	f.count(&f.maximum, "max-num-replicas", "the largest size")
	f.period(&f.stabilization, "stabilization-period", "how long a peak of load delays scale-in")
	f.text(&f.mode, "mode", "the `MODE`: on, off or only-scale-out")
	f.text(&f.predictive, "cpu-utilization-predictive-method", "the `METHOD`: none or optimize-availability")
	f.text(&f.scaleIn, "scale-in-control", "the `LIMIT`, as max-scaled-in-replicas=N,time-window=SEC; N may be a percent, as in 10%")
	f.text(&f.setSchedule, "set-schedule", "create or replace the schedule of this `NAME` from the --schedule-* flags")
	f.text(&f.cron, "schedule-cron", "the schedule's starts, as a cron `EXPRESSION`")
	f.period(&f.scheduleSec, "schedule-duration-sec", "how long the schedule lasts from each start")
	f.count(&f.scheduleMinimum, "schedule-min-required-replicas", "the smallest size while the schedule is active")
	f.text(&f.timeZone, "schedule-time-zone", "the schedule's IANA time `ZONE` (default UTC)")
	f.text(&f.scheduleDescription, "schedule-description", "the schedule's description")
	return f
}

// optional is a flag that sets a pointer, so that 0 differs from "not given".
type optional[T any] struct {
	target **T
	kind   string
	parse  func(string) (T, error)
}

func (o optional[T]) String() string { return "" }

func (o optional[T]) Type() string { return o.kind }

func (o optional[T]) Set(text string) error {
	if *o.target != nil {
		return errors.New("the flag may be given only once")
	}
	value, err := o.parse(strings.TrimSpace(text))
	*o.target = &value
	return err
}

func (f *Flags) add(value pflag.Value, name, usage string) *pflag.Flag {
	f.names = append(f.names, name)
	return f.set.VarPF(value, name, "", usage)
}

func (f *Flags) text(target **string, name, usage string) {
	f.add(optional[string]{target, "string", func(text string) (string, error) { return text, nil }}, name, usage)
}

func (f *Flags) count(target **int, name, usage string) {
	f.add(optional[int]{target, "int", parseCount}, name, usage)
}

func (f *Flags) period(target **int, name, usage string) {
	f.add(optional[int]{target, "duration", parsePeriod}, name, usage)
}

func (f *Flags) number(target **float64, name, usage string) {
	f.add(optional[float64]{target, "float", parseNumber}, name, usage)
}

func (f *Flags) toggle(target **bool, name, usage string) {
	f.add(optional[bool]{target, "bool", strconv.ParseBool}, name, usage).NoOptDefVal = "true"
}

// given lists the flags that were given and start with prefix, each with its dashes.
func (f *Flags) given(prefix string) []string {
	var names []string
	for _, name := range f.names {
		if f.set.Changed(name) && strings.HasPrefix(name, prefix) {
			names = append(names, "--"+name)
		}
	}
	return names
}

func parseCount(text string) (int, error) {
	count, err := strconv.Atoi(text)
	if err != nil {
		return 0, errors.New("it must be a whole number")
	}
	return count, nil
}

func parseNumber(text string) (float64, error) {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return 0, errors.New("it must be a number, such as 0.6")
	}
	return number, nil
}

// parsePeriod reads seconds, or a duration with units, as seconds.
func parsePeriod(text string) (int, error) {
	if seconds, err := strconv.Atoi(text); err == nil {
		return seconds, nil
	}
	period, err := time.ParseDuration(strings.ToLower(text))
	if err != nil || period%time.Second != 0 {
		return 0, errors.New("it must be whole seconds, such as 90, or a duration, such as 5m or 1h30m")
	}
	return int(period / time.Second), nil
}

// enum turns gcloud's spelling, only-scale-out, into the file's, ONLY_SCALE_OUT.
func enum[T ~string](text string) T { return T(strings.ToUpper(strings.ReplaceAll(text, "-", "_"))) }

// readPairs reads a flag of the form key=value,key=value through a reader for each key.
func readPairs(flag, text string, readers map[string]func(value string) error) error {
	seen := map[string]bool{}
	for pair := range strings.SplitSeq(text, ",") {
		key, value, _ := strings.Cut(pair, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		switch read := readers[key]; {
		case read == nil || value == "":
			return fmt.Errorf("%s: %q is not key=value with one of the keys %s", flag, pair, keysOf(readers))
		case seen[key]:
			return fmt.Errorf("%s: %s is given twice", flag, key)
		default:
			if err := read(value); err != nil {
				return fmt.Errorf("%s: %s is %q: %w", flag, key, value, err)
			}
		}
		seen[key] = true
	}
	return nil
}

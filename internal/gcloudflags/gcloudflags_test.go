package gcloudflags

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/schemas"
	"github.com/tideline/tideline/schemas/groupfile"
)

const (
	day     = "day: {minRequiredReplicas: 4, schedule: 0 9 * * *, durationSec: 600"
	jobs    = `{filter: 'metric.type="jobs"', singleInstanceAssignment: 5}`
	control = "scaleInControl: {maxScaledInReplicas: {fixed: 2}, timeWindowSec: 60}"
	setDay  = " --set-schedule day --schedule-cron 0~9~*~*~* --schedule-duration-sec 600 --schedule-min-required-replicas 4"
)

func groupWith(t *testing.T, fields string) *schemas.Group {
	if !strings.Contains(fields, "maxNumReplicas") {
		fields = "maxNumReplicas: 9, " + fields
	}
	g, err := groupfile.Parse("", []byte("{name: web, description: kept, windowSec: 5, autoscalingPolicy: {"+fields+"}}"))
	require.NoError(t, err)
	return g
}

// run applies a command line, in which ~ stands for a space inside a word.
func run(t *testing.T, g *schemas.Group, line string) (*schemas.Group, error) {
	before, _ := json.Marshal(g)
	defer func() {
		after, _ := json.Marshal(g)
		assert.Equal(t, string(before), string(after), "the group passed in is not changed")
	}()
	words := strings.Fields(line)
	for i := range words {
		words[i] = strings.ReplaceAll(words[i], "~", " ")
	}
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	bind, apply := BindUpdate, (*Flags).Update
	if words[0] == "set" {
		bind, apply = BindSet, (*Flags).Set
	}
	flags := bind(set)
	if err := set.Parse(words[1:]); err != nil {
		return nil, err
	}
	if _, err := flags.File(); err != nil {
		return nil, err
	}
	return apply(flags, g)
}

func TestFlagsGiveThePolicy(t *testing.T) {
	const set = "set --max-num-replicas 9 "
	for _, c := range []struct{ before, line, after string }{
		{control + ", mode: OFF", set + "--zone z --region r --project p -q", ""},
		{"", set + "--min-num-replicas 0 --cool-down-period 1m30s --stabilization-period 0 --mode only-up",
			"minNumReplicas: 0, coolDownPeriodSec: 90, stabilizationPeriodSec: 0, mode: ONLY_UP"},
		{"", set + "--scale-based-on-cpu --target-load-balancing-utilization 0.7", "cpuUtilization: {}, loadBalancingUtilization: {utilizationTarget: 0.7}"},
		{"", set + "--scale-based-on-load-balancing --target-cpu-utilization 0.5 --cpu-utilization-predictive-method optimize-availability",
			"cpuUtilization: {utilizationTarget: 0.5, predictiveMethod: OPTIMIZE_AVAILABILITY}, loadBalancingUtilization: {}"},
		{"customMetricUtilizations: [" + jobs + "]", set + "--custom-metric-utilization metric=a,utilization-target=1,utilization-target-type=GAUGE " +
			"--custom-metric-utilization metric=b,utilization-target=2,utilization-target-type=DELTA_PER_MINUTE",
			"customMetricUtilizations: [{metric: a, utilizationTarget: 1, utilizationTargetType: GAUGE}, {metric: b, utilizationTarget: 2, utilizationTargetType: DELTA_PER_MINUTE}]"},
		{"customMetricUtilizations: [" + jobs + "]", set + "--update-stackdriver-metric a --stackdriver-metric-utilization-target 3 --stackdriver-metric-utilization-target-type delta-per-second",
			"customMetricUtilizations: [" + jobs + ", {metric: a, utilizationTarget: 3, utilizationTargetType: DELTA_PER_SECOND}]"},
		{"customMetricUtilizations: [" + jobs + "]", set + `--update-stackdriver-metric jobs --stackdriver-metric-single-instance-assignment 7 --stackdriver-metric-filter label.a="b"`,
			`customMetricUtilizations: [{metric: jobs, singleInstanceAssignment: 7, filter: 'label.a="b"'}]`},
		{"customMetricUtilizations: [" + jobs + "]", set + "--remove-stackdriver-metric jobs --scale-based-on-cpu", "cpuUtilization: {}, customMetricUtilizations: []"},
		{"", set + "--scale-in-control max-scaled-in-replicas=2,time-window=60", control},
		{"", set + setDay, "scalingSchedules: {" + day + "}}"},

		{control + ", minNumReplicas: 3", "update --max-num-replicas 20 --mode off", control + ", minNumReplicas: 3, maxNumReplicas: 20, mode: OFF"},
		{control, "update --clear-scale-in-control", ""},
		{control, "update --scale-in-control time-window=5m", "scaleInControl: {maxScaledInReplicas: {fixed: 2}, timeWindowSec: 300}"},
		{control, "update --scale-in-control max-scaled-in-replicas=10%", "scaleInControl: {maxScaledInReplicas: {percent: 10}, timeWindowSec: 60}"},
		{control, "update --scale-in-control max-scaled-in-replicas-percent=0", "scaleInControl: {maxScaledInReplicas: {percent: 0}, timeWindowSec: 60}"},
		{"cpuUtilization: {utilizationTarget: 0.5}", "update --cpu-utilization-predictive-method none", "cpuUtilization: {utilizationTarget: 0.5, predictiveMethod: NONE}"},
		{"", "update" + setDay, "cpuUtilization: {}, scalingSchedules: {" + day + "}}"},
		{"scalingSchedules: {" + day + ", timeZone: Asia/Tokyo}}", "update" + setDay, "scalingSchedules: {" + day + "}}"},
		{"scalingSchedules: {" + day + ", disabled: true}}", "update --update-schedule day --schedule-time-zone Asia/Tokyo --schedule-description x",
			"scalingSchedules: {" + day + ", disabled: true, timeZone: Asia/Tokyo, description: x}}"},
		{"scalingSchedules: {" + day + "}}", "update --disable-schedule day", "scalingSchedules: {" + day + ", disabled: true}}"},
		{"scalingSchedules: {" + day + ", disabled: true}}", "update --enable-schedule day", "scalingSchedules: {" + day + "}}"},
		{"scalingSchedules: {" + day + "}}", "update --remove-schedule day", "scalingSchedules: {}"},
	} {
		got, err := run(t, groupWith(t, c.before), c.line)
		require.NoError(t, err, c.line)
		assert.Equal(t, groupWith(t, c.after), got, c.line)
	}
}

func TestMistakesAreRefused(t *testing.T) {
	const set = "set --max-num-replicas 9 "
	g := groupWith(t, "minNumReplicas: 3, customMetricUtilizations: ["+jobs+"]")
	for line, want := range map[string]string{
		"set --mode on":                          "--max-num-replicas is required",
		set + "--max-num-replicas 8":             "only once",
		set + "--autoscaling-file f":             "one or the other",
		set + "--cool-down-period 1.5s":          "whole seconds",
		set + "--target-cpu-utilization 60":      "at most 1",
		set + "--target-cpu-utilization NaN":     "finite",
		set + "--remove-stackdriver-metric jobs": "the only signal",
		set + "--remove-stackdriver-metric job":  `no metric "job"`,
		set + "--update-stackdriver-metric a --stackdriver-metric-utilization-target 1": "or both",
		set + "--stackdriver-metric-filter x":                                           "needs --update-stackdriver-metric",
		set + "--custom-metric-utilization metric=a,utilization-target=1":               "needs all of",
		set + "--custom-metric-utilization metric=a,target=1":                           "one of the keys metric, utilization-target,",
		set + "--custom-metric-utilization metric=a --remove-stackdriver-metric jobs":   "cannot be combined",
		"update --zone z":             "nothing to update",
		"update --max-num-replicas 2": "at least minNumReplicas",
		"update --mode auto":          "must be one of ON",
		"update --mode=":              "--mode is empty",
		"update --cpu-utilization-predictive-method optimize-availability":                                   "does not scale on CPU",
		"update --scale-in-control time-window=60":                                                           "needs both",
		"update --scale-in-control time-window=60,time-window=70":                                            "given twice",
		"update --scale-in-control time-window=60 --clear-scale-in-control":                                  "contradict",
		"update --scale-in-control time-window=60,max-scaled-in-replicas=1,max-scaled-in-replicas-percent=1": "has fixed and percent",
		"update --set-schedule a":                           "needs --schedule-cron",
		"update --update-schedule a":                        "at least one",
		"update --remove-schedule a":                        `no schedule "a"`,
		"update --enable-schedule a --disable-schedule b":   "only one schedule",
		"update --enable-schedule a --schedule-time-zone X": "needs --set-schedule",
	} {
		_, err := run(t, g, line)
		assert.ErrorContains(t, err, want, line)
	}
	_, err := run(t, &schemas.Group{Name: "web"}, "update --mode on")
	assert.ErrorIs(t, err, ErrNoAutoscaler)
}

func TestAnExportSetsTheSamePolicyAgain(t *testing.T) {
	g := groupWith(t, control+", cpuUtilization: {}, scalingSchedules: {"+day+"}}")
	data, err := Export(g)
	require.NoError(t, err)
	assert.NotContains(t, string(data), `"name"`)

	stopped, err := Stop(g)
	require.NoError(t, err)
	nothing, err := Export(stopped)
	require.NoError(t, err)
	assert.Equal(t, "null", string(nothing))

	file, err := groupfile.Parse("export.json", data)
	require.NoError(t, err)
	again, err := SetFromFile(stopped, file)
	require.NoError(t, err)
	assert.Equal(t, g, again)

	_, err = SetFromFile(g, &schemas.Group{Name: "web"})
	assert.ErrorContains(t, err, "no autoscalingPolicy")
	_, err = SetFromFile(g, g)
	assert.ErrorContains(t, err, "use apply")
}

package schemas

import (
	"cmp"
	"time"
)

// Mode decides whether the recommended size becomes the target size.
type Mode string

// The modes. ModeOnlyUp is GCE's older name for ModeOnlyScaleOut.
const (
	ModeOn           Mode = "ON"
	ModeOff          Mode = "OFF"
	ModeOnlyScaleOut Mode = "ONLY_SCALE_OUT"
	ModeOnlyUp       Mode = "ONLY_UP"
)

// PredictiveMethod turns forecasting on for a signal.
type PredictiveMethod string

// The predictive methods.
const (
	PredictNone         PredictiveMethod = "NONE"
	PredictAvailability PredictiveMethod = "OPTIMIZE_AVAILABILITY"
)

// TargetType says how a metric's values are read.
type TargetType string

// The target types. The two deltas are a counter's growth.
const (
	Gauge          TargetType = "GAUGE"
	DeltaPerSecond TargetType = "DELTA_PER_SECOND"
	DeltaPerMinute TargetType = "DELTA_PER_MINUTE"
)

// Policy is the autoscalingPolicy of a GCE autoscaler, field for field.
type Policy struct {
	// MinNumReplicas defaults to 2, or to the maximum if that is lower.
	MinNumReplicas *int `json:"minNumReplicas,omitempty"`
	MaxNumReplicas int  `json:"maxNumReplicas"`
	// CoolDownPeriodSec is the initialization period. Default 60.
	CoolDownPeriodSec *int `json:"coolDownPeriodSec,omitempty"`
	// StabilizationPeriodSec is from 0 to 3600. Default: 600, or the initialization period if longer.
	StabilizationPeriodSec *int `json:"stabilizationPeriodSec,omitempty"`
	// Mode defaults to ON.
	Mode Mode `json:"mode,omitempty"`
	// CPUUtilization has a default target of 0.6. It is assumed when the policy has no other signal or schedule.
	CPUUtilization *Utilization `json:"cpuUtilization,omitzero"`
	// LoadBalancingUtilization has a default target of 0.8.
	LoadBalancingUtilization *Utilization        `json:"loadBalancingUtilization,omitzero"`
	CustomMetricUtilizations []CustomMetric      `json:"customMetricUtilizations,omitempty"`
	ScaleInControl           *ScaleInControl     `json:"scaleInControl,omitzero"`
	ScalingSchedules         map[string]Schedule `json:"scalingSchedules,omitempty"`
}

// Utilization is the target of the CPU or the balancer signal.
type Utilization struct {
	UtilizationTarget *float64         `json:"utilizationTarget,omitempty"`
	PredictiveMethod  PredictiveMethod `json:"predictiveMethod,omitempty"`
}

// CustomMetric is a signal from an application's or a queue's metric. It has
// one of UtilizationTarget and SingleInstanceAssignment.
type CustomMetric struct {
	// Metric is the metric's name, which may be given in Filter instead.
	Metric string `json:"metric,omitempty"`
	Filter string `json:"filter,omitempty"`
	// UtilizationTarget is the value to keep the metric at.
	UtilizationTarget *float64 `json:"utilizationTarget,omitempty"`
	// SingleInstanceAssignment is how much of a per-group metric one instance takes on.
	SingleInstanceAssignment *float64 `json:"singleInstanceAssignment,omitempty"`
	// UtilizationTargetType defaults to GAUGE.
	UtilizationTargetType TargetType       `json:"utilizationTargetType,omitempty"`
	PredictiveMethod      PredictiveMethod `json:"predictiveMethod,omitempty"`
}

// ScaleInControl limits how far the group falls below its recent peak.
type ScaleInControl struct {
	MaxScaledInReplicas FixedOrPercent `json:"maxScaledInReplicas"`
	// TimeWindowSec is from 60 to 3600.
	TimeWindowSec int `json:"timeWindowSec"`
}

// FixedOrPercent is a number of instances, given one way or the other.
type FixedOrPercent struct {
	Fixed   *int `json:"fixed,omitempty"`
	Percent *int `json:"percent,omitempty"`
}

// Schedule sets a minimum size for a time after each start.
type Schedule struct {
	MinRequiredReplicas int `json:"minRequiredReplicas"`
	// Schedule is a cron expression of five fields, or six with a year.
	Schedule string `json:"schedule"`
	// DurationSec is at least 300.
	DurationSec int `json:"durationSec"`
	// TimeZone is an IANA name. Default UTC.
	TimeZone    string `json:"timeZone,omitempty"`
	Disabled    bool   `json:"disabled,omitempty"`
	Description string `json:"description,omitempty"`
}

// Min is the smallest size that the policy recommends.
func (p *Policy) Min() int { return valueOr(p.MinNumReplicas, min(2, p.MaxNumReplicas)) }

// Initialization is how long a running instance's load stays out of scale-out.
func (p *Policy) Initialization() time.Duration { return seconds(p.CoolDownPeriodSec, 60) }

// Stabilization is how long a peak of need delays scale-in.
func (p *Policy) Stabilization() time.Duration {
	return seconds(p.StabilizationPeriodSec, max(600, valueOr(p.CoolDownPeriodSec, 0)))
}

// ModeInForce is Mode with its default.
func (p *Policy) ModeInForce() Mode { return cmp.Or(p.Mode, ModeOn) }

// Window is how far back the control looks for a peak.
func (c *ScaleInControl) Window() time.Duration { return seconds(&c.TimeWindowSec, 0) }

// Of is the number of instances out of size. A percent rounds down, but not to
// 0, which would keep a small group from ever moving.
func (f FixedOrPercent) Of(size int) int {
	if percent := valueOr(f.Percent, 0); percent > 0 {
		return max(1, percent*size/100)
	}
	return valueOr(f.Fixed, 0)
}

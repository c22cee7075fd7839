// Package forecast predicts one signal's load an initialization period ahead.
//
// Once a minute a Model makes two figures. The expected load comes from a
// regression on recent averages and on the hourly, daily and weekly cycles. The
// margin is how far the load may plausibly overshoot that, learnt from the
// model's own errors. The expected load is provisioned at the policy's target,
// while the margin only has to fit into the instances, so it costs nothing
// until it outgrows the headroom that the target leaves anyway.
//
// The package is pure, and gives the same bits on every CPU: it uses the four
// basic operations and square roots only, and every product goes through mul.
// It has no absolute thresholds, so the unit of load does not matter.
package forecast

package demo

import (
	"math"
	"time"

	"github.com/tideline/tideline/schemas"
)

// One worker is full at 25 requests a second, and on target at 15. The peak
// needs six of them, and a third of one core.
const (
	requestCost = 4 * time.Millisecond
	workerCPUs  = 0.1
	cpuTarget   = 0.6
	calmRate    = 9.0
	peakRate    = 70.0
	maxWorkers  = 8
)

// ShortestWave is as fast as a group can follow. A shorter demo shows the start of such a wave.
const ShortestWave = 30 * time.Second

// A wave is a rise and a fall of load, over its length.
type wave time.Duration

// rate is in requests a second. The calm at the end is as long as smoothing and stabilization need.
func (w wave) rate(elapsed time.Duration) float64 {
	progress := float64(elapsed) / float64(w)
	ease := func(from, to float64) float64 {
		return (1 - math.Cos(math.Pi*min(max(0, (progress-from)/(to-from)), 1))) / 2
	}
	return calmRate + (peakRate-calmRate)*(ease(0.05, 0.3)-ease(0.45, 0.6))
}

// group has periods in proportion to the wave, up to the defaults.
func (w wave) group(command []string, dir string) *schemas.Group {
	share := func(parts, most int) *int { return new(min(max(1, int(time.Duration(w).Seconds())/parts), most)) }
	return &schemas.Group{
		Name:      Group,
		Provider:  &schemas.Provider{Process: &schemas.ProcessProvider{Command: command, Dir: dir, CPUs: new(workerCPUs)}},
		WindowSec: share(45, 10),
		AutoscalingPolicy: &schemas.Policy{
			MinNumReplicas: new(1), MaxNumReplicas: maxWorkers,
			CoolDownPeriodSec: share(45, 10), StabilizationPeriodSec: share(10, 600),
			CPUUtilization: &schemas.Utilization{UtilizationTarget: new(cpuTarget)},
		},
		AutoHealing: &schemas.AutoHealing{InitialDelaySec: new(30), HealthCheck: schemas.HealthCheck{
			CheckIntervalSec: new(1), HealthyThreshold: new(1), UnhealthyThreshold: new(5),
			HTTPHealthCheck: &schemas.HTTPCheck{RequestPath: healthPath},
		}},
		Drain: &schemas.Drain{DelaySec: new(1)},
	}
}

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/e2e/harness"
	"github.com/tideline/tideline/internal/simulate"
	"github.com/tideline/tideline/schemas"
)

func aLiveGroupAndItsSimulationAgreeOnSize(t *testing.T) {
	t.Parallel()
	// A live plateau lasts for long enough that the mean size is not that of the steps between them.
	const plateau, livePlateau, heldFor = 60, 20 * time.Second, 4
	s := harness.Start(t, harness.Options{})
	workers := s.Workers()
	file := s.Write("web.yaml", fmt.Sprintf(`
name: web
windowSec: 1
provider: {process: {command: %s, cpus: 0.08}}
autoscalingPolicy:
  minNumReplicas: 1
  maxNumReplicas: 20
  coolDownPeriodSec: 2
  stabilizationPeriodSec: 2
  cpuUtilization: {utilizationTarget: 0.5}
`, workers.Command))
	report := func(stdin string, args ...string) (r simulate.Report) {
		result := s.Pipe(stdin, append(args, "-o", "json")...)
		require.NoError(t, json.Unmarshal([]byte(result.Stdout), &r), result.Stderr)
		return r
	}

	// The cores that the workers burn between them. The rise saturates them.
	loads := []float64{0.09, 0.25, 0.05}
	var trace strings.Builder
	for second := range plateau * len(loads) {
		fmt.Fprintf(&trace, "%d,%g\n", time.Date(2025, 3, 3, 0, 0, second, 0, time.UTC).Unix(), loads[second/plateau])
	}
	simulated := report(trace.String(), "simulate", "--trace", "-", "--load-per-instance", "0.08", file).Runs[0].Series

	s.Must("apply", "-f", file)
	var sizes []int
	for i, load := range loads {
		size := int(simulated[(i+1)*plateau-1].Size)
		sizes = append(sizes, size)
		workers.Steer(harness.Behaviour{SharedCPU: load})
		steered := time.Now()
		harness.Eventually(t, fmt.Sprintf("a steady size within one of the simulated %d", size), func() error {
			held, target := 0, 0
			for _, event := range s.Events("web") {
				switch data := event.Data.(type) {
				case *schemas.Decision:
					target = data.TargetSize
				case *schemas.Window:
					if held++; event.Time.Before(steered) || min(target, data.Serving) < size-1 || max(target, data.Serving) > size+1 {
						held = 0
					}
				}
			}
			if held < heldFor || time.Since(steered) < livePlateau {
				return fmt.Errorf("the target is %d", target)
			}
			return nil
		})
	}
	assert.Equal(t, []int{3, 7, 2}, sizes)

	runs := report(s.Must("export", "web"), "replay", "--policy", file, "-").Runs
	meanSize := func(run *simulate.Result) float64 { return run.InstanceHours * 3600 / float64(run.Seconds) }
	assert.InDelta(t, meanSize(runs[0]), meanSize(runs[1]), 1, "the recorded load, run again under the same policy")
}

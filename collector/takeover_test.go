package collector_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/collector"
	"github.com/tideline/tideline/schemas"
)

func TestADrainingInstancesLoadKeepsASizeEvenWhileItIsSilent(t *testing.T) {
	b := newBench(t, managed+"autoscalingPolicy: {maxNumReplicas: 9}")
	b.log(&schemas.Instances{Changes: []schemas.Instance{instance("a", schemas.Draining)}})
	report := func(sources ...string) {
		b.pass(time.Second)
		for _, source := range sources {
			b.send(source, schemas.Sample{CPU: new(float64(b.now) / 2000)})
		}
	}
	report("b")
	report("b")
	assert.InDelta(t, 0.5+0.6, b.signal().Total, 1e-9, "it may not have heard of its drain, so it counts as at the target")
	report("a", "b")
	report("a", "b")
	got := b.signal()
	assert.Equal(t, []any{1.0, 0.5, 1, 0}, []any{got.Total, got.Initializing, got.Reporting, got.Overdue})
}

func TestANewCollectorThatHearsNobodyCarriesTheLastLoadBriefly(t *testing.T) {
	b := newBench(t, managed+"windowSec: 5\nautoscalingPolicy: {maxNumReplicas: 9}")
	b.log(&schemas.Window{At: b.now, Members: 2, Warm: 2, Loads: []schemas.Load{{Signal: schemas.SignalCPU, Seconds: 5, Total: 1.1, Reporting: 2}}})
	var w collector.Windower
	w.Sync(b.state)
	loads := map[int]schemas.Load{}
	for second := range 20 {
		b.pass(time.Second)
		if window := w.Add(b.now, b.Read(b.now)); window != nil {
			loads[second] = window.Loads[0]
		}
	}
	require.Len(t, loads, 4)
	assert.Equal(t, schemas.Load{Signal: schemas.SignalCPU, Seconds: 1, Total: 1.1, Reporting: 2, Overdue: 2}, loads[3])
	assert.Equal(t, schemas.Load{Signal: schemas.SignalCPU}, loads[18], "then it is missing")
}

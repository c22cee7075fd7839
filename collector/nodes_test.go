package collector_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/collector"
	"github.com/tideline/tideline/schemas"
)

const balanced = managed + "loadBalancer: {haproxy: {}, maxRatePerInstance: 100}\nautoscalingPolicy: {maxNumReplicas: 9, loadBalancingUtilization: {}}"

// hearNode lets seconds pass in which one node reports 100 requests each.
func (b *bench) hearNode(name string, seconds int) {
	for range seconds {
		b.pass(time.Second)
		b.send(name, schemas.Sample{Balancer: &schemas.BalancerSample{Requests: float64(b.now) / 10}})
	}
}

func TestANodeThatANewCollectorNeverHearsHidesLoadUntilItIsRetired(t *testing.T) {
	b := newBench(t, balanced)
	b.hearNode("lb_y", 2)
	b.hearNode("lb_x", 600)
	b.log(&schemas.Window{At: b.now, Nodes: b.Read(b.now).Nodes})

	b.Ledger = collector.NewLedger(b.now)
	b.Sync(b.state)

	b.hearNode("lb_x", 2900)
	assert.Equal(t, collector.SignalReading{Present: true, Total: 1, WarmReporting: 2}, b.signal())
	b.hearNode("lb_x", 101)
	assert.Equal(t, 2, b.signal().Reporting)
}

func TestWindowsNameTheNodesWhateverTheSignal(t *testing.T) {
	b := newBench(t, managed+"loadBalancer: {haproxy: {}, maxRatePerInstance: 100}\nautoscalingPolicy: {maxNumReplicas: 9}")
	var windower collector.Windower
	windower.Sync(b.state)
	var window *schemas.Window
	for window == nil {
		b.hearNode("lb_x", 1)
		window = windower.Add(b.now, b.Read(b.now))
	}
	assert.Equal(t, map[string]int{"lb_x": 0}, window.Nodes)
}

func TestANodeThatCannotReadItsBalancerHidesLoadAndHoldsADrain(t *testing.T) {
	b := newBench(t, balanced)
	b.log(&schemas.Instances{Changes: []schemas.Instance{instance("a", schemas.Draining)}})
	revision := b.send("lb_x", schemas.Sample{}).Revision
	for range 2 {
		b.pass(time.Second)
		b.send("lb_x", schemas.Sample{Directive: revision})
		b.send("lb_y", schemas.Sample{Directive: revision, Balancer: &schemas.BalancerSample{}})
	}
	assert.Zero(t, b.signal().Reporting)
	assert.True(t, b.Live(b.now).Instances["a"].Up)

	b.pass(time.Second)
	b.send("lb_x", schemas.Sample{Directive: revision, Balancer: &schemas.BalancerSample{}})
	assert.False(t, b.Live(b.now).Instances["a"].Up)
}

func TestNodesKeepTheirServersUntilARestoredRosterIsChecked(t *testing.T) {
	b := newBench(t, balanced)
	b.log(&schemas.Spec{Action: schemas.ActionRestore, Revision: b.state.Revision + 1})
	assert.Nil(t, b.send("lb_x", schemas.Sample{Directive: "of the fleet that runs"}))

	b.log(&schemas.Instances{Listed: true})
	b.pass(time.Second)
	directive := b.send("lb_x", schemas.Sample{Directive: "of the fleet that runs"})
	require.NotNil(t, directive)
	assert.Len(t, directive.Backend.Servers, 2)
}

package collector_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/collector"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
	"github.com/tideline/tideline/schemas/groupfile"
)

const managed = "provider: {exec: {command: [x]}}\n"

// A bench is a ledger whose clock a test moves, with the instances a and b if the group has a provider.
type bench struct {
	*collector.Ledger
	t     testing.TB
	state *group.State
	now   schemas.LogTime
}

func newBench(t testing.TB, text string) *bench {
	file, err := groupfile.Parse("web.yaml", []byte(text))
	require.NoError(t, err)
	b := &bench{t: t, state: group.New("web"), now: 1_000_000}
	b.Ledger = collector.NewLedger(b.now)
	b.log(&schemas.Spec{Action: schemas.ActionApply, Group: file})
	if file.Provider != nil {
		b.log(&schemas.Instances{Changes: []schemas.Instance{instance("a", schemas.Running), instance("b", schemas.Running)}})
	}
	return b
}

func instance(name string, state schemas.InstanceState) schemas.Instance {
	return schemas.Instance{Name: name, Incarnation: "i", State: state, Address: "192.0.2.1", Started: 1, Reported: true, Ready: true, Deadline: 1_030_000}
}

func (b *bench) log(data schemas.Data) {
	require.NoError(b.t, b.state.Apply(group.NewRecord(schemas.Event{Data: data}, b.state.Position+1)))
	b.Sync(b.state)
}

func (b *bench) pass(d time.Duration) { b.now = b.now.Add(d) }

// send fills in what the sample leaves out, with a source clock that agrees with the bench's.
func (b *bench) send(source string, sample schemas.Sample) *schemas.Directive {
	if sample.Incarnation == "" {
		sample.Incarnation = "i"
	}
	if sample.Clock == 0 && sample.Run == "" {
		sample.Clock = int64(b.now)
	}
	if !b.Admit(source, 300, b.now) {
		return nil
	}
	return b.Observe(source, &sample, b.now)
}

func (b *bench) signal() collector.SignalReading { return b.Read(b.now).Signals[0] }

func one(metric string, value float64, labels ...string) schemas.Sample {
	series := schemas.Series{Metric: metric, Value: value, Labels: map[string]string{}}
	for i := 0; i < len(labels); i += 2 {
		series.Labels[labels[i]] = labels[i+1]
	}
	return schemas.Sample{Series: []schemas.Series{series}}
}

func TestRatesComeFromTheSourcesClockAndSurviveResets(t *testing.T) {
	b := newBench(t, managed+"autoscalingPolicy: {maxNumReplicas: 9, customMetricUtilizations: [{metric: hits, utilizationTarget: 1, utilizationTargetType: DELTA_PER_MINUTE}]}")
	send := func(run string, clock int64, count float64) {
		sample := one("hits", count)
		sample.Run, sample.Clock = run, clock
		b.pass(100 * time.Millisecond)
		b.send("a", sample)
	}
	send("1", 1000, 500)
	assert.False(t, b.signal().Present, "one count is no rate")
	send("1", 3000, 510)
	assert.InDelta(t, 300, b.signal().Total, 1e-9)
	send("1", 3000, 900)
	assert.Equal(t, 1, b.Read(b.now).Dropped, "a repeated clock")
	send("1", 4000, 2)
	assert.InDelta(t, 300, b.signal().Total, 1e-9, "a reset gives no rate")
	send("2", 50, 9000)
	assert.InDelta(t, 300, b.signal().Total, 1e-9, "nor does a new run")
	send("2", 1050, 9001)
	assert.InDelta(t, 60, b.signal().Total, 1e-9)
	b.pass(schemas.Freshness)
	assert.False(t, b.signal().Present)
}

func TestASourceWhoseClockWasPausedIsHeardAgain(t *testing.T) {
	b := newBench(t, managed+"autoscalingPolicy: {maxNumReplicas: 9}")
	b.send("a", schemas.Sample{Run: "1", Clock: 1000, CPU: new(0.0)})
	b.pass(time.Hour)
	for second := range int64(6) {
		b.pass(time.Second)
		b.send("a", schemas.Sample{Run: "1", Clock: 2000 + 1000*second, CPU: new(0.5 * float64(second+1))})
	}
	assert.InDelta(t, 0.5, b.signal().Total, 1e-9)
}

func TestUnknownOversizedAndFloodingSamplesAreCountedAndDropped(t *testing.T) {
	b := newBench(t, managed+"autoscalingPolicy: {maxNumReplicas: 9}")
	assert.False(t, b.Admit("stranger", 100, b.now))
	assert.False(t, b.Admit("a", schemas.MaxSampleBytes+1, b.now))
	b.send("b", schemas.Sample{Incarnation: "earlier", CPU: new(1.0)})
	for range 150 {
		b.Admit("a", 100, b.now)
	}
	assert.Equal(t, 3+50, b.Read(b.now).Dropped)
	assert.True(t, b.Admit("b", 100, b.now), "one source's flood costs no other")
}

func TestAGroupMetricSumsMatchingSeriesAndTheLastPushOfEachWins(t *testing.T) {
	b := newBench(t, `autoscalingPolicy: {maxNumReplicas: 9, customMetricUtilizations: [{metric: jobs, filter: 'metric.labels.env = "prod"', singleInstanceAssignment: 1}]}`)
	push := func(user string, sample schemas.Sample) {
		sample.Run = "push"
		b.send(schemas.PushSource+user, sample)
	}
	push("x", one("jobs", 5, "env", "prod", "queue", "mail"))
	push("x", one("jobs", 7, "env", "prod", "queue", "video"))
	push("x", one("jobs", 100, "env", "test"))
	assert.InDelta(t, 12, b.signal().Total, 0)
	b.pass(70 * time.Second)
	push("y", one("jobs", 1, "env", "prod", "queue", "mail"))
	assert.Equal(t, collector.SignalReading{Present: true, Total: 8, Sparse: true}, b.signal())
	b.pass(20 * time.Second)
	assert.InDelta(t, 1, b.signal().Total, 0, "a push counts for 90 s")
	b.pass(70 * time.Second)
	b.send(schemas.QuerySource+"0", schemas.Sample{Invalid: map[string]string{"jobs": "no such consumer"}})
	assert.Equal(t, "no such consumer", b.signal().Invalid)
}

func TestBalancerNodesAddUpAndASilentOneHidesLoad(t *testing.T) {
	b := newBench(t, managed+"loadBalancer: {haproxy: {}, maxRatePerInstance: 100}\nautoscalingPolicy: {maxNumReplicas: 9, loadBalancingUtilization: {}}")
	report := func(node string, rate float64) {
		b.send(schemas.BalancerSource+node, schemas.Sample{Balancer: &schemas.BalancerSample{Requests: rate * float64(b.now) / 1000}})
	}
	for range 2 {
		b.pass(time.Second)
		report("x", 150)
		report("y", 50)
	}
	assert.Equal(t, collector.SignalReading{Present: true, Total: 2, Reporting: 2, WarmReporting: 2}, b.signal())
	for range 10 {
		b.pass(10 * time.Second)
		report("x", 150)
	}
	assert.Equal(t, collector.SignalReading{Present: true, Total: 1.5, WarmReporting: 2}, b.signal())
}

func TestADrainIsBusyUntilTheAgentAndEveryNodeHaveHeardOfIt(t *testing.T) {
	b := newBench(t, managed+"loadBalancer: {haproxy: {}, maxRatePerInstance: 1, port: 81}\nautoscalingPolicy: {maxNumReplicas: 9}")
	assert.Nil(t, b.send("a", schemas.Sample{}), "an agent with nothing to scrape needs no directive")
	old := b.send("lb_x", schemas.Sample{Balancer: &schemas.BalancerSample{}})
	assert.Equal(t, schemas.Server{Name: "a", Address: "192.0.2.1", Port: 81}, old.Backend.Servers[0])

	b.log(&schemas.Instances{Changes: []schemas.Instance{instance("a", schemas.Draining)}})
	b.pass(time.Second)
	notice, list := b.send("a", schemas.Sample{}), b.send("lb_x", schemas.Sample{Balancer: &schemas.BalancerSample{}, Directive: old.Revision})
	assert.Equal(t, &schemas.Directive{Revision: notice.Revision, Draining: true, DrainSec: 29}, notice)
	assert.True(t, list.Backend.Servers[0].Draining)
	news := b.Live(b.now).Instances["a"]
	assert.True(t, news.Busy && news.Up)

	b.pass(time.Second)
	assert.Nil(t, b.send("a", schemas.Sample{Directive: notice.Revision}))
	assert.Nil(t, b.send("lb_x", schemas.Sample{Balancer: &schemas.BalancerSample{}, Directive: list.Revision}))
	news = b.Live(b.now).Instances["a"]
	assert.False(t, news.Busy || news.Up)
}

func TestMachinesJoinAndLeaveAGroupThatOnlyRecommends(t *testing.T) {
	b := newBench(t, "autoscalingPolicy: {maxNumReplicas: 9}")
	counts := func() [2]int { r := b.Read(b.now); return [2]int{r.Members, r.Warm} }
	b.send("old", schemas.Sample{})
	b.send("leaver", schemas.Sample{})
	b.pass(time.Minute)
	b.send("new", schemas.Sample{})
	assert.Equal(t, [2]int{3, 2}, counts())
	b.send("leaver", schemas.Sample{Leaving: true})
	b.pass(5 * time.Minute)
	assert.Equal(t, [2]int{2, 2}, counts(), "the silent still count")
	b.send("new", schemas.Sample{})
	b.pass(6 * time.Minute)
	assert.Equal(t, [2]int{1, 1}, counts())
}

func TestSurgesCloseWindowsEarlyAtALimitedRate(t *testing.T) {
	b := newBench(t, managed+"autoscalingPolicy: {maxNumReplicas: 9, loadBalancingUtilization: {}}")
	var w collector.Windower
	w.Sync(b.state)
	var closed []int
	load := 1.0
	for second := range 40 {
		if second >= 25 {
			load *= 2
		}
		reading := collector.Reading{Members: 2, Warm: 2, Signals: []collector.SignalReading{{Present: true, Total: load, Reporting: 2, WarmReporting: 2}, {}}}
		if w.Add(schemas.LogTime(1000*second), &reading) != nil {
			closed = append(closed, second)
		}
	}
	assert.Equal(t, []int{0, 10, 20, 27, 30, 33, 36, 39}, closed)
}

func TestANewCollectorSoonLogsAndCallsTheUnheardOverdueAtFirst(t *testing.T) {
	windows := func(signal collector.SignalReading) map[int][2]int {
		b := newBench(t, managed+"autoscalingPolicy: {maxNumReplicas: 9}")
		b.log(&schemas.Window{Members: 2, Warm: 2, Loads: []schemas.Load{{Signal: schemas.SignalCPU, Seconds: 10, Reporting: 2}}})
		var w collector.Windower
		w.Sync(b.state)
		closed := map[int][2]int{}
		for second := range 24 {
			if window := w.Add(schemas.LogTime(1000*second), &collector.Reading{Members: 2, Warm: 2, Signals: []collector.SignalReading{signal}}); window != nil {
				closed[second] = [2]int{window.Loads[0].Reporting, window.Loads[0].Overdue}
			}
		}
		return closed
	}
	oneHeard := collector.SignalReading{Present: true, Total: 0.5, Reporting: 1, WarmReporting: 1}
	assert.Equal(t, map[int][2]int{3: {2, 1}, 13: {2, 1}, 23: {1, 0}}, windows(oneHeard))
	assert.Equal(t, map[int][2]int{3: {2, 2}, 13: {2, 2}, 23: {0, 0}}, windows(collector.SignalReading{}))
}

func TestAValueIsOverdueOnceItsSourceFallsBehindItsOwnPace(t *testing.T) {
	b := newBench(t, managed+"autoscalingPolicy: {maxNumReplicas: 9, customMetricUtilizations: [{metric: busy, utilizationTarget: 1}]}")
	for second := range 31 {
		if b.send("a", one("busy", 1)); second%15 == 0 {
			b.send("b", one("busy", 1))
		}
		b.pass(time.Second)
	}
	for _, want := range []int{0, 1, 1, 2} {
		assert.Equal(t, want, b.signal().Overdue)
		assert.Equal(t, 2, b.signal().Reporting)
		b.pass(7 * time.Second)
	}
}

func TestWorkInHandOutlastsARestartOfTheAgent(t *testing.T) {
	b := newBench(t, managed+"autoscalingPolicy: {maxNumReplicas: 9}")
	b.send("a", schemas.Sample{Leaving: true, Busy: true, ProtectSec: 60})
	assert.Equal(t, schemas.LiveInstance{Incarnation: "i", Busy: true, Protected: true}, b.Live(b.now).Instances["a"])
}

func TestAScrapedCounterIsTimedByItsScrape(t *testing.T) {
	b := newBench(t, managed+"autoscalingPolicy: {maxNumReplicas: 9, customMetricUtilizations: [{metric: hits, utilizationTarget: 1, utilizationTargetType: DELTA_PER_SECOND}]}")
	for i, age := range []int64{100, 950, 0, 950} {
		b.pass(time.Second)
		sample := one("hits", float64(int64(b.now)-age)/10)
		sample.SeriesAge = age
		if b.send("a", sample); i > 0 {
			assert.InDelta(t, 100, b.signal().Total, 1e-6)
		}
	}
}

package simulate

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/trace"
	"github.com/tideline/tideline/schemas"
	"github.com/tideline/tideline/schemas/groupfile"
)

var monday = time.Date(2025, 3, 3, 0, 0, 0, 0, time.UTC)

const (
	cpuPolicy      = "cpuUtilization: {utilizationTarget: 0.5}"
	balancerPolicy = "loadBalancingUtilization: {utilizationTarget: 0.5}"
	queuePolicy    = "customMetricUtilizations: [{metric: jobs, singleInstanceAssignment: 5}]"
)

// sampled has a point at every step, of the load at that second.
func sampled(span, step time.Duration, load func(second float64) float64) *trace.Trace {
	t := &trace.Trace{Step: step}
	for at := time.Duration(0); at <= span; at += step {
		t.Points = append(t.Points, trace.Point{UnixMilli: monday.Add(at).UnixMilli(), Load: load(at.Seconds())})
	}
	return t
}

// jump is an hour in which the load changes once, after ten minutes.
func jump(from, to float64) *trace.Trace {
	return sampled(time.Hour, time.Second, func(second float64) float64 {
		if second < 600 {
			return from
		}
		return to
	})
}

// waves are cycles of a period, with noise and now and then a burst.
func waves(span, period time.Duration, peak float64) *trace.Trace {
	random, burst := rand.New(rand.NewPCG(1, 2)), 0.0
	return sampled(span, 10*time.Second, func(second float64) float64 {
		if burst *= 0.97; random.IntN(1000) == 0 {
			burst = 0.4
		}
		return peak * (0.55 - 0.4*math.Cos(2*math.Pi*second/period.Seconds()) + burst) * (1 + 0.02*random.NormFloat64())
	})
}

func fileOf(t testing.TB, policy string, more ...any) *schemas.Group {
	t.Helper()
	file, err := groupfile.Parse("", fmt.Appendln(nil, append([]any{"autoscalingPolicy: {minNumReplicas: 0, maxNumReplicas: 5000, " + policy + "}\n#"}, more...)...))
	require.NoError(t, err)
	return file
}

func runOf(t testing.TB, policy string, more ...any) Run {
	t.Helper()
	file := fileOf(t, policy, more...)
	drive, err := NewDrive(file, "", 0)
	require.NoError(t, err)
	return Run{File: file, Drive: drive}
}

// play returns also the moments at which the size changed.
func play(t testing.TB, run Run, load *trace.Trace) (result *Result, resizes []Moment) {
	t.Helper()
	run.OnDecision = func(m Moment) {
		if m.Type() == schemas.TypeResize {
			resizes = append(resizes, m)
		}
	}
	result, err := run.Play(t.Context(), load)
	require.NoError(t, err)
	return result, resizes
}

func sizes(resizes []Moment) (all []int) {
	for _, m := range resizes {
		all = append(all, m.TargetSize)
	}
	return all
}

func TestDemandAboveFullCPUIsHiddenFromTheDecider(t *testing.T) {
	// Four instances serve, so until more do, 10 busy instances and 1,000 look the same.
	_, mild := play(t, runOf(t, cpuPolicy), jump(2, 10))
	result, flood := play(t, runOf(t, cpuPolicy), jump(2, 1000))
	assert.Equal(t, []int{4, 8, 16}, sizes(flood)[:3])
	assert.Equal(t, mild[1].Decision, flood[1].Decision)
	assert.InDelta(t, 1000, result.PeakDemand, 1e-9)
	for _, m := range flood[1:] {
		assert.LessOrEqual(t, m.TargetSize, 2*m.Serving)
	}

	_, seen := play(t, runOf(t, balancerPolicy), jump(2, 1000))
	assert.Equal(t, []int{4, 2000}, sizes(seen))
}

func TestFiguresOfOneStep(t *testing.T) {
	run := runOf(t, balancerPolicy)
	run.BootTime, run.Price = new(100*time.Second), 2
	result, resizes := play(t, run, jump(2, 10))
	require.Equal(t, []int{4, 20}, sizes(resizes))

	decided := resizes[1].Time.Sub(monday).Seconds()
	overloaded, hours := decided+100-600, (4*decided+20*(3601-decided))/3600
	assert.InDelta(t, 602, decided, 2)
	assert.EqualValues(t, overloaded, result.OverloadedSec)
	assert.InDelta(t, overloaded*6/(600*2+3001*10), result.Unserved, 1e-12)
	assert.InDelta(t, hours, result.InstanceHours, 1e-9)
	assert.InDelta(t, 2*hours, *result.Cost, 1e-9)
	assert.Equal(t, []int{16, 4, 20}, []int{result.Created, result.MinSize, result.MaxSize})
}

func TestFleetAgreesWithAListOfInstances(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 50 {
		f := fleet{bootTime: time.Duration(random.IntN(20)) * time.Second, initialization: time.Duration(random.IntN(20)) * time.Second}
		var created []schemas.LogTime
		for now := schemas.LogTime(0); now < 200_000; now += 1000 {
			f.advance(now)
			olderThan := func(age time.Duration) int {
				return len(slices.DeleteFunc(slices.Clone(created), func(at schemas.LogTime) bool { return now.Sub(at) < age }))
			}
			require.Equal(t, []int{len(created), olderThan(f.bootTime), olderThan(f.initialization)}, []int{f.size, f.serving(), f.warm()})
			size := max(0, f.size+random.IntN(9)-4)
			f.resize(size, now)
			for created = created[:min(size, len(created))]; len(created) < size; {
				created = append(created, now)
			}
		}
	}
}

func TestNoDecisionSeesTheFuture(t *testing.T) {
	run := runOf(t, "coolDownPeriodSec: 300, cpuUtilization: {predictiveMethod: OPTIMIZE_AVAILABILITY}")
	load := waves(12*time.Hour, time.Hour, 30)
	_, original := play(t, run, load)
	cut := len(load.Points) * 2 / 3
	for i := range load.Points[cut:] {
		load.Points[cut+i].Load *= 5
	}
	_, altered := play(t, run, load)

	shared := slices.IndexFunc(original, func(m Moment) bool { return m.Time.After(load.Points[cut-1].Time()) })
	require.Greater(t, shared, 20)
	assert.Equal(t, original[:shared], altered[:shared])
	assert.NotEqual(t, sizes(original), sizes(altered))
}

func TestEveryKindOfSignalSettlesAtItsNeed(t *testing.T) {
	for _, c := range []struct {
		policy, more string
		from, to     float64
		first, last  int
	}{
		{cpuPolicy, "", 5, 1, 10, 2},
		{cpuPolicy, "", 0, 3, 1, 6},
		{balancerPolicy, "\nloadBalancer: {haproxy: {}, maxRatePerInstance: 100}", 100, 600, 2, 12},
		{balancerPolicy, "\nloadBalancer: {requestCounter: {metric: hits}, maxRatePerInstance: 100}", 100, 600, 2, 12},
		{"customMetricUtilizations: [{metric: sessions, utilizationTarget: 40}]", "", 80, 400, 2, 10},
		{`customMetricUtilizations: [{metric: lag, filter: 'resource.type = "global"', utilizationTarget: 40}]`, "", 80, 400, 2, 10},
		{queuePolicy, "", 100, 0, 20, 0},
		{queuePolicy, "", 0, 12, 0, 3},
	} {
		result, _ := play(t, runOf(t, c.policy, c.more), jump(c.from, c.to))
		assert.EqualValues(t, c.first, result.Series[0].Size, c.policy)
		assert.EqualValues(t, c.last, result.Series[len(result.Series)-1].Size, c.policy)
	}
}

func TestTheTraceDrivesOneSignalAndSaysWhich(t *testing.T) {
	file := fileOf(t, cpuPolicy+", "+queuePolicy)
	drive, err := NewDrive(file, "jobs", 0)
	require.NoError(t, err)
	swept, err := drive.Retarget(file, 2)
	require.NoError(t, err)
	result, resizes := play(t, Run{File: swept, Drive: drive}, jump(20, 10))

	assert.Equal(t, []int{10, 5}, sizes(resizes))
	assert.Contains(t, result.Notes[0], "drives metric:jobs, and a load of 5 fills")
	assert.Contains(t, result.Notes[1], "does not drive cpu")
	assert.InDelta(t, 5, *file.AutoscalingPolicy.CustomMetricUtilizations[0].SingleInstanceAssignment, 0)
	_, err = NewDrive(file, "lb", 0)
	assert.ErrorContains(t, err, `["cpu" "metric:jobs"]`)
}

func TestSchedulesRunOnTheTracesClock(t *testing.T) {
	run := runOf(t, `stabilizationPeriodSec: 0, scalingSchedules: {early: {schedule: "20 1 * * Mon", timeZone: Europe/Berlin, durationSec: 600, minRequiredReplicas: 9}}`)
	_, resizes := play(t, run, jump(1, 1))
	require.Equal(t, []int{9, 0}, sizes(resizes))
	assert.Equal(t, monday.Add(20*time.Minute), resizes[0].Time)
	assert.Equal(t, monday.Add(30*time.Minute), resizes[1].Time)
}

func TestACancelledRunStops(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	run := runOf(t, cpuPolicy)
	run.OnProgress = func(float64) { cancel() }
	_, err := run.Play(ctx, sampled(trace.MaxSpan, 24*time.Hour, func(float64) float64 { return 1 }))
	assert.ErrorIs(t, err, context.Canceled)
}

func TestSeedIsTheLastThreeWeeksInTheSignalsUnit(t *testing.T) {
	const month = 30 * 24 * time.Hour
	load := sampled(month, 5*time.Minute, func(float64) float64 { return 300 })
	load.Points = slices.Delete(load.Points, len(load.Points)-10, len(load.Points)-1)
	drive, err := NewDrive(fileOf(t, cpuPolicy), "", 200)
	require.NoError(t, err)

	seed, err := drive.Seed(load, 10, monday.Add(month))
	require.NoError(t, err)
	assert.Equal(t, &schemas.Seed{
		Signal: "cpu", StartUnix: monday.AddDate(0, 0, 9).Unix(), StepSec: 60,
		Totals: append(slices.Repeat([]float64{1.5}, seedMinutes-50), slices.Repeat([]float64{-1}, 50)...),
	}, seed)
	_, err = drive.Seed(load, 10, monday.Add(month-time.Hour))
	assert.ErrorContains(t, err, "--time-zone")
	_, err = drive.Seed(load, 1, monday.Add(month))
	assert.ErrorContains(t, err, "--load-per-instance")
}

// record is the log of a run.
func record(t testing.TB, run Run, load *trace.Trace) (result *Result, log []group.Record) {
	run.onRecord = func(r group.Record) { log = append(log, r) }
	result, _ = play(t, run, load)
	return result, log
}

func BenchmarkThirtyDays(b *testing.B) {
	for _, size := range []float64{10, 1000} {
		for _, method := range []schemas.PredictiveMethod{schemas.PredictNone, schemas.PredictAvailability} {
			b.Run(fmt.Sprint(size, "/", method), func(b *testing.B) {
				load := waves(30*24*time.Hour, 24*time.Hour, 0.6*size)
				run := runOf(b, fmt.Sprintf("coolDownPeriodSec: 300, cpuUtilization: {predictiveMethod: %s}", method))
				for b.Loop() {
					_, err := run.Play(b.Context(), load)
					require.NoError(b, err)
				}
			})
		}
	}
}

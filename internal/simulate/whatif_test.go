package simulate

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

func try(t *testing.T, w WhatIf, log []group.Record) (*Report, error) {
	t.Helper()
	for _, r := range log {
		require.NoError(t, w.Add(r))
	}
	return w.Finish()
}

func mustTry(t *testing.T, w WhatIf, log []group.Record) *Report {
	t.Helper()
	report, err := try(t, w, log)
	require.NoError(t, err)
	return report
}

func lastSize(r *Result) float64 { return r.Series[len(r.Series)-1].Size }

func TestWhatIfComesCloseToSimulatingThatPolicy(t *testing.T) {
	load := waves(8*time.Hour, 2*time.Hour, 40)
	for recorded, policies := range map[string][]string{
		cpuPolicy:      {cpuPolicy, "coolDownPeriodSec: 120, cpuUtilization: {utilizationTarget: 0.85}"},
		balancerPolicy: {balancerPolicy, "stabilizationPeriodSec: 60, loadBalancingUtilization: {utilizationTarget: 0.9}"},
		queuePolicy:    {queuePolicy, "customMetricUtilizations: [{metric: jobs, singleInstanceAssignment: 2}]"},
	} {
		first := runOf(t, recorded)
		happened, log := record(t, first, load)
		for _, policy := range policies {
			run := runOf(t, policy)
			run.BootTime, run.Drive.PerInstance = new(time.Minute), first.Drive.PerInstance
			direct, _ := play(t, run, load)
			runs := mustTry(t, WhatIf{File: run.File}, log).Runs

			assert.InEpsilon(t, happened.InstanceHours, runs[0].InstanceHours, 0.002, policy)
			assert.InDelta(t, happened.Created, runs[0].Created, 1, policy)
			assert.InEpsilon(t, direct.DemandHours, runs[1].DemandHours, 0.005, policy)
			assert.InEpsilon(t, direct.InstanceHours, runs[1].InstanceHours, 0.02, policy)
			assert.InDelta(t, direct.Unserved, runs[1].Unserved, 0.002, policy)
		}
	}
}

func TestWhatIfSaysWhereTheDemandIsUnknown(t *testing.T) {
	_, log := record(t, runOf(t, cpuPolicy), jump(2, 20))
	minute := func(r group.Record) float64 { return r.Time.Sub(monday).Minutes() }
	log = slices.DeleteFunc(log, func(r group.Record) bool { return minute(r) > 50 && minute(r) < 55 })
	for _, r := range log {
		if window, ok := r.Data.(*schemas.Window); ok && minute(r) > 30 && minute(r) < 45 {
			window.Loads = nil
		}
	}
	report := mustTry(t, WhatIf{File: fileOf(t, cpuPolicy)}, log)

	minutes := map[Doubt]float64{}
	for _, u := range report.Unknown {
		minutes[u.Why] += u.To.Sub(u.From).Minutes()
	}
	assert.InDeltaMapValues(t, map[Doubt]float64{Saturated: 3, Missing: 15, Gap: 5}, minutes, 0.5)
	assert.WithinDuration(t, monday.Add(10*time.Minute), report.Unknown[0].From, 15*time.Second)
	assert.Len(t, report.Notes, 3)
	for _, run := range report.Runs {
		assert.InDelta(t, 55*60, run.Seconds, 20)
		for _, p := range run.Series[len(run.Series)/2:] {
			require.GreaterOrEqual(t, p.Size, 40.0, "missing data must not shrink the group")
		}
	}
}

func TestWhatIfRefusesASignalThatWasNotRecorded(t *testing.T) {
	_, log := record(t, runOf(t, queuePolicy), jump(2, 20))
	for _, policy := range []string{balancerPolicy, "customMetricUtilizations: [{metric: jobs, singleInstanceAssignment: 5, utilizationTargetType: DELTA_PER_SECOND}]"} {
		_, err := try(t, WhatIf{File: fileOf(t, policy)}, log)
		assert.ErrorContains(t, err, "has no data on")
	}
	_, err := try(t, WhatIf{File: fileOf(t, queuePolicy)}, log[:2])
	assert.ErrorContains(t, err, "too few windows")
}

func TestWhatIfConvertsToAnotherServingCapacity(t *testing.T) {
	_, log := record(t, runOf(t, balancerPolicy, "\nloadBalancer: {haproxy: {}, maxRatePerInstance: 100}"), jump(200, 1000))
	same := mustTry(t, WhatIf{File: fileOf(t, balancerPolicy)}, log)
	doubled := mustTry(t, WhatIf{File: fileOf(t, balancerPolicy, "\nloadBalancer: {haproxy: {}, maxRatePerInstance: 200}")}, log)
	assert.EqualValues(t, 20, lastSize(same.Runs[1]))
	assert.EqualValues(t, 10, lastSize(doubled.Runs[1]))
}

func TestWhatIfStartsWithTheHistoryBeforeIt(t *testing.T) {
	_, log := record(t, runOf(t, cpuPolicy), jump(10, 1))
	since := monday.Add(15 * time.Minute)
	tried := mustTry(t, WhatIf{File: fileOf(t, cpuPolicy), Since: since}, log).Runs[1]

	assert.WithinDuration(t, since, tried.Start, 10*time.Second)
	shrunk := slices.IndexFunc(tried.Series, func(p Point) bool { return p.Size < 20 })
	assert.WithinDuration(t, monday.Add(20*time.Minute), tried.Series[shrunk].Time, 30*time.Second)
}

func TestWhatIfOnANewGroupServesAsSoonAsItsFirstInstancesDid(t *testing.T) {
	_, log := record(t, runOf(t, cpuPolicy), jump(2, 2))
	for _, r := range log {
		if window, ok := r.Data.(*schemas.Window); ok {
			window.Serving, window.Warm = 0, 0
			break
		}
	}
	runs := mustTry(t, WhatIf{File: fileOf(t, cpuPolicy)}, log).Runs

	assert.Zero(t, runs[0].Unserved)
	assert.Zero(t, runs[1].Unserved)
}

func TestBootTimeIsTheMeanOfThoseThatCameUp(t *testing.T) {
	b := bootTimes{created: map[string]schemas.LogTime{}}
	assert.Equal(t, time.Minute, b.mean(time.Minute))
	b.follow([]schemas.Instance{
		{Incarnation: "a", State: schemas.Creating}, {Incarnation: "b", State: schemas.Creating}, {Incarnation: "c", State: schemas.Creating},
		{Incarnation: "a", State: schemas.Starting, Since: 5000}, {Incarnation: "a", State: schemas.Running, Since: 20_000},
		{Incarnation: "b", State: schemas.Running, Since: 40_000}, {Incarnation: "c", State: schemas.Deleted, Since: 600_000},
		{Incarnation: "a", State: schemas.Running, Since: 900_000},
	})
	assert.Equal(t, 30*time.Second, b.mean(time.Minute))
	assert.Empty(t, b.created)
}

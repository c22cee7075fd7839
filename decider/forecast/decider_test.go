package forecast_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/decider"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

const (
	queue     = "customMetricUtilizations: [{metric: jobs, singleInstanceAssignment: 2"
	queueOff  = queue + "}]"
	queueOn   = queue + predictive + "}]"
	queueName = "metric:jobs"
	// friday is a few minutes before the office's fifth morning.
	friday = 4*day + 9*hour - 4
)

// A deciding is a decider on a log that the test writes.
type deciding struct {
	t *testing.T
	*group.Replica
	minute int
}

func decide(t *testing.T, signal string, minute int) *deciding {
	d := &deciding{t, &group.Replica{State: group.New("web"), Follower: decider.New()}, minute}
	d.order(schemas.Spec{Action: schemas.ActionApply, Group: fileWith(t, signal)})
	return d
}

func (d *deciding) core() *decider.Core { return d.Follower.(*decider.Core) }

func (d *deciding) now() schemas.LogTime {
	return schemas.LogTime(0).Add(time.Duration(d.minute) * time.Minute)
}

// log appends an event, and the decision that it calls for.
func (d *deciding) log(event schemas.Event) {
	event.Group, event.Time = "web", at(d.minute)
	require.NoError(d.t, d.Apply(group.NewRecord(event, d.Position+1)))
	if decision, due := d.core().Decide(d.State); due {
		require.NoError(d.t, d.Apply(group.NewRecord(decision, d.Position+1)))
	}
}

func (d *deciding) order(spec schemas.Spec) {
	spec.Revision, spec.At = d.Revision+1, d.now()
	d.log(schemas.Event{Data: &spec})
}

// until logs a window a minute.
func (d *deciding) until(end int, load shape) {
	for d.minute < end {
		loads := []schemas.Load{{Signal: queueName, Seconds: 60, Total: load(d.minute)}}
		d.minute++
		d.log(schemas.Event{Data: &schemas.Window{At: d.now(), Members: d.Target, Serving: d.Target, Warm: d.Target, Loads: loads}})
	}
}

func TestForecastLearnsWhileOffAndActsOnceOn(t *testing.T) {
	d := decide(t, queueOff, 0)
	d.until(30, office)
	assert.Contains(t, d.core().Explain(d.State).Text(), "is off, and has 30 of the 60 minutes of history")

	d.until(friday, office)
	e := d.core().Explain(d.State)
	assert.Equal(t, 5, d.Target)
	assert.GreaterOrEqual(t, e.Signals[0].Forecast, 18)
	assert.Regexp(t, `is off, and would ask for \d+\. By its own estimate it would have lately cost \d% more`, e.Text())
	assert.Less(t, e.Forecasts[0].OverloadedWith, e.Forecasts[0].OverloadedWithout)

	d.order(schemas.Spec{Action: schemas.ActionApply, Group: fileWith(t, queueOn)})
	assert.Equal(t, e.Signals[0].Forecast, d.Target)
	assert.Equal(t, schemas.RuleForecast, d.Decision.Rule)
}

func TestForecastOnlyRaisesTheSize(t *testing.T) {
	load := shape(office).noisy(0.2).times(3, 2*day+3*hour, 2*day+5*hour)
	on, off, raised := decide(t, queueOn, 0), decide(t, queueOff, 0), 0
	for minute := 1; minute < 3*day; minute++ {
		on.until(minute, load)
		off.until(minute, load)
		require.GreaterOrEqual(t, on.Target, off.Target, "minute %d", minute)
		raised += on.Target - off.Target
	}
	assert.Positive(t, raised)
}

func TestForecastTakesAQueueFromZeroAndBack(t *testing.T) {
	load := func(m int) float64 { return office(m) - 10 }
	d := decide(t, queueOn, 0)

	d.until(friday-hour, load)
	assert.Zero(t, d.Target)
	d.until(friday, load)
	assert.GreaterOrEqual(t, d.Target, 13)
	d.until(friday+9*hour, load)
	assert.Zero(t, d.Target)
}

func TestSeededGroupIsReadyOnItsFirstMorning(t *testing.T) {
	const start = friday - hour
	seed := &schemas.Seed{Signal: queueName, StartUnix: monday.Unix(), StepSec: 60}
	for minute := range start - 5*hour {
		seed.Totals = append(seed.Totals, office(minute))
	}
	seeded, bare := decide(t, queueOn, start), decide(t, queueOn, start)
	seeded.order(schemas.Spec{Action: schemas.ActionSeed, Seed: seed})
	seed.Signal = "metric:other"
	bare.order(schemas.Spec{Action: schemas.ActionSeed, Seed: seed})
	seeded.until(friday, office)
	bare.until(friday, office)

	assert.GreaterOrEqual(t, seeded.Target, 18)
	assert.Equal(t, 5, bare.Target)
}

func TestCheckpointCarriesTheForecast(t *testing.T) {
	load := shape(office).noisy(0.2)
	unbroken := decide(t, queueOn, 0)
	unbroken.until(2*day, load)
	checkpoint, err := unbroken.Checkpoint()
	require.NoError(t, err)
	replica, err := group.RestoreReplica(checkpoint, decider.New())
	require.NoError(t, err)
	resumed := &deciding{t, replica, unbroken.minute}

	unbroken.until(3*day, load)
	resumed.until(3*day, load)

	want, err := unbroken.Checkpoint()
	require.NoError(t, err)
	got, err := resumed.Checkpoint()
	require.NoError(t, err)
	assert.Equal(t, want, got)
	assert.Less(t, len(got.Decider), 8000)
}

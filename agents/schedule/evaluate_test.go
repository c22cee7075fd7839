package schedule

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/schemas"
)

// monday is 09:00 in Tokyo.
var monday = time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)

type named = map[string]schemas.Schedule

func policyOf(schedules named) *schemas.Policy {
	return &schemas.Policy{MaxNumReplicas: 10, ScalingSchedules: schedules}
}

func every(cron string, seconds int) schemas.Schedule {
	return schemas.Schedule{MinRequiredReplicas: 5, Schedule: cron, DurationSec: seconds}
}

func tokyoMornings() *schemas.Policy {
	s := every("0 9 * * *", 3600)
	s.TimeZone = "Asia/Tokyo"
	return policyOf(named{"morning": s})
}

func TestAScheduleIsActiveFromItsStartAndNotAMillisecondBefore(t *testing.T) {
	policy, end := tokyoMornings(), monday.Add(time.Hour)

	before, due := Evaluate(policy, nil, monday.Add(-time.Millisecond))
	assert.Empty(t, before.Active)
	assert.Equal(t, schemas.ScheduleStatus{State: schemas.ScheduleReady, NextStartTime: "2027-01-04T09:00:00+09:00"}, before.Statuses["morning"])
	assert.WithinDuration(t, monday, due, 0)

	during, due := Evaluate(policy, before, monday)
	assert.Equal(t, []schemas.ActiveSchedule{{Name: "morning", MinRequiredReplicas: 5, Until: end}}, during.Active)
	assert.WithinDuration(t, end, due, 0)

	same, _ := Evaluate(policy, during, end.Add(-time.Millisecond))
	assert.Same(t, during, same)

	after, _ := Evaluate(policy, during, end)
	assert.Empty(t, after.Active)
	assert.Equal(t, schemas.ScheduleStatus{
		State: schemas.ScheduleReady, NextStartTime: "2027-01-05T09:00:00+09:00", LastStartTime: "2027-01-04T09:00:00+09:00",
	}, after.Statuses["morning"])
}

func TestALatePublisherCatchesUp(t *testing.T) {
	old, _ := Evaluate(tokyoMornings(), nil, monday)
	current, _ := Evaluate(tokyoMornings(), old, monday.Add(72*time.Hour+20*time.Minute))

	assert.Equal(t, monday.Add(73*time.Hour), current.Active[0].Until)
	assert.Equal(t, "2027-01-07T09:20:00+09:00", current.Statuses["morning"].LastStartTime)
}

func TestStates(t *testing.T) {
	off := every("* * * * *", 300)
	off.Disabled = true
	current, _ := Evaluate(policyOf(named{
		"off": off, "last-run": every("0 0 3 1 * 2027", 2*86400), "ahead": every("0 0 1 1 * 2030", 300),
		"past": every("0 0 1 1 * 2020", 300), "never": every("0 0 30 2 *", 300), "broken": every("soon", 300),
	}), nil, monday)

	states := map[string]schemas.ScheduleState{}
	for name, status := range current.Statuses {
		states[name] = status.State
	}
	assert.Equal(t, map[string]schemas.ScheduleState{
		"off": "DISABLED", "last-run": "ACTIVE", "ahead": "READY", "past": "OBSOLETE", "never": "OBSOLETE", "broken": "DISABLED",
	}, states)
	assert.Len(t, current.Active, 1)
}

func TestNoSchedulesMeansNothingToPublish(t *testing.T) {
	for _, policy := range []*schemas.Policy{nil, policyOf(nil)} {
		current, due := Evaluate(policy, nil, monday)
		assert.Nil(t, current)
		assert.Zero(t, due)
	}
	active, _ := Evaluate(tokyoMornings(), nil, monday)
	cleared, _ := Evaluate(nil, active, monday)
	assert.Empty(t, cleared.Active)
}

func TestUntil(t *testing.T) {
	for rule, c := range map[string]struct {
		schedule schemas.Schedule
		want     time.Duration
	}{
		"back-to-back starts are one": {every("0,30 0 * * *", 1800), time.Hour},
		"a gap of a second is a gap":  {every("0,30 0 * * *", 1799), 1799 * time.Second},
		"one long start holds whole":  {every("0 0 * * Mon", 5*86400), 120 * time.Hour},
		"endless starts are bounded":  {every("* * * * *", 300), horizon + 5*time.Minute},
	} {
		current, _ := Evaluate(policyOf(named{"s": c.schedule}), nil, monday)
		assert.Equal(t, c.want, current.Active[0].Until.Sub(monday), rule)
	}
}

func TestAChangedScheduleIsPublishedAtOnce(t *testing.T) {
	previous, _ := Evaluate(policyOf(named{"s": every("0 0 * * *", 4*3600)}), nil, monday)
	for _, hours := range []int{2, 8} {
		current, _ := Evaluate(policyOf(named{"s": every("0 0 * * *", hours*3600)}), previous, monday.Add(time.Minute))
		assert.Equal(t, time.Duration(hours)*time.Hour, current.Active[0].Until.Sub(monday))
		assert.Equal(t, previous.Statuses, current.Statuses)
	}
}

// A publisher that wakes only at nextChange is compared, minute by minute, with the plain definition.
func TestALivePublisherLeavesNoHoleAndRepeatsNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 30 {
		minutes, hours, length := 5+random.IntN(60), 1+random.IntN(4), 5+random.IntN(300)
		policy := policyOf(named{"s": every(fmt.Sprintf("*/%d */%d * * *", minutes, hours), length*60)})
		started := func(t time.Time) bool { return t.Minute()%minutes == 0 && t.Hour()%hours == 0 }
		var published *schemas.Schedules
		var due, end time.Time
		for now := monday; now.Before(monday.Add(26 * time.Hour)); now = now.Add(time.Minute) {
			if started(now) {
				end = now.Add(time.Duration(length) * time.Minute)
			}
			current, next := Evaluate(policy, published, now)
			if now.Before(due) {
				require.Same(t, published, current, "%v at %s", policy, now)
			} else {
				require.NotSame(t, published, current, "%v at %s", policy, now)
				if published != nil && len(published.Active) > 0 && len(current.Active) > 0 {
					require.True(t, published.Active[0].Until.After(now), "renewed before it lapsed")
				}
				published, due = current, next
			}
			require.Equal(t, now.Before(end), len(published.Active) == 1)
			for _, active := range published.Active {
				require.False(t, active.Until.Before(end), "%v at %s", policy, now)
				require.LessOrEqual(t, active.Until.Sub(now), horizon+time.Duration(length)*time.Minute)
			}
		}
	}
}

func TestOccurrences(t *testing.T) {
	off := every("* * * * *", 300)
	off.Disabled = true
	policy := policyOf(named{"night": every("0 23 * * *", 7200), "noon": every("0,30 12 * * *", 1800), "off": off})
	list := func(limit int) (spans []string) {
		for _, o := range Occurrences(policy, monday, monday.Add(36*time.Hour), limit) {
			spans = append(spans, o.Name+o.Start.Format(" Mon 15:04")+o.End.Format("-15:04"))
		}
		return spans
	}

	assert.Equal(t, []string{"night Sun 23:00-01:00", "noon Mon 12:00-13:00", "night Mon 23:00-01:00"}, list(10))
	assert.Equal(t, []string{"night Sun 23:00-01:00"}, list(1))
}

func many(cron string) *schemas.Policy {
	schedules := named{}
	for i := range 128 {
		s := every(cron, 300)
		s.TimeZone, s.MinRequiredReplicas = "Europe/Berlin", i
		schedules[fmt.Sprintf("s%03d", i)] = s
	}
	return policyOf(schedules)
}

func TestAll128SchedulesAreListedByName(t *testing.T) {
	current, _ := Evaluate(many("0 1 * * *"), nil, monday)

	require.Len(t, current.Active, 128)
	for i, active := range current.Active {
		assert.Equal(t, i, active.MinRequiredReplicas)
	}
}

func BenchmarkEvaluate128(b *testing.B) {
	for name, cron := range map[string]string{"daily": "0 1 * * *", "every minute": "* * * * *", "never": "0 0 30 2 *"} {
		b.Run(name, func(b *testing.B) {
			for policy := many(cron); b.Loop(); {
				Evaluate(policy, nil, monday)
			}
		})
	}
}

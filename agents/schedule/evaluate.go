// Package schedule publishes which of a group's scaling schedules are active,
// and until when. Evaluate is the pure core, and Role the shell around it.
package schedule

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tideline/tideline/schemas"
	"github.com/tideline/tideline/schemas/cron"
)

const (
	// horizon is how far ahead starts count towards an active schedule's Until.
	// Starts may overlap without end, and a dead publisher's word must run out.
	horizon = 2 * time.Hour
	// renewal is how long before Until a schedule that goes on is published again.
	renewal = horizon / 2
)

// Evaluate says which of the policy's schedules are active at now, given the
// last event published (nil for none). A nil policy has no schedules.
//
// It returns previous itself when there is nothing new to publish. Under the
// same policy, that stays so until nextChange, which is zero for never.
func Evaluate(policy *schemas.Policy, previous *schemas.Schedules, now time.Time) (current *schemas.Schedules, nextChange time.Time) {
	before := cmp.Or(previous, &schemas.Schedules{})
	held := map[string]time.Time{}
	for _, active := range before.Active {
		held[active.Name] = active.Until
	}
	changesAt := func(t time.Time) {
		if nextChange.IsZero() || t.Before(nextChange) {
			nextChange = t
		}
	}
	current = &schemas.Schedules{Active: []schemas.ActiveSchedule{}, Statuses: map[string]schemas.ScheduleStatus{}}
	for _, p := range plans(policy) {
		status := schemas.ScheduleStatus{State: schemas.ScheduleDisabled, LastStartTime: before.Statuses[p.name].LastStartTime}
		if p.enabled() {
			status.State = schemas.ScheduleObsolete
			if next, ok := p.cron.Next(now, p.zone); ok {
				status.State, status.NextStartTime = schemas.ScheduleReady, next.Format(time.RFC3339)
				changesAt(next)
			}
			if until, due, active := p.hold(now, held[p.name]); active {
				status.State = schemas.ScheduleActive
				if !held[p.name].After(now) {
					status.LastStartTime = now.In(p.zone).Format(time.RFC3339)
				}
				current.Active = append(current.Active, schemas.ActiveSchedule{Name: p.name, MinRequiredReplicas: p.MinRequiredReplicas, Until: until.UTC()})
				changesAt(due)
			}
		}
		current.Statuses[p.name] = status
	}
	if maps.Equal(current.Statuses, before.Statuses) && slices.EqualFunc(current.Active, before.Active, sameHold) {
		return previous, nextChange
	}
	return current, nextChange
}

func sameHold(a, b schemas.ActiveSchedule) bool {
	return a.Name == b.Name && a.MinRequiredReplicas == b.MinRequiredReplicas && a.Until.Equal(b.Until)
}

// plan is a schedule with its settings parsed.
type plan struct {
	schemas.Schedule
	name     string
	cron     *cron.Expression
	zone     *time.Location
	duration time.Duration
}

// plans lists the policy's schedules by name.
func plans(policy *schemas.Policy) []plan {
	schedules := cmp.Or(policy, &schemas.Policy{}).ScalingSchedules
	var all []plan
	for _, name := range slices.Sorted(maps.Keys(schedules)) {
		p := plan{Schedule: schedules[name], name: name, duration: time.Duration(schedules[name].DurationSec) * time.Second}
		// Both were checked when the policy was applied. Should one fail all the
		// same, the schedule shows as disabled and the others still run.
		p.cron, _ = cron.Parse(p.Schedule.Schedule)
		p.zone, _ = cron.Zone(p.TimeZone)
		all = append(all, p)
	}
	return all
}

func (p plan) enabled() bool { return !p.Disabled && p.cron != nil && p.zone != nil && p.duration > 0 }

// hold is the Until to publish for a schedule that is active at now, and when
// that is due to change. It keeps the published one while that will do.
func (p plan) hold(now, published time.Time) (until, due time.Time, active bool) {
	start, ok := p.cron.Previous(now, p.zone)
	if !ok || !start.Add(p.duration).After(now) {
		return until, due, false
	}
	until, goesOn := p.reach(start, now.Add(horizon))
	if published.Before(until) && published.Sub(now) > renewal && !published.Before(start.Add(p.duration)) {
		until, goesOn = published, true
	}
	if goesOn {
		return until, until.Add(-renewal), true
	}
	return until, until, true
}

// reach follows the starts, up to limit, that overlap or touch the one at
// start. It returns the end of the last, and whether a later one goes on from there.
func (p plan) reach(start, limit time.Time) (end time.Time, goesOn bool) {
	for {
		end = start.Add(p.duration)
		last, _ := p.cron.Previous(end, p.zone)
		if last.After(limit) {
			if last, _ = p.cron.Previous(limit, p.zone); !last.After(start) {
				return end, true
			}
		}
		if !last.After(start) {
			return end, false
		}
		start = last
	}
}

package schedule

import (
	"slices"
	"time"

	"github.com/tideline/tideline/schemas"
)

// Occurrence is a stretch of time in which one schedule is active. Starts that
// overlap or touch make one. Its times are in the schedule's zone.
type Occurrence struct {
	Name                string    `json:"name"`
	MinRequiredReplicas int       `json:"minRequiredReplicas"`
	Start               time.Time `json:"start"`
	End                 time.Time `json:"end"`
}

// Occurrences lists the first limit occurrences of the policy's enabled
// schedules that reach into [from, to), by start and then by name. One that is
// under way at from begins at its latest start.
func Occurrences(policy *schemas.Policy, from, to time.Time, limit int) []Occurrence {
	var all []Occurrence
	for _, p := range plans(policy) {
		if !p.enabled() {
			continue
		}
		start, ok := p.cron.Previous(from, p.zone)
		if !ok || !start.Add(p.duration).After(from) {
			start, ok = p.cron.Next(from, p.zone)
		}
		for count := 0; ok && start.Before(to) && count < limit; count++ {
			end, _ := p.reach(start, to.Add(-time.Nanosecond))
			all = append(all, Occurrence{p.name, p.MinRequiredReplicas, start, end})
			start, ok = p.cron.Next(end, p.zone)
		}
	}
	slices.SortStableFunc(all, func(a, b Occurrence) int { return a.Start.Compare(b.Start) })
	return all[:max(0, min(limit, len(all)))]
}

package schedule

import (
	"context"
	"fmt"
	"time"

	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/stage"
	"github.com/tideline/tideline/schemas"
)

// glance is the longest wait between two looks at the wall clock. Timers run on
// the monotonic clock, which misses a step of the date and time spent suspended.
const glance = time.Second

// Role publishes the schedules of each group that has some. The zero value is ready to use.
type Role struct {
	// Now reads the wall clock. Default time.Now.
	Now func() time.Time
}

// Name is schemas.RoleSchedule.
func (Role) Name() schemas.Role { return schemas.RoleSchedule }

// Wants is false for a group without schedules, whose log this role never touches.
func (Role) Wants(state *group.State) bool {
	return state.Policy() != nil && len(state.Policy().ScalingSchedules) > 0
}

// Run appends an event whenever Evaluate has something new.
func (r Role) Run(ctx context.Context, session *stage.Session) error {
	if r.Now == nil {
		r.Now = time.Now
	}
	// The last result holds for these inputs, from evaluated until due.
	var policy *schemas.Policy
	var published *schemas.Schedules
	var evaluated, due time.Time
	for {
		var changed bool
		session.Read(func(replica *group.Replica, _ schemas.LogTime) {
			changed = replica.Policy() != policy || replica.Schedules != published
			policy, published = replica.Policy(), replica.Schedules
		})
		now := r.Now().Round(0) // without the monotonic reading, which would hide a jump
		if changed || now.Before(evaluated) || !due.IsZero() && !now.Before(due) {
			var current *schemas.Schedules
			if current, due = Evaluate(policy, published, now); current != published {
				if err := session.Append(ctx, current); err != nil {
					return fmt.Errorf("publish the schedules: %w", err)
				}
			}
		}
		evaluated = now
		wait := glance
		if !due.IsZero() {
			wait = min(wait, due.Sub(r.Now()))
		}
		select {
		case <-ctx.Done():
			return nil
		case <-session.Changed():
		case <-time.After(wait):
		}
	}
}

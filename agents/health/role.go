package health

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/stage"
	"github.com/tideline/tideline/schemas"
)

// maxProbes is how many checks of one group are in flight at once.
const maxProbes = 512

// Role is the health agent's shell: it runs the rounds and logs the verdicts.
type Role struct{}

// Name is the health agent's role.
func (Role) Name() schemas.Role { return schemas.RoleHealth }

// Wants is true of a group that has a health check and instances to repair.
func (Role) Wants(state *group.State) bool { return state.Managed() && state.Spec.AutoHealing != nil }

// Run checks one group.
func (r Role) Run(ctx context.Context, session *stage.Session) error {
	var core Core
	for {
		began := time.Now()
		var spec *schemas.Group
		var targets []Target
		session.Read(func(replica *group.Replica, _ schemas.LogTime) {
			if r.Wants(replica.State) {
				spec, targets = replica.Spec, Targets(replica.State)
			}
		})
		if spec == nil {
			return nil
		}
		check := &spec.AutoHealing.HealthCheck
		results := round(ctx, check, targets)
		var live *schemas.Live
		if NeedsLive(results) {
			live, _ = stage.AskLive(ctx, session.Conn(), session.Name) // Judge knows what no answer means
		}
		var event *schemas.Health
		session.Read(func(replica *group.Replica, now schemas.LogTime) {
			if replica.Spec == spec && ctx.Err() == nil { // otherwise the results may be of another check
				event = core.Judge(replica.State, now, results, live)
			}
		})
		if event != nil {
			if err := session.Append(ctx, event); err != nil {
				return err
			}
		}
		if !stage.Sleep(ctx, check.Interval()-time.Since(began)) {
			return nil
		}
	}
}

func round(ctx context.Context, check *schemas.HealthCheck, targets []Target) []Result {
	results := make([]Result, len(targets))
	var probes errgroup.Group
	probes.SetLimit(maxProbes)
	for i, target := range targets {
		probes.Go(func() error {
			results[i] = Probe(ctx, check, target)
			return nil
		})
	}
	_ = probes.Wait() // no probe fails
	return results
}

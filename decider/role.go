package decider

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/stage"
	"github.com/tideline/tideline/schemas"
)

// Role is the decider's shell: it logs the decisions that fall due, and the
// checkpoints. The mirror must have been loaded with NewFollower.
type Role struct {
	// CheckpointPeriod defaults to stage.CheckpointPeriod.
	CheckpointPeriod time.Duration
}

// Name is the decider's role.
func (Role) Name() schemas.Role { return schemas.RoleDecider }

// Wants is true of every group, since even a size set by hand becomes the target through a decision.
func (Role) Wants(*group.State) bool { return true }

// Run decides for one group.
func (r Role) Run(ctx context.Context, session *stage.Session) error {
	period := r.CheckpointPeriod
	if period == 0 {
		period = stage.CheckpointPeriod
	}
	// A random first wait staggers the groups. It is short, so that restarts in a row cannot put checkpoints off.
	wait := rand.N(period / 4)
	if session.Checkpointed() == 0 {
		wait = 0
	}
	due := time.NewTimer(wait)
	defer due.Stop()
	for {
		if err := decide(ctx, session); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-session.Changed():
		case <-due.C:
			if err := checkpoint(ctx, session); err != nil {
				return err
			}
			due.Reset(period - rand.N(period/4))
		}
	}
}

func decide(ctx context.Context, session *stage.Session) error {
	event, due := pending(session)
	if !due {
		return nil
	}
	// A process that was paused may think itself caught up. Only growth is safe on old news.
	if d, ok := event.Data.(*schemas.Decision); ok && d.TargetSize < d.PreviousTargetSize {
		if err := session.Sync(ctx); err != nil {
			return err
		}
		if event, due = pending(session); !due {
			return nil
		}
	}
	if err := session.AppendEvent(ctx, event); err != nil {
		return err
	}
	if d, ok := event.Data.(*schemas.Decision); ok && d.Type() == schemas.TypeResize {
		session.Logger.Info().Int("from", d.PreviousTargetSize).Int("to", d.TargetSize).Str("reason", d.Reason).Msg("resize")
	}
	return nil
}

func pending(session *stage.Session) (event schemas.Event, due bool) {
	session.Read(func(r *group.Replica, _ schemas.LogTime) { event, due = Of(r).Decide(r.State) })
	return event, due
}

// Of is the core of a replica that was made with NewFollower.
func Of(replica *group.Replica) *Core {
	core, ok := replica.Follower.(*Core)
	if !ok {
		panic(fmt.Sprintf("the follower of %s is a %T, not a decider", replica.Name, replica.Follower))
	}
	return core
}

func checkpoint(ctx context.Context, session *stage.Session) (err error) {
	var data *schemas.Checkpoint
	session.Read(func(r *group.Replica, _ schemas.LogTime) { data, err = r.Checkpoint() })
	if err != nil {
		return err
	}
	return session.Append(ctx, data)
}

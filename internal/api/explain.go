package api

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tideline/tideline/decider"
	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/replay"
	"github.com/tideline/tideline/internal/stage"
	"github.com/tideline/tideline/schemas"
)

// clockSlack is how far a client's clock may be ahead before its time counts as the future.
const clockSlack = time.Minute

// Explain says why a group has its size, or had it at a time that is not zero.
// The mirror must have been loaded with decider.NewFollower.
func Explain(ctx context.Context, mirror *stage.Mirror, name string, at time.Time) (explanation *decider.Explanation, err error) {
	explain := func(r *group.Replica, _ schemas.LogTime) { explanation = new(decider.Of(r).Explain(r.State)) }
	if at.IsZero() {
		err = Read(mirror, name, explain)
		return explanation, err
	}
	replica, err := replicaAt(ctx, mirror, name, at)
	if err != nil {
		return nil, err
	}
	explain(replica, replica.Now)
	return explanation, nil
}

// replicaAt folds a group from its last checkpoint before a time up to that time.
func replicaAt(ctx context.Context, mirror *stage.Mirror, name string, at time.Time) (replica *group.Replica, err error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	if time.Until(at) > clockSlack {
		return nil, Errorf(Invalid, "%s is in the future", at.Format(time.RFC3339))
	}
	err = mirror.Log().History(ctx, name, at, at, func(message bus.Message) (err error) {
		if replica == nil {
			replica, err = replay.Start(message.Record())
			return err
		}
		_ = replica.Apply(message.Record()) // a bad event is set aside, as it was then
		return nil
	})
	switch _, tooEarly := errors.AsType[*bus.TooEarlyError](err); {
	case tooEarly:
		return nil, Errorf(NotFound, "%v", err)
	case errors.Is(err, bus.ErrNoHistory):
		return nil, noGroup(mirror, name)
	case err != nil:
		return nil, fmt.Errorf("read the history of %s: %w", name, err)
	case !replica.Exists():
		return nil, Errorf(NotFound, "%s had been deleted by %s", name, at.Format(time.RFC3339))
	}
	return replica, nil
}

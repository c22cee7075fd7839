package cli

import (
	"context"
	"errors"
	"time"

	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/stage"
	"github.com/tideline/tideline/schemas"
)

// pollPeriod is how often a command with --wait looks at its group.
const pollPeriod = 250 * time.Millisecond

// change asks for an action. The answer is printed with -o json, and otherwise passed to text.
func (a *app) change(ctx context.Context, name string, spec schemas.Spec, text func(*api.Changed)) error {
	client, err := a.client(ctx)
	if err != nil {
		return err
	}
	changed, err := client.Change(ctx, name, spec)
	if err != nil {
		return err
	}
	return a.result(changed, func() { text(changed) })
}

// notePause says that a pause holds up what was just asked for.
func (a *app) notePause(g *api.Summary) {
	if g != nil && g.Paused {
		a.printf("%s is paused, so no instance is created or deleted until: tideline resume %[1]s\n", g.Name)
	}
}

// await polls a group, through any outage of the server, until done says so or
// fails. Done gets nil once the group is gone.
func (a *app) await(ctx context.Context, client *api.Client, name string, done func(*api.Detail) (bool, error)) error {
	for outage := false; ctx.Err() == nil; stage.Sleep(ctx, pollPeriod) {
		detail, err := client.GetBrief(ctx, name)
		if api.CodeOf(err) == api.Failed {
			if !outage && ctx.Err() == nil {
				a.warnf("Still waiting: %v\n", err)
			}
			outage = true
			continue
		} else if err != nil && api.CodeOf(err) != api.NotFound {
			return err
		}
		outage = false
		if finished, err := done(detail); finished || err != nil {
			return err
		}
	}
	return errors.New("no longer waiting; the server carries on")
}

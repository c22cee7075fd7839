package hetzner

import (
	"context"
	"fmt"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/tideline/tideline/actuator/provider/cloud"
)

// starter is a request that starts an action.
type starter func() (*hcloud.Action, *hcloud.Response, error)

// start sends the request until no other action locks the resource.
func start(ctx context.Context, doing string, request starter) (action *hcloud.Action, err error) {
	err = cloud.Poll(ctx, func() (done bool, err error) {
		if action, _, err = request(); hcloud.IsError(err, hcloud.ErrorCodeLocked) {
			return false, nil
		}
		return true, err
	})
	return action, failure(doing, err)
}

// act starts an action and awaits it.
func (p *project) act(ctx context.Context, doing string, request starter) error {
	action, err := start(ctx, doing, request)
	if err != nil {
		return err
	}
	return p.await(ctx, action)
}

// await returns when all the actions have succeeded, or one has failed.
func (p *project) await(ctx context.Context, actions ...*hcloud.Action) error {
	running, err := unfinished(actions)
	if len(running) == 0 {
		return err
	}
	return cloud.Poll(ctx, func() (bool, error) {
		news, err := p.actions.get(ctx, running...)
		if err != nil {
			return false, err
		}
		actions := make([]*hcloud.Action, len(running))
		for i, id := range running {
			if actions[i] = news[id]; actions[i] == nil {
				return false, fmt.Errorf("poll actions: action %d is unknown", id)
			}
		}
		running, err = unfinished(actions)
		return len(running) == 0, err
	})
}

// unfinished returns the ids of the actions that still run, or the first failure.
func unfinished(actions []*hcloud.Action) (ids []int64, err error) {
	for _, action := range actions {
		if err := action.Error(); err != nil {
			return nil, failure("action "+action.Command, err)
		}
		if action.Status != hcloud.ActionStatusSuccess {
			ids = append(ids, action.ID)
		}
	}
	return ids, nil
}

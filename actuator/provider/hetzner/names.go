package hetzner

import (
	"context"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"golang.org/x/sync/semaphore"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/cloud"
)

// namesLast is how long a look-up is reused. A firewall or key may be made anew under its old name.
const namesLast = 10 * time.Minute

// names remembers, for all groups of a project, what the names in their templates stand for.
type names struct {
	entries sync.Map // [2]string{what, name} to *entry
}

type entry struct {
	turn  *semaphore.Weighted // guards the rest, so that one of many callers asks
	value any
	at    time.Time
}

func (n *names) forget() { n.entries.Clear() }

type getter[T any] func(ctx context.Context, idOrName string) (*T, *hcloud.Response, error)

func lookUp[T any](ctx context.Context, n *names, what, name string, get getter[T]) (*T, error) {
	stored, _ := n.entries.LoadOrStore([2]string{what, name}, &entry{turn: semaphore.NewWeighted(1)})
	e := stored.(*entry)
	if err := e.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer e.turn.Release(1)
	if time.Since(e.at) > namesLast {
		found, _, err := get(ctx, name)
		if err != nil {
			return nil, failure("look up "+what+" "+name, err)
		}
		if found == nil {
			return nil, cloud.Errorf(provider.NoTarget, "the Hetzner project has no %s %q", what, name)
		}
		e.value, e.at = found, time.Now()
	}
	return e.value.(*T), nil
}

func lookUpAll[T any](ctx context.Context, n *names, what string, list []string, get getter[T]) ([]*T, error) {
	all := make([]*T, len(list))
	for i, name := range list {
		var err error
		if all[i], err = lookUp(ctx, n, what, name, get); err != nil {
			return nil, err
		}
	}
	return all, nil
}

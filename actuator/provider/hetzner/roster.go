package hetzner

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"golang.org/x/sync/singleflight"

	"github.com/tideline/tideline/actuator/provider/cloud"
)

// oldestListing bounds how long a listing is reused, however many requests it took.
const oldestListing = 3 * time.Minute

// roster is one listing of the servers of all groups, so that the cost of
// listing grows with servers and not with groups. A listing is reused for
// listEvery for each request that it took. What this process has since created
// or deleted is laid over it.
type roster struct {
	read   func(ctx context.Context, selector string) (map[int64]*hcloud.Server, int, error)
	flight singleflight.Group

	mu      sync.Mutex
	byGroup map[string][]*hcloud.Server
	err     error // of the last listing, which is reused too
	expires time.Time
	changes map[cloud.Key]change
}

type change struct {
	server *hcloud.Server // nil if gone
	at     time.Time
}

// note records the result of a create, or with nil of a delete.
func (r *roster) note(key cloud.Key, server *hcloud.Server) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.changes[key] = change{server, time.Now()}
}

func (r *roster) list(ctx context.Context, group string) ([]*hcloud.Server, error) {
	refreshed := r.flight.DoChan("", func() (any, error) {
		r.refresh(context.WithoutCancel(ctx))
		return nil, nil
	})
	select {
	case <-refreshed:
	case <-ctx.Done():
		return nil, ctx.Err()
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err != nil {
		return nil, r.err
	}
	var servers []*hcloud.Server
	for _, server := range r.byGroup[group] {
		if _, changed := r.changes[cloud.KeyOf(server.Labels)]; !changed {
			servers = append(servers, server)
		}
	}
	for key, change := range r.changes {
		if key.Group == group && change.server != nil {
			servers = append(servers, change.server)
		}
	}
	return servers, nil
}

func (r *roster) refresh(ctx context.Context) {
	began := time.Now()
	r.mu.Lock()
	fresh := began.Before(r.expires)
	r.mu.Unlock()
	if fresh {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, sharedTimeout)
	defer cancel()
	servers, requests, err := r.read(ctx, cloud.LabelGroup)
	byGroup := map[string][]*hcloud.Server{}
	for _, server := range servers {
		if group := server.Labels[cloud.LabelGroup]; cloud.InGroup(server.Labels, group) {
			byGroup[group] = append(byGroup[group], server)
		}
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.byGroup, r.err = byGroup, err
	r.expires = began.Add(min(time.Duration(requests)*listEvery, oldestListing))
	if err == nil {
		maps.DeleteFunc(r.changes, func(_ cloud.Key, c change) bool { return c.at.Before(began) })
	}
}

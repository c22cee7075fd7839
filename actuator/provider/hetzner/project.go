package hetzner

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"golang.org/x/time/rate"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/cloud"
)

const requestTimeout = 45 * time.Second

// project is the connection to one Hetzner project, which all groups of a process share.
type project struct {
	api     *hcloud.Client
	actions batcher[int64, *hcloud.Action]
	servers batcher[cloud.Key, *hcloud.Server]
	roster  roster
	names   names
}

var sharedProject = sync.OnceValue(func() *project {
	return newProject(cmp.Or(os.Getenv("HCLOUD_ENDPOINT"), hcloud.Endpoint), http.DefaultTransport, environmentToken)
})

func newProject(endpoint string, transport http.RoundTripper, token func() (string, error)) *project {
	p := &project{api: hcloud.NewClient(
		hcloud.WithEndpoint(endpoint),
		hcloud.WithApplication("tideline", ""),
		// The library retries time-outs, 502, 504 and conflicts. The actuator retries the rest.
		hcloud.WithRetryOpts(hcloud.RetryOpts{MaxRetries: 2}),
		hcloud.WithHTTPClient(&http.Client{
			Timeout:   requestTimeout,
			Transport: &budget{next: transport, token: token, limiter: rate.NewLimiter(rate.Every(requestEvery), requestBurst)},
			// The transport signs every request, so none may go to another host.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}),
	)}
	polls := rate.NewLimiter(rate.Every(pollEvery), pollBurst)
	p.actions.limiter, p.actions.fetch = polls, p.fetchActions
	p.servers.limiter, p.servers.fetch = polls, p.fetchServers
	p.roster.read, p.roster.changes = p.readServers, map[cloud.Key]change{}
	return p
}

// environmentToken reads the token anew for each request, so that a file can be rotated.
func environmentToken() (string, error) {
	token := os.Getenv("HCLOUD_TOKEN")
	if path := os.Getenv("HCLOUD_TOKEN_FILE"); path != "" {
		data, err := os.ReadFile(path)
		if err != nil {
			return "", cloud.Errorf(provider.Invalid, "read HCLOUD_TOKEN_FILE: %w", err)
		}
		token = string(data)
	}
	token = strings.TrimSpace(strings.TrimPrefix(token, "\ufeff"))
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", cloud.Errorf(provider.Invalid,
			"no Hetzner API token: where the actuator runs, put one in HCLOUD_TOKEN, or alone in the file that HCLOUD_TOKEN_FILE names")
	}
	return token, nil
}

// readServers returns the servers that match a label selector, and the number of requests that it took.
//
// Pages are offsets, so a delete during the walk moves later servers to earlier
// pages. Walking backwards may meet one twice, but cannot miss any.
func (p *project) readServers(ctx context.Context, selector string) (map[int64]*hcloud.Server, int, error) {
	requests := 0
	read := func(page int) (servers []*hcloud.Server, last int, err error) {
		requests++
		servers, response, err := p.api.Server.List(ctx, hcloud.ServerListOpts{
			ListOpts: hcloud.ListOpts{LabelSelector: selector, Page: page, PerPage: 50},
			Sort:     []string{"id:asc"},
		})
		switch {
		case err != nil:
			return nil, 0, failure("list servers", err)
		case response.Meta.Pagination == nil:
			return nil, 0, fmt.Errorf("list servers: the reply, with status %d, is not a listing", response.StatusCode)
		}
		return servers, max(response.Meta.Pagination.LastPage, response.Meta.Pagination.NextPage), nil
	}

	servers, last, err := read(1)
	if last > 1 {
		servers = nil
		for page := last; page >= 1 && err == nil; page-- {
			var more []*hcloud.Server
			more, _, err = read(page)
			servers = append(servers, more...)
		}
	}
	if err != nil {
		return nil, requests, err
	}
	byID := make(map[int64]*hcloud.Server, len(servers))
	for _, server := range servers {
		byID[server.ID] = server
	}
	return byID, requests, nil
}

func (p *project) fetchServers(ctx context.Context, keys []cloud.Key) (map[cloud.Key]*hcloud.Server, error) {
	incarnations := make([]string, len(keys))
	for i, key := range keys {
		incarnations[i] = key.Incarnation
	}
	servers, _, err := p.readServers(ctx, fmt.Sprintf("%s in (%s)", cloud.LabelIncarnation, strings.Join(incarnations, ",")))
	byKey := make(map[cloud.Key]*hcloud.Server, len(servers))
	for _, server := range servers {
		byKey[cloud.KeyOf(server.Labels)] = server
	}
	return byKey, err
}

func (p *project) fetchActions(ctx context.Context, ids []int64) (map[int64]*hcloud.Action, error) {
	actions, err := p.api.Action.AllWithOpts(ctx, hcloud.ActionListOpts{ID: ids})
	byID := make(map[int64]*hcloud.Action, len(actions))
	for _, action := range actions {
		byID[action.ID] = action
	}
	return byID, failure("poll actions", err)
}

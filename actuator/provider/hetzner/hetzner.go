// Package hetzner runs instances as Hetzner Cloud servers. All groups of a
// process share one connection, which keeps them within the project's request limit.
package hetzner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/cloud"
	"github.com/tideline/tideline/schemas"
)

// Provider is one group's servers.
type Provider struct {
	*project
	group string
	spec  *schemas.HetznerProvider
	zones []string
	log   zerolog.Logger

	balancing *semaphore.Weighted
}

// Open returns the provider of a group, in the project of the environment's token.
func Open(options provider.Options) (provider.Provider, error) {
	return sharedProject().open(options)
}

func (p *project) open(options provider.Options) (provider.Provider, error) {
	spec := options.Template.Hetzner
	return &Provider{
		project: p, group: options.Group, spec: spec, zones: cloud.Zones(options, spec.Locations), log: options.Log,
		balancing: semaphore.NewWeighted(1),
	}, nil
}

// Traits tell the actuator that started hours are billed whole.
func (p *Provider) Traits() provider.Traits {
	return provider.Traits{
		Zones:         p.zones,
		ListingLag:    oldestListing + time.Minute,
		Parallel:      32,
		BillingPeriod: time.Hour,
		Balancer:      p.spec.LoadBalancer != "",
	}
}

// List picks the group's servers from the project's shared listing.
func (p *Provider) List(ctx context.Context) ([]provider.Instance, error) {
	servers, err := p.roster.list(ctx, p.group)
	if err != nil {
		return nil, err
	}
	instances := make([]provider.Instance, len(servers))
	for i, server := range servers {
		instances[i] = p.instance(server)
	}
	return instances, nil
}

// Create relies on the server's name to be repeatable, because Hetzner has no idempotency token.
func (p *Provider) Create(ctx context.Context, request provider.CreateRequest) (provider.Instance, error) {
	key := p.key(request.Identity)
	order, err := p.order(ctx, key, request)
	if cloud.Refused(err) || hcloud.IsError(err, hcloud.ErrorCodeUniquenessError) {
		// An earlier try may have made the server, and so taken the name or the last of the quota.
		switch earlier, findErr := p.find(ctx, key, ""); {
		case earlier != nil:
			return p.finish(ctx, key, earlier)
		case findErr != nil:
			err = findErr
		}
	}
	if err != nil {
		return provider.Instance{}, err
	}

	err = p.await(ctx, append([]*hcloud.Action{order.Action}, order.NextActions...)...)
	if _, failed := errors.AsType[hcloud.ActionError](err); failed {
		// What is left of it may lack its network or its firewall.
		if removeErr := p.Delete(ctx, provider.DeleteRequest{Instance: provider.Instance{Identity: key.Identity}}); removeErr != nil {
			err = fmt.Errorf("%w, and then %w", cloud.Unsettled(err), cloud.Unsettled(removeErr))
		}
		return provider.Instance{}, err
	}
	if err != nil {
		return provider.Instance{}, cloud.Unsettled(err)
	}
	return p.finish(ctx, key, order.Server)
}

func (p *Provider) order(ctx context.Context, key cloud.Key, request provider.CreateRequest) (result hcloud.ServerCreateResult, err error) {
	opts, err := p.resolve(ctx)
	if err != nil {
		return result, err
	}
	opts.Name = key.Hostname()
	opts.Labels = key.Labels(request.Template, p.spec.Labels)
	opts.Location = &hcloud.Location{Name: cmp.Or(request.Zone, p.zones[0])}
	if err := offered(opts.ServerType, opts.Location.Name); err != nil {
		return result, err
	}
	if opts.UserData, err = p.userData(request.Agent); err != nil {
		return result, err
	}
	result, _, err = p.api.Server.Create(ctx, opts)
	if hcloud.IsError(err, hcloud.ErrorCodeNotFound, hcloud.ErrorCodeInvalidInput) {
		p.names.forget()
	}
	return result, failure("create server "+opts.Name, err)
}

// finish takes a server from whatever state a create left it in to running.
func (p *Provider) finish(ctx context.Context, key cloud.Key, server *hcloud.Server) (provider.Instance, error) {
	id := server.ID
	err := cloud.Poll(ctx, func() (done bool, err error) {
		switch server, err = p.observe(ctx, key, id); {
		case err != nil:
			return false, err
		case server == nil || server.Status == hcloud.ServerStatusDeleting:
			return false, fmt.Errorf("server %s was deleted before it ran", key.Hostname())
		case server.Status == hcloud.ServerStatusOff && !server.Locked:
			return false, p.act(ctx, "start server", func() (*hcloud.Action, *hcloud.Response, error) {
				return p.api.Server.Poweron(ctx, server)
			})
		}
		return server.Status == hcloud.ServerStatusRunning && len(server.PrivateNet) >= len(p.spec.Networks), nil
	})
	if err != nil {
		return provider.Instance{}, cloud.Unsettled(err)
	}
	p.roster.note(key, server)
	return p.instance(server), nil
}

// Delete presses the power button first, because deleting a server cuts its power.
func (p *Provider) Delete(ctx context.Context, request provider.DeleteRequest) error {
	key := p.key(request.Identity)
	server, err := p.find(ctx, key, request.ID)
	if server != nil {
		err = p.remove(ctx, key, server, request.Grace)
	}
	if err == nil {
		p.roster.note(key, nil)
	}
	return err
}

func (p *Provider) remove(ctx context.Context, key cloud.Key, server *hcloud.Server, grace time.Duration) error {
	if server.Protection.Delete {
		return cloud.Errorf(provider.Invalid, "server %s is protected from deletion", server.Name)
	}
	if grace > 0 && server.Status == hcloud.ServerStatusRunning {
		if err := p.shutDown(ctx, key, server, grace); err != nil {
			return err
		}
	}
	err := p.act(ctx, "delete server "+server.Name, func() (*hcloud.Action, *hcloud.Response, error) {
		result, response, err := p.api.Server.DeleteWithResult(ctx, server)
		return result.Action, response, err
	})
	if hcloud.IsError(err, hcloud.ErrorCodeNotFound) {
		return nil
	}
	return err
}

// shutDown returns when the server is off, or has had its grace. The shutdown
// action ends once the signal is sent, so it is the server that is watched.
func (p *Provider) shutDown(ctx context.Context, key cloud.Key, server *hcloud.Server, grace time.Duration) error {
	_, err := start(ctx, "shut server "+server.Name+" down", func() (*hcloud.Action, *hcloud.Response, error) {
		return p.api.Server.Shutdown(ctx, server)
	})
	if err != nil {
		// The signal may have been sent all the same, and a server that takes none must still go.
		p.log.Warn().Err(err).Str("instance", key.Name).Msg("could not ask the server to shut down")
	}
	graceful, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	_ = cloud.Poll(graceful, func() (bool, error) { // it fails only when the time is up
		seen, err := p.observe(graceful, key, server.ID)
		return err == nil && (seen == nil || seen.Status == hcloud.ServerStatusOff), nil
	})
	return ctx.Err()
}

func (p *Provider) key(identity provider.Identity) cloud.Key {
	return cloud.Key{Group: p.group, Identity: identity}
}

// find returns the key's server, or nil if there is none. It goes by id if there is one: a server can be renamed.
func (p *Provider) find(ctx context.Context, key cloud.Key, id string) (server *hcloud.Server, err error) {
	if number, parseErr := strconv.ParseInt(id, 10, 64); parseErr == nil {
		server, _, err = p.api.Server.GetByID(ctx, number)
	} else {
		server, _, err = p.api.Server.GetByName(ctx, key.Hostname())
	}
	if server != nil && server.ID == 0 {
		server, err = nil, errors.New("the reply is not a server")
	}
	if server == nil || cloud.KeyOf(server.Labels) != key {
		return nil, failure("look up server "+key.Hostname(), err)
	}
	return server, nil
}

// observe is find for calls that wait: it shares its request, unless the shared one does not show the server.
func (p *Provider) observe(ctx context.Context, key cloud.Key, id int64) (*hcloud.Server, error) {
	servers, err := p.servers.get(ctx, key)
	if err != nil || servers[key] != nil {
		return servers[key], err
	}
	return p.find(ctx, key, strconv.FormatInt(id, 10))
}

func (p *Provider) instance(server *hcloud.Server) provider.Instance {
	instance := cloud.InstanceOf(server.Labels)
	instance.ID, instance.Zone, instance.Address = strconv.FormatInt(server.ID, 10), server.Location.Name, p.address(server)
	// An action that locks a server, such as its create, may start it again.
	if server.Status == hcloud.ServerStatusDeleting || (server.Status == hcloud.ServerStatusOff && !server.Locked) {
		instance.Stopped, instance.Detail = true, "the server is "+string(server.Status)
	}
	return instance
}

// address goes by the server and not by the template, which may be another than the one that made it.
func (p *Provider) address(server *hcloud.Server) string {
	switch {
	case len(server.PrivateNet) > 0 && !p.spec.UsePublicAddress:
		// The order of a server's networks is not documented, and the address must not change with it.
		return slices.MinFunc(server.PrivateNet, func(a, b hcloud.ServerPrivateNet) int { return cmp.Compare(a.Network.ID, b.Network.ID) }).IP.String()
	case server.PublicNet.IPv4.IsUnspecified():
		return ""
	}
	return server.PublicNet.IPv4.IP.String()
}

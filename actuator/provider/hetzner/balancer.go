package hetzner

import (
	"context"
	"fmt"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/cloud"
)

// Attach makes the server a target, over a private network if it shares one with the load balancer.
func (p *Provider) Attach(ctx context.Context, instance provider.Instance) error {
	server, err := p.find(ctx, p.key(instance.Identity), instance.ID)
	if err != nil {
		return err
	}
	if server == nil {
		return fmt.Errorf("add load balancer target: the server of %s is gone", instance.Name)
	}
	err = p.changeTargets(ctx, "add load balancer target", func(balancer *hcloud.LoadBalancer) (*hcloud.Action, *hcloud.Response, error) {
		private := slices.ContainsFunc(server.PrivateNet, func(n hcloud.ServerPrivateNet) bool {
			return balancer.PrivateNetFor(n.Network) != nil
		})
		return p.api.LoadBalancer.AddServerTarget(ctx, balancer, hcloud.LoadBalancerAddServerTargetOpts{Server: server, UsePrivateIP: &private})
	})
	if hcloud.IsError(err, hcloud.ErrorCodeTargetAlreadyDefined) {
		return nil
	}
	return err
}

// Detach removes the target. Hetzner does not say when its connections have ended.
func (p *Provider) Detach(ctx context.Context, instance provider.Instance) error {
	server, err := p.find(ctx, p.key(instance.Identity), instance.ID)
	if server == nil {
		return err
	}
	err = p.changeTargets(ctx, "remove load balancer target", func(balancer *hcloud.LoadBalancer) (*hcloud.Action, *hcloud.Response, error) {
		return p.api.LoadBalancer.RemoveServerTarget(ctx, balancer, server)
	})
	if err == nil {
		return nil
	}
	// No error code is documented for a server that is no target, so look.
	balancer, _, lookErr := p.api.LoadBalancer.Get(ctx, p.spec.LoadBalancer)
	if lookErr == nil && balancer != nil && isTarget(balancer, server) {
		return err
	}
	return failure("look up load balancer "+p.spec.LoadBalancer, lookErr)
}

// changeTargets sends one request at a time: an action locks its load balancer,
// and each request that meets the lock counts against the limit.
func (p *Provider) changeTargets(ctx context.Context, doing string, request func(*hcloud.LoadBalancer) (*hcloud.Action, *hcloud.Response, error)) error {
	balancer, err := p.lookUpBalancer(ctx)
	if err != nil {
		return err
	}
	if err := p.balancing.Acquire(ctx, 1); err != nil {
		return err
	}
	action, err := start(ctx, doing, func() (*hcloud.Action, *hcloud.Response, error) { return request(balancer) })
	p.balancing.Release(1)
	if cloud.Refused(err) || hcloud.IsError(err, hcloud.ErrorCodeNotFound) {
		p.names.forget()
	}
	if err != nil {
		return err
	}
	return p.await(ctx, action)
}

func (p *Provider) lookUpBalancer(ctx context.Context) (*hcloud.LoadBalancer, error) {
	return lookUp(ctx, &p.names, "load balancer", p.spec.LoadBalancer, p.api.LoadBalancer.Get)
}

func isTarget(balancer *hcloud.LoadBalancer, server *hcloud.Server) bool {
	return slices.ContainsFunc(balancer.Targets, func(target hcloud.LoadBalancerTarget) bool {
		return target.Server != nil && target.Server.Server.ID == server.ID
	})
}

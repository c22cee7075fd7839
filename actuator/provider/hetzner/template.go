package hetzner

import (
	"context"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/cloud"
	"github.com/tideline/tideline/schemas"
)

// resolve returns the part of a create request that all servers share, with
// the template's names turned into the ids that the API wants.
func (p *Provider) resolve(ctx context.Context) (hcloud.ServerCreateOpts, error) {
	opts := hcloud.ServerCreateOpts{PublicNet: &hcloud.ServerCreatePublicNet{EnableIPv4: p.spec.IPv4(), EnableIPv6: p.spec.IPv6()}}
	var err error
	if opts.ServerType, err = lookUp(ctx, &p.names, "server type", p.spec.ServerType, p.api.ServerType.Get); err != nil {
		return opts, err
	}
	architecture := opts.ServerType.Architecture
	opts.Image, err = lookUp(ctx, &p.names, string(architecture)+" image", p.spec.Image,
		func(ctx context.Context, name string) (*hcloud.Image, *hcloud.Response, error) {
			return p.api.Image.GetForArchitecture(ctx, name, architecture)
		})
	if err != nil {
		return opts, err
	}
	if opts.Image.Architecture != architecture {
		return opts, cloud.Errorf(provider.Invalid, "image %q is for %s, but server type %q is %s",
			p.spec.Image, opts.Image.Architecture, p.spec.ServerType, architecture)
	}
	if opts.Networks, err = lookUpAll(ctx, &p.names, "network", p.spec.Networks, p.api.Network.Get); err != nil {
		return opts, err
	}
	if opts.SSHKeys, err = lookUpAll(ctx, &p.names, "SSH key", p.spec.SSHKeys, p.api.SSHKey.Get); err != nil {
		return opts, err
	}
	firewalls, err := lookUpAll(ctx, &p.names, "firewall", p.spec.Firewalls, p.api.Firewall.Get)
	if err != nil {
		return opts, err
	}
	for _, firewall := range firewalls {
		opts.Firewalls = append(opts.Firewalls, &hcloud.ServerCreateFirewall{Firewall: *firewall})
	}
	return opts, nil
}

// offered refuses a location that does not sell the server type, in a way that lets the actuator try another.
func offered(serverType *hcloud.ServerType, location string) error {
	if len(serverType.Locations) == 0 || slices.ContainsFunc(serverType.Locations, func(l hcloud.ServerTypeLocation) bool {
		return l.Location.Name == location && (!l.IsDeprecated() || time.Now().Before(l.UnavailableAfter()))
	}) {
		return nil
	}
	return cloud.Errorf(provider.SoldOut, "server type %q is not offered in location %q", serverType.Name, location)
}

func (p *Provider) userData(enrollment provider.Enrollment) (string, error) {
	data, err := cloud.UserData(enrollment, schemas.CleanUserData(p.spec.UserData))
	if len(data) > schemas.HetznerUserDataLimit {
		return "", cloud.Errorf(provider.Invalid, "userData and the agent's part come to %d bytes; Hetzner takes %d", len(data), schemas.HetznerUserDataLimit)
	}
	return data, err
}

// Check looks up all that the template names. Hetzner has no dry run, so it
// cannot tell whether the token may write, or whether the project's limits leave room.
func (p *Provider) Check(ctx context.Context) error {
	p.names.forget()
	opts, err := p.resolve(ctx)
	if err != nil {
		return err
	}
	for _, zone := range p.zones {
		if err := offered(opts.ServerType, zone); err != nil {
			return cloud.Errorf(provider.Invalid, "%w", err)
		}
	}
	if _, err := p.userData(cloud.SampleEnrollment()); err != nil || p.spec.LoadBalancer == "" {
		return err
	}
	balancer, err := p.lookUpBalancer(ctx)
	if err != nil {
		return err
	}
	if !p.spec.IPv4() && !slices.ContainsFunc(opts.Networks, func(n *hcloud.Network) bool { return balancer.PrivateNetFor(n) != nil }) {
		return cloud.Errorf(provider.Invalid, "load balancer %q cannot reach the servers: they have no public IPv4 address, and it is in none of their networks", p.spec.LoadBalancer)
	}
	return nil
}

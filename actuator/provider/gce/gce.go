// Package gce runs instances on Google Compute Engine, from an instance
// template. Only cmd/tideline-provider-gce may import it: its SDK is large.
package gce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/option"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/cloud"
	"github.com/tideline/tideline/schemas"
)

// instanceFields keeps metadata, which holds credentials and is large, out of replies.
const instanceFields = "id,name,zone,status,statusMessage,labels,selfLink,networkInterfaces"

// stoppedStates are those that an instance does not leave by itself to run again. REPAIRING is not one.
var stoppedStates = []string{"PENDING_STOP", "STOPPING", "STOPPED", "SUSPENDING", "SUSPENDED", "DEPROVISIONING", "TERMINATED"}

// Provider is one group's instances.
type Provider struct {
	group  string
	spec   *schemas.GCEProvider
	traits provider.Traits
	// connect finds the credentials, which may mean asking the metadata server.
	connect func() (*compute.Service, error)
}

// Open returns the provider of a group, which signs in with the application default credentials.
func Open(options provider.Options) (provider.Provider, error) {
	clientOptions := []option.ClientOption{option.WithScopes(compute.ComputeScope)}
	if endpoint := os.Getenv("CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE"); endpoint != "" {
		clientOptions = append(clientOptions, option.WithEndpoint(strings.TrimSuffix(endpoint, "/")+"/"))
	}
	return open(options, clientOptions...)
}

func open(options provider.Options, clientOptions ...option.ClientOption) (provider.Provider, error) {
	if options.Template.Kind() != "gce" {
		return nil, errors.New("the template has no gce block")
	}
	return &Provider{
		group: options.Group, spec: options.Template.GCE, traits: cloud.GCETraits(options),
		connect: sync.OnceValues(func() (*compute.Service, error) {
			api, err := compute.NewService(context.Background(), clientOptions...)
			if err != nil {
				return nil, cloud.Errorf(provider.Invalid, "sign in to Google Cloud: %w", err)
			}
			api.UserAgent = "tideline"
			return api, nil
		}),
	}, nil
}

// Traits are those that the control plane assumes.
func (p *Provider) Traits() provider.Traits { return p.traits }

// List covers the whole project, so that a zone which the group has left hides nothing.
func (p *Provider) List(ctx context.Context) ([]provider.Instance, error) {
	var instances []provider.Instance
	var unreachable []string
	for token := ""; ; {
		page, err := call(ctx, p, "list instances", func(ctx context.Context, api *compute.Service) (*compute.InstanceAggregatedList, error) {
			request := api.Instances.AggregatedList(p.spec.Project).Filter(fmt.Sprintf("labels.%s = %q", cloud.LabelGroup, p.group)).
				Fields("kind,nextPageToken,unreachables,items/*/warning/code,items/*/instances(" + instanceFields + ")")
			if token != "" {
				request.PageToken(token)
			}
			return request.Context(ctx).Do()
		})
		if err != nil {
			return nil, err
		}
		if page.Kind == "" {
			return nil, errors.New("list instances: the reply is not a listing")
		}
		unreachable = append(unreachable, page.Unreachables...)
		for scope, list := range page.Items {
			if list.Warning != nil && list.Warning.Code == "UNREACHABLE" {
				unreachable = append(unreachable, scope)
			}
			for _, vm := range list.Instances {
				if cloud.InGroup(vm.Labels, p.group) {
					instances = append(instances, p.instance(vm))
				}
			}
		}
		if token = page.NextPageToken; token == "" {
			return instances, p.unseen(unreachable)
		}
	}
}

// unseen is the error for the zones and regions that a listing could not reach, or nil if there are none.
func (p *Provider) unseen(scopes []string) error {
	var places []string
	for _, scope := range scopes {
		place := path.Base(scope)
		places = append(places, place)
		for _, zone := range p.traits.Zones {
			if schemas.GCERegion(zone) == place {
				places = append(places, zone)
			}
		}
	}
	if places = slices.Compact(slices.Sorted(slices.Values(places))); len(places) == 0 {
		return nil
	}
	return &provider.Unseen{Zones: places, Why: "list instances: " + strings.Join(places, ", ") + " is unreachable"}
}

// Create is repeatable through the instance's name, which is unique in its zone.
func (p *Provider) Create(ctx context.Context, request provider.CreateRequest) (provider.Instance, error) {
	key, zone := p.key(request.Identity), cmp.Or(request.Zone, p.traits.Zones[0])
	insertErr := p.insert(ctx, key, zone, request)
	// An earlier try may have made the instance, and so taken the name or the last of the quota.
	if insertErr != nil && !cloud.Refused(insertErr) && !is(insertErr, "alreadyExists", "RESOURCE_ALREADY_EXISTS", "ALREADY_EXISTS") {
		return provider.Instance{}, insertErr
	}
	var vm *compute.Instance
	err := cloud.Poll(ctx, func() (done bool, err error) {
		vm, err = p.get(ctx, key, zone, key.Hostname())
		// One that is on its way down may be a failed insert, which is about to vanish.
		return vm == nil || slices.Contains([]string{"RUNNING", "TERMINATED", "STOPPED", "SUSPENDED"}, vm.Status), err
	})
	switch {
	case err != nil && cloud.Refused(insertErr) && cloud.Refused(err):
		return provider.Instance{}, insertErr
	case err != nil:
		return provider.Instance{}, cloud.Unsettled(err)
	case vm == nil:
		return provider.Instance{}, cmp.Or(insertErr, fmt.Errorf("instance %s was deleted before it ran", key.Hostname()))
	}
	return p.instance(vm), nil
}

func (p *Provider) insert(ctx context.Context, key cloud.Key, zone string, request provider.CreateRequest) error {
	template, err := p.template(ctx)
	if err != nil {
		return err
	}
	metadata, err := p.metadata(ctx, template, key, request.Agent)
	if err != nil {
		return err
	}
	vm := &compute.Instance{
		Name:     key.Hostname(),
		Labels:   key.Labels(request.Template, template.Properties.Labels, p.spec.Labels),
		Metadata: metadata,
	}
	return p.operate(ctx, "insert instance "+vm.Name, zone, func(ctx context.Context, api *compute.Service, id string) (*compute.Operation, error) {
		return api.Instances.Insert(p.spec.Project, zone, vm).SourceInstanceTemplate(template.SelfLink).RequestId(id).Context(ctx).Do()
	})
}

// Delete leaves the shutdown to Compute Engine, which signals the guest and sets the grace itself.
func (p *Provider) Delete(ctx context.Context, request provider.DeleteRequest) error {
	vm, err := p.find(ctx, request.Instance)
	if vm == nil {
		return err
	}
	zone := path.Base(vm.Zone)
	err = p.operate(ctx, "delete instance "+vm.Name, zone, func(ctx context.Context, api *compute.Service, id string) (*compute.Operation, error) {
		// By number, which no later instance of the same name shares.
		return api.Instances.Delete(p.spec.Project, zone, strconv.FormatUint(vm.Id, 10)).RequestId(id).Context(ctx).Do()
	})
	if notFound(err) {
		return nil
	}
	return err
}

func (p *Provider) key(identity provider.Identity) cloud.Key {
	return cloud.Key{Group: p.group, Identity: identity}
}

// find returns the instance's VM, or nil if there is none. It goes by id if there is one: a VM can be renamed.
func (p *Provider) find(ctx context.Context, instance provider.Instance) (*compute.Instance, error) {
	zones := p.traits.Zones
	if instance.Zone != "" {
		zones = []string{instance.Zone}
	}
	key := p.key(instance.Identity)
	for _, zone := range zones {
		if vm, err := p.get(ctx, key, zone, cmp.Or(instance.ID, key.Hostname())); vm != nil || err != nil {
			return vm, err
		}
	}
	return nil, nil
}

// get returns nil unless the VM exists and has the key.
func (p *Provider) get(ctx context.Context, key cloud.Key, zone, nameOrID string) (*compute.Instance, error) {
	vm, err := call(ctx, p, "get instance "+key.Hostname(), func(ctx context.Context, api *compute.Service) (*compute.Instance, error) {
		return api.Instances.Get(p.spec.Project, zone, nameOrID).Fields(instanceFields).Context(ctx).Do()
	})
	if err == nil && vm.Name == "" {
		return nil, fmt.Errorf("get instance %s: the reply is not an instance", key.Hostname())
	}
	if notFound(err) || (err == nil && cloud.KeyOf(vm.Labels) != key) {
		return nil, nil
	}
	return vm, err
}

func (p *Provider) instance(vm *compute.Instance) provider.Instance {
	instance := cloud.InstanceOf(vm.Labels)
	instance.ID, instance.Zone = strconv.FormatUint(vm.Id, 10), path.Base(vm.Zone)
	if len(vm.NetworkInterfaces) > 0 {
		nic := vm.NetworkInterfaces[0]
		instance.Address = cmp.Or(nic.NetworkIP, nic.Ipv6Address)
		if p.spec.UsePublicAddress && len(nic.AccessConfigs) > 0 {
			instance.Address = nic.AccessConfigs[0].NatIP
		}
	}
	if slices.Contains(stoppedStates, vm.Status) {
		instance.Stopped, instance.Detail = true, cmp.Or(vm.StatusMessage, "the instance is "+vm.Status)
	}
	return instance
}

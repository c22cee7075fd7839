package gce

import (
	"context"
	"fmt"
	"path"
	"slices"

	"google.golang.org/api/compute/v1"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/cloud"
)

// Attach adds the instance to the unmanaged instance group of its zone.
func (p *Provider) Attach(ctx context.Context, instance provider.Instance) error {
	vm, err := p.find(ctx, instance)
	if err != nil {
		return err
	}
	if vm == nil {
		return fmt.Errorf("add to instance group: the VM of %s is gone", instance.Name)
	}
	zone, members := path.Base(vm.Zone), &compute.InstanceGroupsAddInstancesRequest{Instances: reference(vm)}
	err = p.operate(ctx, "add to instance group "+p.spec.InstanceGroup, zone, func(ctx context.Context, api *compute.Service, id string) (*compute.Operation, error) {
		return api.InstanceGroups.AddInstances(p.spec.Project, zone, p.spec.InstanceGroup, members).RequestId(id).Context(ctx).Do()
	})
	if is(err, "memberAlreadyExists", "MEMBER_ALREADY_EXISTS") {
		return nil
	}
	return err
}

// Detach removes the instance from the instance group, and awaits the operation.
func (p *Provider) Detach(ctx context.Context, instance provider.Instance) error {
	vm, err := p.find(ctx, instance)
	if vm == nil {
		return err
	}
	zone, members := path.Base(vm.Zone), &compute.InstanceGroupsRemoveInstancesRequest{Instances: reference(vm)}
	err = p.operate(ctx, "remove from instance group "+p.spec.InstanceGroup, zone, func(ctx context.Context, api *compute.Service, id string) (*compute.Operation, error) {
		return api.InstanceGroups.RemoveInstances(p.spec.Project, zone, p.spec.InstanceGroup, members).RequestId(id).Context(ctx).Do()
	})
	if notFound(err) {
		return nil
	}
	if cloud.Refused(err) {
		// No error code is documented for an instance that is no member, so look.
		if member, lookErr := p.isMember(ctx, zone, vm); lookErr != nil || !*member {
			return lookErr
		}
	}
	return err
}

func (p *Provider) isMember(ctx context.Context, zone string, vm *compute.Instance) (*bool, error) {
	return call(ctx, p, "list instance group "+p.spec.InstanceGroup, func(ctx context.Context, api *compute.Service) (*bool, error) {
		member := false
		return &member, api.InstanceGroups.ListInstances(p.spec.Project, zone, p.spec.InstanceGroup, &compute.InstanceGroupsListInstancesRequest{InstanceState: "ALL"}).
			Pages(ctx, func(page *compute.InstanceGroupsListInstances) error {
				member = member || slices.ContainsFunc(page.Items, func(m *compute.InstanceWithNamedPorts) bool { return path.Base(m.Instance) == vm.Name })
				return nil
			})
	})
}

func reference(vm *compute.Instance) []*compute.InstanceReference {
	return []*compute.InstanceReference{{Instance: vm.SelfLink}}
}

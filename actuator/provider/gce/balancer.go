package gce

import (
	"context"
	"fmt"
	"path"

	"google.golang.org/api/compute/v1"

	"github.com/tideline/tideline/actuator/provider"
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
	if notFound(err) || is(err, "memberNotFound", "MEMBER_NOT_FOUND") {
		return nil
	}
	return err
}

func reference(vm *compute.Instance) []*compute.InstanceReference {
	return []*compute.InstanceReference{{Instance: vm.SelfLink}}
}

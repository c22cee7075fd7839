package ec2

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/cloud"
)

var (
	notTerminated = filter("instance-state-name", "pending", "running", "shutting-down", "stopping", "stopped")
	// passingStates are those that an instance leaves by itself.
	passingStates = []types.InstanceStateName{"", types.InstanceStateNamePending, types.InstanceStateNameShuttingDown}
)

var errNoListing = errors.New("DescribeInstances: the reply is not a listing")

func filter(name string, values ...string) types.Filter {
	return types.Filter{Name: &name, Values: values}
}

// describe reads every page. One may be empty and yet not the last.
func (p *Provider) describe(ctx context.Context, filters ...types.Filter) ([]types.Instance, error) {
	var machines []types.Instance
	pages := ec2.NewDescribeInstancesPaginator(p.api, &ec2.DescribeInstancesInput{Filters: filters, MaxResults: aws.Int32(1000)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, failure(err)
		}
		if page.Reservations == nil {
			return nil, errNoListing
		}
		for _, reservation := range page.Reservations {
			machines = append(machines, reservation.Instances...)
		}
	}
	return machines, nil
}

// get returns nil for an instance that EC2 does not know, or not yet.
func (p *Provider) get(ctx context.Context, id string) (*types.Instance, error) {
	output, err := p.api.DescribeInstances(ctx, &ec2.DescribeInstancesInput{InstanceIds: []string{id}})
	if is(err, "InvalidInstanceID.NotFound") {
		return nil, nil
	}
	if err != nil {
		return nil, failure(err)
	}
	if output.Reservations == nil {
		return nil, errNoListing
	}
	if len(output.Reservations) == 0 || len(output.Reservations[0].Instances) == 0 {
		return nil, nil
	}
	return &output.Reservations[0].Instances[0], nil
}

// find returns the instances that have the key and are not terminated: by id if there is one, or else by tag.
func (p *Provider) find(ctx context.Context, key cloud.Key, id string) (machines []types.Instance, err error) {
	if id == "" {
		machines, err = p.describe(ctx, filter("tag:"+cloud.LabelIncarnation, key.Incarnation), notTerminated)
	} else {
		var machine *types.Instance
		if machine, err = p.get(ctx, id); machine != nil {
			machines = append(machines, *machine)
		}
	}
	return slices.DeleteFunc(machines, func(m types.Instance) bool {
		return cloud.KeyOf(labelsOf(m.Tags)) != key || state(m) == types.InstanceStateNameTerminated
	}), err
}

func state(machine types.Instance) types.InstanceStateName {
	return cmp.Or(machine.State, &types.InstanceState{}).Name
}

func labelsOf(tags []types.Tag) map[string]string {
	labels := make(map[string]string, len(tags))
	for _, tag := range tags {
		labels[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return labels
}

func (p *Provider) instance(machine types.Instance) provider.Instance {
	instance := cloud.InstanceOf(labelsOf(machine.Tags))
	instance.ID, instance.Zone = aws.ToString(machine.InstanceId), aws.ToString(machine.SubnetId)
	instance.Address = cmp.Or(aws.ToString(machine.PrivateIpAddress), aws.ToString(machine.Ipv6Address))
	if p.spec.UsePublicAddress {
		instance.Address = cmp.Or(aws.ToString(machine.PublicIpAddress), instance.Address)
	}
	switch s := state(machine); s {
	case "", types.InstanceStateNamePending, types.InstanceStateNameRunning:
	default:
		reason := cmp.Or(machine.StateReason, &types.StateReason{})
		instance.Stopped, instance.Detail = true, cmp.Or(aws.ToString(reason.Message), "the instance is "+string(s))
	}
	return instance
}

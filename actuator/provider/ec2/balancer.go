package ec2

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/cloud"
)

// spotDrain is the part of a Spot instance's two minutes that goes to its requests. The rest goes to its replacement.
const spotDrain = 30 * time.Second

// Attach registers the instance with each target group, on the group's own port.
func (p *Provider) Attach(ctx context.Context, instance provider.Instance) error {
	targets, err := p.targets(ctx, instance)
	if err != nil {
		return err
	}
	if len(targets) == 0 {
		return fmt.Errorf("RegisterTargets: the instance of %s is gone", instance.Name)
	}
	for _, arn := range p.spec.TargetGroups {
		if _, err := p.balancers.RegisterTargets(ctx, &elb.RegisterTargetsInput{TargetGroupArn: &arn, Targets: targets}); err != nil {
			return failure(err)
		}
	}
	return nil
}

// Detach deregisters the instance, and returns when every target group's deregistration delay is over.
func (p *Provider) Detach(ctx context.Context, instance provider.Instance) error {
	targets, err := p.targets(ctx, instance)
	if len(targets) == 0 {
		return err
	}
	return p.deregister(ctx, targets)
}

// drainBriefly lets a Spot instance finish its requests. One that has had its
// notice is listed as stopped, and so is deleted while it still serves.
func (p *Provider) drainBriefly(ctx context.Context, id *string) {
	ctx, cancel := context.WithTimeout(ctx, spotDrain)
	defer cancel()
	if err := p.deregister(ctx, []types.TargetDescription{{Id: id}}); err != nil && ctx.Err() == nil {
		p.log.Warn().Err(err).Str("id", *id).Msg("could not drain the Spot instance")
	}
}

func (p *Provider) deregister(ctx context.Context, targets []types.TargetDescription) error {
	for _, arn := range p.spec.TargetGroups {
		if _, err := p.balancers.DeregisterTargets(ctx, &elb.DeregisterTargetsInput{TargetGroupArn: &arn, Targets: targets}); err != nil && !noMember(err) {
			return failure(err)
		}
	}
	for _, arn := range p.spec.TargetGroups {
		err := cloud.Poll(ctx, func() (bool, error) {
			health, err := p.balancers.DescribeTargetHealth(ctx, &elb.DescribeTargetHealthInput{TargetGroupArn: &arn, Targets: targets})
			if noMember(err) {
				return true, nil
			}
			// Not just "draining": for a moment after the request, the target may still read as healthy.
			return err == nil && !slices.ContainsFunc(health.TargetHealthDescriptions, func(d types.TargetHealthDescription) bool {
				return d.TargetHealth != nil && d.TargetHealth.State != types.TargetHealthStateEnumUnused
			}), failure(err)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func noMember(err error) bool { return is(err, "InvalidTarget", "TargetGroupNotFound") }

func (p *Provider) targets(ctx context.Context, instance provider.Instance) ([]types.TargetDescription, error) {
	machines, err := p.find(ctx, p.key(instance.Identity), instance.ID)
	targets := make([]types.TargetDescription, len(machines))
	for i, machine := range machines {
		targets[i].Id = machine.InstanceId
	}
	return targets, err
}

func (p *Provider) checkTargetGroups(ctx context.Context) error {
	for _, arn := range p.spec.TargetGroups {
		output, err := p.balancers.DescribeTargetGroups(ctx, &elb.DescribeTargetGroupsInput{TargetGroupArns: []string{arn}})
		if err != nil {
			return fmt.Errorf("%s: %w", arn, failure(err))
		}
		for _, group := range output.TargetGroups {
			if group.TargetType != types.TargetTypeEnumInstance {
				return cloud.Errorf(provider.Invalid, "target group %s is of the type %s; it must be of the type instance", aws.ToString(group.TargetGroupName), group.TargetType)
			}
		}
	}
	return nil
}

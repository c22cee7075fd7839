// Package ec2 runs instances on Amazon EC2, from a launch template. Only
// cmd/tideline-provider-ec2 may import it: its SDK is large.
package ec2

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/rs/zerolog"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/cloud"
	"github.com/tideline/tideline/schemas"
)

const (
	// requestTimeout bounds one try of a request. The SDK sets no bound, and makes up to three tries.
	requestTimeout = 45 * time.Second
	// launches is how many client tokens one incarnation may use up in a subnet.
	launches = 16
)

// Provider is one group's instances.
type Provider struct {
	group     string
	spec      *schemas.EC2Provider
	traits    provider.Traits
	log       zerolog.Logger
	api       *ec2.Client
	balancers *elb.Client
}

// Open returns the provider of a group, which finds its credentials as the AWS CLI does.
func Open(options provider.Options) (provider.Provider, error) {
	if options.Template.Kind() != "ec2" {
		return nil, errors.New("the template has no ec2 block")
	}
	settings, err := config.LoadDefaultConfig(context.Background(), config.WithAppID("tideline"), config.WithRegion(options.Template.EC2.Region),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(requestTimeout)))
	if err != nil {
		return nil, fmt.Errorf("read the AWS configuration: %w", err)
	}
	return open(options, settings), nil
}

func open(options provider.Options, settings aws.Config) *Provider {
	settings.Credentials = signIn{settings.Credentials}
	return &Provider{
		group: options.Group, spec: options.Template.EC2, traits: cloud.EC2Traits(options), log: options.Log,
		api: ec2.NewFromConfig(settings), balancers: elb.NewFromConfig(settings),
	}
}

// Traits are those that the control plane assumes.
func (p *Provider) Traits() provider.Traits { return p.traits }

// List leaves out terminated instances, which EC2 shows for an hour more. A
// Spot instance counts as stopped from its notice on, two minutes before its end.
func (p *Provider) List(ctx context.Context) ([]provider.Instance, error) {
	machines, err := p.describe(ctx, filter("tag:"+cloud.LabelGroup, p.group), notTerminated)
	if err != nil {
		return nil, err
	}
	machines = slices.DeleteFunc(machines, func(m types.Instance) bool { return !cloud.InGroup(labelsOf(m.Tags), p.group) })
	var notices map[string]string
	if slices.ContainsFunc(machines, func(m types.Instance) bool { return m.InstanceLifecycle == types.InstanceLifecycleTypeSpot }) {
		if notices, err = p.spotNotices(ctx); err != nil {
			p.log.Warn().Err(err).Msg("could not read Spot interruption notices")
		}
	}
	instances := make([]provider.Instance, len(machines))
	for i, machine := range machines {
		instances[i] = p.instance(machine)
		if notice, ok := notices[instances[i].ID]; ok && !instances[i].Stopped {
			instances[i].Stopped, instances[i].Detail = true, notice
		}
	}
	return instances, nil
}

// spotNotices returns the interruption notices of the region, by instance id.
func (p *Provider) spotNotices(ctx context.Context) (map[string]string, error) {
	marked := []string{"marked-for-termination", "marked-for-stop", "marked-for-hibernation"}
	notices := map[string]string{}
	pages := ec2.NewDescribeSpotInstanceRequestsPaginator(p.api, &ec2.DescribeSpotInstanceRequestsInput{
		Filters: []types.Filter{filter("status-code", marked...)}, MaxResults: aws.Int32(1000),
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return notices, failure(err)
		}
		for _, request := range page.SpotInstanceRequests {
			if request.Status != nil && slices.Contains(marked, aws.ToString(request.Status.Code)) {
				notices[aws.ToString(request.InstanceId)] = "Spot interruption: " + aws.ToString(request.Status.Code)
			}
		}
	}
	return notices, nil
}

// Create looks for the instance by its tags, and has a client token for the time that they take to show.
func (p *Provider) Create(ctx context.Context, request provider.CreateRequest) (provider.Instance, error) {
	key := p.key(request.Identity)
	machines, err := p.find(ctx, key, "")
	if err != nil {
		return provider.Instance{}, err
	}
	var machine *types.Instance
	if len(machines) > 0 {
		machine = &machines[0]
	} else if machine, err = p.launch(ctx, key, request); err != nil {
		return provider.Instance{}, err
	}

	id := aws.ToString(machine.InstanceId)
	err = cloud.Poll(ctx, func() (done bool, err error) {
		machine, err = p.get(ctx, id)
		return machine != nil && !slices.Contains(passingStates, state(*machine)), err
	})
	if err != nil {
		return provider.Instance{}, cloud.Unsettled(err)
	}
	if state(*machine) == types.InstanceStateNameTerminated {
		reason := cmp.Or(machine.StateReason, &types.StateReason{})
		return provider.Instance{}, cloud.Errorf(launchFailures[aws.ToString(reason.Code)], "instance %s ended before it ran: %s", id, aws.ToString(reason.Message))
	}
	return p.instance(*machine), nil
}

// launch starts the instance, or returns the one that an earlier try started.
//
// A client token stays bound to its instance, even one that failed to start. So
// the tokens of an incarnation are numbered, and the next is used only once the
// instance of the last is known to be terminated.
func (p *Provider) launch(ctx context.Context, key cloud.Key, request provider.CreateRequest) (*types.Instance, error) {
	input, err := p.runInput(ctx, key, request)
	if err != nil {
		return nil, err
	}
	for n := range launches {
		token := key.Digest(request.Zone, strconv.Itoa(n))
		input.ClientToken = &token
		var machines []types.Instance
		switch output, err := p.api.RunInstances(ctx, input); {
		case is(err, "IdempotentInstanceTerminated"):
			continue
		case is(err, "IdempotentParameterMismatch"):
			// The earlier try was sent with another template version or credential.
			err = cloud.Poll(ctx, func() (done bool, err error) {
				machines, err = p.describe(ctx, filter("client-token", token))
				return len(machines) > 0, err
			})
			if err != nil {
				return nil, cloud.Unsettled(err)
			}
		case err != nil:
			return nil, failure(err)
		case len(output.Instances) == 0:
			return nil, errors.New("RunInstances: the reply has no instance")
		default:
			machines = output.Instances
		}
		if state(machines[0]) != types.InstanceStateNameTerminated {
			return &machines[0], nil
		}
	}
	return nil, cloud.Errorf(provider.SoldOut, "%d instances in a row ended before they ran", launches)
}

// Delete terminates, which shuts the guest down first, and after the grace terminates by force.
func (p *Provider) Delete(ctx context.Context, request provider.DeleteRequest) error {
	machines, err := p.find(ctx, p.key(request.Identity), request.ID)
	for _, machine := range machines {
		if machine.InstanceLifecycle == types.InstanceLifecycleTypeSpot && state(machine) == types.InstanceStateNameRunning {
			p.drainBriefly(ctx, machine.InstanceId)
		}
		err = errors.Join(err, p.terminate(ctx, aws.ToString(machine.InstanceId), request.Grace))
	}
	return err
}

func (p *Provider) terminate(ctx context.Context, id string, grace time.Duration) error {
	send := func(force bool) error {
		input := &ec2.TerminateInstancesInput{InstanceIds: []string{id}}
		if force {
			input.Force, input.SkipOsShutdown = &force, &force
		}
		_, err := p.api.TerminateInstances(ctx, input)
		return failure(err)
	}
	if err := send(false); err != nil {
		return err
	}
	forceAt, forced := time.Now().Add(grace), false
	return cloud.Poll(ctx, func() (bool, error) {
		machine, err := p.get(ctx, id)
		if err != nil || machine == nil || state(*machine) == types.InstanceStateNameTerminated {
			return true, err
		}
		if !forced && time.Now().After(forceAt) {
			forced = true
			if err := send(true); err != nil { // EC2 forces it too, only later
				p.log.Warn().Err(err).Str("id", id).Msg("could not force the termination")
			}
		}
		return false, nil
	})
}

func (p *Provider) key(identity provider.Identity) cloud.Key {
	return cloud.Key{Group: p.group, Identity: identity}
}

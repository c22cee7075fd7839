package ec2

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/cloud"
)

// userDataLimit is the most bytes of user data, before base64.
const userDataLimit = 16 << 10

var templateID = regexp.MustCompile(`^lt-[0-9a-f]{8,}$`)

// Check makes a dry run of a launch in each subnet, which tries the permissions and the template.
func (p *Provider) Check(ctx context.Context) error {
	key := p.key(provider.Identity{Name: p.group + "-check", Incarnation: "check", Installation: "check"})
	for _, subnet := range p.traits.Zones {
		input, err := p.runInput(ctx, key, provider.CreateRequest{Zone: subnet, Agent: cloud.SampleEnrollment()})
		if err != nil {
			return err
		}
		input.DryRun = aws.Bool(true)
		if _, err := p.api.RunInstances(ctx, input); !is(err, "DryRunOperation") {
			return fmt.Errorf("in %s: %w", subnet, cmp.Or(failure(err), errors.New("RunInstances: the dry run was not treated as one")))
		}
		if input.InstanceMarketOptions != nil && subnet == p.traits.Zones[0] {
			if _, err := p.spotNotices(ctx); err != nil {
				return err
			}
		}
	}
	if _, err := p.List(ctx); err != nil {
		return err
	}
	return p.checkTargetGroups(ctx)
}

// runInput is a launch from the template. A parameter of a launch replaces the
// template's whole, so each that Tideline adds to starts from the template's.
func (p *Provider) runInput(ctx context.Context, key cloud.Key, request provider.CreateRequest) (*ec2.RunInstancesInput, error) {
	version, err := p.templateVersion(ctx)
	if err != nil {
		return nil, err
	}
	data := version.LaunchTemplateData
	inherited, err := p.imageDevices(ctx, aws.ToString(data.ImageId))
	if err != nil {
		return nil, err
	}
	input := &ec2.RunInstancesInput{
		MinCount: aws.Int32(1), MaxCount: aws.Int32(1),
		InstanceType: types.InstanceType(p.spec.InstanceType),
		// The very version that was read, though the default may move meanwhile.
		LaunchTemplate: &types.LaunchTemplateSpecification{
			LaunchTemplateId: version.LaunchTemplateId,
			Version:          aws.String(strconv.FormatInt(aws.ToInt64(version.VersionNumber), 10)),
		},
		InstanceMarketOptions: p.market(data),
	}
	input.TagSpecifications = p.tags(data, key, request.Template, input.InstanceMarketOptions != nil)
	input.UserData, err = userData(aws.ToString(data.UserData), request.Agent)
	if err = errors.Join(err, removable(data, inherited), place(input, data, cmp.Or(request.Zone, p.traits.Zones[0]))); err != nil {
		return nil, cloud.Errorf(provider.Invalid, "launch template %s: %w", p.spec.LaunchTemplate, err)
	}
	return input, nil
}

func (p *Provider) templateVersion(ctx context.Context) (*types.LaunchTemplateVersion, error) {
	input := &ec2.DescribeLaunchTemplateVersionsInput{Versions: []string{"$Default"}, ResolveAlias: aws.Bool(true)}
	if p.spec.LaunchTemplateVersion != nil {
		input.Versions[0] = strconv.Itoa(*p.spec.LaunchTemplateVersion)
	}
	if templateID.MatchString(p.spec.LaunchTemplate) {
		input.LaunchTemplateId = &p.spec.LaunchTemplate
	} else {
		input.LaunchTemplateName = &p.spec.LaunchTemplate
	}
	output, err := p.api.DescribeLaunchTemplateVersions(ctx, input)
	if err != nil {
		return nil, failure(err)
	}
	if len(output.LaunchTemplateVersions) == 0 || output.LaunchTemplateVersions[0].LaunchTemplateData == nil {
		return nil, cloud.Errorf(provider.NoTarget, "launch template %s has no version %s", p.spec.LaunchTemplate, input.Versions[0])
	}
	return &output.LaunchTemplateVersions[0], nil
}

// imageDevices are the AMI's volumes. Of an AMI that is not there, the launch itself complains.
func (p *Provider) imageDevices(ctx context.Context, id string) ([]types.BlockDeviceMapping, error) {
	if id == "" {
		return nil, nil
	}
	output, err := p.api.DescribeImages(ctx, &ec2.DescribeImagesInput{ImageIds: []string{id}})
	switch {
	case is(err, "InvalidAMIID.NotFound"), err == nil && len(output.Images) == 0:
		return nil, nil
	case err != nil:
		return nil, failure(err)
	}
	return output.Images[0].BlockDeviceMappings, nil
}

// removable refuses a template whose instances could not be removed whole.
func removable(data *types.ResponseLaunchTemplateData, inherited []types.BlockDeviceMapping) error {
	if aws.ToBool(data.DisableApiTermination) {
		return errors.New("it turns termination protection on, so the group could never shrink")
	}
	kept := func(deleteOnTermination *bool) bool { return deleteOnTermination != nil && !*deleteOnTermination }
	for _, device := range data.BlockDeviceMappings {
		if device.Ebs != nil && kept(device.Ebs.DeleteOnTermination) {
			return fmt.Errorf("%s has DeleteOnTermination off, so every terminated instance would leave a volume behind", aws.ToString(device.DeviceName))
		}
	}
	for _, device := range inherited {
		name := aws.ToString(device.DeviceName)
		overridden := slices.ContainsFunc(data.BlockDeviceMappings, func(own types.LaunchTemplateBlockDeviceMapping) bool {
			return aws.ToString(own.DeviceName) == name && (own.NoDevice != nil || own.Ebs != nil && own.Ebs.DeleteOnTermination != nil)
		})
		if device.Ebs != nil && kept(device.Ebs.DeleteOnTermination) && !overridden {
			return fmt.Errorf("its AMI keeps %s on termination, so every terminated instance would leave a volume behind; "+
				"add that device to the template with DeleteOnTermination on", name)
		}
	}
	for i, nic := range data.NetworkInterfaces {
		if kept(nic.DeleteOnTermination) {
			return fmt.Errorf("network interface %d has DeleteOnTermination off, so every terminated instance would leave one behind", i)
		}
	}
	return nil
}

// market asks for Spot if the group or the template does. The request is always
// one-time: a persistent one would start a new instance for each that is removed.
func (p *Provider) market(data *types.ResponseLaunchTemplateData) *types.InstanceMarketOptionsRequest {
	market := cmp.Or(data.InstanceMarketOptions, &types.LaunchTemplateInstanceMarketOptions{})
	if !p.spec.Spot && market.MarketType != types.MarketTypeSpot {
		return nil
	}
	return &types.InstanceMarketOptionsRequest{MarketType: types.MarketTypeSpot, SpotOptions: &types.SpotMarketOptions{
		SpotInstanceType:             types.SpotInstanceTypeOneTime,
		InstanceInterruptionBehavior: types.InstanceInterruptionBehaviorTerminate,
		MaxPrice:                     cmp.Or(market.SpotOptions, &types.LaunchTemplateSpotMarketOptions{}).MaxPrice,
	}}
}

// tags keeps the template's, and adds the group's and Tideline's to the instance and its volumes.
func (p *Provider) tags(data *types.ResponseLaunchTemplateData, key cloud.Key, template string, spot bool) []types.TagSpecification {
	sets := map[types.ResourceType]map[string]string{}
	for _, specification := range data.TagSpecifications {
		if spot || specification.ResourceType != types.ResourceTypeSpotInstancesRequest {
			sets[specification.ResourceType] = labelsOf(specification.Tags)
		}
	}
	for _, resource := range []types.ResourceType{types.ResourceTypeInstance, types.ResourceTypeVolume} {
		sets[resource] = key.Labels(template, map[string]string{"Name": key.Name}, sets[resource], p.spec.Tags)
	}
	// Sorted, because a repeated client token needs the same request.
	var specifications []types.TagSpecification
	for _, resource := range slices.Sorted(maps.Keys(sets)) {
		specification := types.TagSpecification{ResourceType: resource}
		for _, name := range slices.Sorted(maps.Keys(sets[resource])) {
			specification.Tags = append(specification.Tags, types.Tag{Key: &name, Value: aws.String(sets[resource][name])})
		}
		specifications = append(specifications, specification)
	}
	return specifications
}

// place puts the instance in a subnet. EC2 refuses a subnet beside network interfaces, so then it goes in each of them.
func place(input *ec2.RunInstancesInput, data *types.ResponseLaunchTemplateData, subnet string) error {
	if len(data.NetworkInterfaces) == 0 {
		input.SubnetId = &subnet
		return nil
	}
	// The SDK has the same fields under two sets of types, for reading and for writing.
	encoded, err := json.Marshal(data.NetworkInterfaces)
	if err == nil {
		err = json.Unmarshal(encoded, &input.NetworkInterfaces)
	}
	for i := range input.NetworkInterfaces {
		nic := &input.NetworkInterfaces[i]
		if nic.NetworkInterfaceId != nil || nic.PrivateIpAddress != nil || len(nic.PrivateIpAddresses)+len(nic.Ipv6Addresses) > 0 {
			return fmt.Errorf("network interface %d has a fixed id or address, which only one instance could have", i)
		}
		nic.SubnetId, nic.DeleteOnTermination = &subnet, aws.Bool(true)
	}
	return err
}

// userData is the template's merged with the agent's, in base64, or nil to leave the template's as it is.
func userData(encoded string, enrollment provider.Enrollment) (*string, error) {
	if with, err := cloud.WithAgent(enrollment); !with {
		return nil, err
	}
	own, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return nil, fmt.Errorf("its user data is not base64: %w", err)
	}
	if unpacked, gzipErr := gzip.NewReader(bytes.NewReader(own)); gzipErr == nil {
		if own, err = io.ReadAll(unpacked); err != nil {
			return nil, fmt.Errorf("unpack its user data: %w", err)
		}
	}
	merged, err := cloud.UserData(enrollment, string(own))
	if err != nil {
		return nil, err
	}
	data := []byte(merged)
	if len(data) > userDataLimit { // cloud-init unpacks it
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, err := packer.Write(data)
		if err = errors.Join(err, packer.Close()); err != nil {
			return nil, fmt.Errorf("pack the user data: %w", err)
		}
		data = packed.Bytes()
	}
	if len(data) > userDataLimit {
		return nil, fmt.Errorf("its user data and the agent's part come to %d bytes even compressed; EC2 takes %d", len(data), userDataLimit)
	}
	return aws.String(base64.StdEncoding.EncodeToString(data)), nil
}

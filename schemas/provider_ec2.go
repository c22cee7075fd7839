package schemas

import (
	"maps"
	"slices"
	"strings"
)

// EC2Provider runs instances on Amazon EC2. It signs in as the AWS CLI would on the actuator's host.
type EC2Provider struct {
	// Region holds the launch template, the subnets and the target groups.
	Region string `json:"region"`
	// LaunchTemplate is the name of a launch template, or its id (lt-...).
	LaunchTemplate string `json:"launchTemplate"`
	// LaunchTemplateVersion is the number of the version to launch. Default: the
	// template's default version at the time of each launch.
	LaunchTemplateVersion *int `json:"launchTemplateVersion,omitempty"`
	// Subnets are the group's zones, by id: usually one in each availability zone.
	Subnets []string `json:"subnets"`
	// InstanceType replaces the launch template's.
	InstanceType string `json:"instanceType,omitempty"`
	// Spot asks for Spot instances. One that is interrupted is replaced.
	Spot bool `json:"spot,omitzero"`
	// Tags are added to those of the template, on instances and their volumes.
	// Keys that begin with "tideline-" are reserved.
	Tags map[string]string `json:"tags,omitempty"`
	// TargetGroups are the ARNs of target groups, of type instance, that ready instances are registered with.
	TargetGroups []string `json:"targetGroups,omitempty"`
	// UsePublicAddress makes Tideline reach instances at their public address, not their private one.
	UsePublicAddress bool `json:"usePublicAddress,omitzero"`
}

var (
	ec2Region       = compileLazily(`^[a-z]+(-[a-z]+)+-[0-9]+$`)
	ec2Template     = compileLazily(`^[-a-zA-Z0-9()./_]{3,128}$`)
	ec2Subnet       = compileLazily(`^subnet-[0-9a-f]+$`)
	ec2InstanceType = compileLazily(`^[-a-z0-9]+\.[-a-z0-9]+$`)
	ec2TargetGroup  = compileLazily(`^arn:[-a-z]+:elasticloadbalancing:[-a-z0-9]+:[0-9]+:targetgroup/[-a-zA-Z0-9]+/[0-9a-z]+$`)
	ec2TagKey       = compileLazily(`^.{1,128}$`)
	ec2TagValue     = compileLazily(`^.{0,256}$`)
)

// Problems reports what can be seen to be wrong without asking AWS.
func (p *EC2Provider) Problems() []Problem {
	var c cloudCheck
	c.field("region", p.Region, ec2Region, "a region such as eu-west-1")
	c.field("launchTemplate", p.LaunchTemplate, ec2Template, "a launch template's name or id")
	if version := valueOr(p.LaunchTemplateVersion, 1); version < 1 {
		c.add("launchTemplateVersion", "is %d; versions count from 1", version)
	}
	c.zones("subnets", p.Subnets, ec2Subnet, "a subnet's id, such as subnet-0a1b2c3d")
	c.optional("instanceType", p.InstanceType, ec2InstanceType, "an instance type such as m7g.large")
	c.list("targetGroups", p.TargetGroups, ec2TargetGroup, "a target group's ARN")
	c.labels("tags", p.Tags, ec2TagKey, ec2TagValue, "one line, of at most 128 and 256 characters")
	for _, key := range slices.Sorted(maps.Keys(p.Tags)) {
		if strings.HasPrefix(strings.ToLower(key), "aws:") {
			c.add("tags."+key, `keys that begin with "aws:" are AWS's own`)
		}
	}
	return c.problems
}

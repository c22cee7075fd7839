package cloud

import (
	"time"

	"github.com/tideline/tideline/actuator/provider"
)

// The traits of the providers that are executables of their own are here, so
// that the control plane knows them without linking their SDKs.

// GCETraits are the traits of a group with a gce block.
func GCETraits(options provider.Options) provider.Traits {
	spec := options.Template.GCE
	return provider.Traits{
		Zones:      Zones(options, spec.Zones),
		ListingLag: 2 * time.Minute,
		Parallel:   32,
		Balancer:   spec.InstanceGroup != "",
	}
}

// EC2Traits are the traits of a group with an ec2 block.
func EC2Traits(options provider.Options) provider.Traits {
	spec := options.Template.EC2
	return provider.Traits{
		Zones: Zones(options, spec.Subnets),
		// Often enough to act on the two minutes' notice of a Spot interruption.
		ListInterval: 15 * time.Second,
		// AWS advises waiting up to five minutes for a change to show.
		ListingLag: 5 * time.Minute,
		Parallel:   32,
		Balancer:   len(spec.TargetGroups) > 0,
	}
}

// Package registry knows every provider by its kind.
package registry

import (
	"errors"
	"fmt"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/cloud"
	"github.com/tideline/tideline/actuator/provider/exec"
	"github.com/tideline/tideline/actuator/provider/hetzner"
	"github.com/tideline/tideline/actuator/provider/libvirt"
	"github.com/tideline/tideline/actuator/provider/process"
)

// Open opens the provider of the template's kind. It is a provider.Open.
func Open(options provider.Options) (provider.Provider, error) {
	switch kind := options.Template.Kind(); kind {
	case "process":
		return process.Open(options)
	case "exec":
		return exec.Open(options)
	case "libvirt":
		return libvirt.Open(options)
	case "hetzner":
		return hetzner.Open(options)
	case "gce":
		return exec.Sibling("tideline-provider-gce", options, cloud.GCETraits(options)), nil
	case "ec2":
		return exec.Sibling("tideline-provider-ec2", options, cloud.EC2Traits(options)), nil
	case "":
		return nil, errors.New("the group has no provider")
	default:
		return nil, fmt.Errorf("this build has no %s provider", kind)
	}
}

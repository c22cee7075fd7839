package gce

import (
	"context"
	"errors"
	"fmt"
	"path"

	"google.golang.org/api/compute/v1"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/cloud"
)

// template reads the instance template, and refuses one whose instances could not be removed whole or reached.
func (p *Provider) template(ctx context.Context) (*compute.InstanceTemplate, error) {
	project, region, name := p.spec.TemplatePath()
	template, err := call(ctx, p, "get instance template "+name, func(ctx context.Context, api *compute.Service) (*compute.InstanceTemplate, error) {
		if region != "" {
			return api.RegionInstanceTemplates.Get(project, region, name).Context(ctx).Do()
		}
		return api.InstanceTemplates.Get(project, name).Context(ctx).Do()
	})
	if err != nil {
		return nil, err
	}
	if template.Properties == nil {
		return nil, fmt.Errorf("get instance template %s: the reply has no properties", name)
	}
	for i, disk := range template.Properties.Disks {
		if disk.Source == "" && disk.Type != "SCRATCH" && !disk.AutoDelete {
			return nil, cloud.Errorf(provider.Invalid, "instance template %s: disks[%d] has autoDelete off, so every deleted instance would leave a disk behind", name, i)
		}
	}
	if nics := template.Properties.NetworkInterfaces; p.spec.UsePublicAddress && (len(nics) == 0 || len(nics[0].AccessConfigs) == 0) {
		return nil, cloud.Errorf(provider.Invalid, "usePublicAddress is set, but instance template %s gives no external address", name)
	}
	return template, nil
}

// Check reads all that a create would use. Compute Engine has no dry run, so it cannot prove the right to create.
func (p *Provider) Check(ctx context.Context) error {
	template, err := p.template(ctx)
	if err != nil {
		return err
	}
	if _, err := p.metadata(ctx, template, cloud.Key{}, cloud.SampleEnrollment()); err != nil {
		return err
	}
	// An outage says nothing against the access or the template.
	if _, err := p.List(ctx); err != nil && !errors.As(err, new(*provider.Unseen)) {
		return err
	}
	machineType := path.Base(template.Properties.MachineType)
	for _, zone := range p.traits.Zones {
		_, err := call(ctx, p, "get machine type "+machineType+" in "+zone, func(ctx context.Context, api *compute.Service) (*compute.MachineType, error) {
			return api.MachineTypes.Get(p.spec.Project, zone, machineType).Context(ctx).Do()
		})
		if err == nil && p.spec.InstanceGroup != "" {
			_, err = call(ctx, p, "get instance group in "+zone, func(ctx context.Context, api *compute.Service) (*compute.InstanceGroup, error) {
				return api.InstanceGroups.Get(p.spec.Project, zone, p.spec.InstanceGroup).Context(ctx).Do()
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

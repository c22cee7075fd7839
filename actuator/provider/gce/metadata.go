package gce

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/cloud"
	"github.com/tideline/tideline/actuator/provider/cloudinit"
)

const (
	startupKey    = "startup-script"
	startupURLKey = "startup-script-url"
	// valueLimit is the most bytes in one metadata value.
	valueLimit = 256 << 10
)

// metadata is the template's with the agent added, or nil to leave it as it is.
// Metadata in an insert replaces all of the template's.
//
// The agent comes by startup script and not by user-data, because every Linux
// image of Google's runs the one, and only some have cloud-init for the other.
func (p *Provider) metadata(ctx context.Context, template *compute.InstanceTemplate, key cloud.Key, enrollment provider.Enrollment) (*compute.Metadata, error) {
	if with, err := cloud.WithAgent(enrollment); !with {
		return nil, err
	}
	items := slices.Clone(itemsOf(template.Properties.Metadata))
	if !slices.ContainsFunc(items, isStartup) {
		// The guest runs the project's startup scripts only if the instance has none, and now it will have one.
		project, err := call(ctx, p, "get the project's metadata", func(ctx context.Context, api *compute.Service) (*compute.Project, error) {
			return api.Projects.Get(p.spec.Project).Fields("commonInstanceMetadata").Context(ctx).Do()
		})
		if err != nil {
			return nil, err
		}
		for _, item := range itemsOf(project.CommonInstanceMetadata) {
			if isStartup(item) {
				items = append(items, item)
			}
		}
	}
	var own string
	if i := slices.IndexFunc(items, func(item *compute.MetadataItems) bool { return item.Key == startupKey }); i >= 0 {
		if items[i].Value != nil {
			own = *items[i].Value
		}
		items = slices.Delete(items, i, i+1)
	}
	install, err := cloudinit.BootScript(enrollment)
	if err != nil {
		return nil, cloud.Errorf(provider.Invalid, "%w", err)
	}
	script := startupScript(install, "/etc/tideline/installed-"+key.Digest()[:16], own)
	if len(script) > valueLimit {
		return nil, cloud.Errorf(provider.Invalid, "%s and the agent's part come to %d bytes, and Compute Engine takes %d: use %s", startupKey, len(script), valueLimit, startupURLKey)
	}
	return &compute.Metadata{Items: append(items, &compute.MetadataItems{Key: startupKey, Value: &script})}, nil
}

func itemsOf(metadata *compute.Metadata) []*compute.MetadataItems {
	if metadata == nil {
		return nil
	}
	return metadata.Items
}

func isStartup(item *compute.MetadataItems) bool {
	return item.Key == startupKey || item.Key == startupURLKey
}

// startupScript runs install until it has once succeeded, and then, at every
// boot and whatever became of install, the user's own. That is run as the guest
// agent would have: from a file in its folder, by bash unless it begins with #!.
func startupScript(install, marker, own string) string {
	script := fmt.Sprintf("#!/bin/bash\nif [ ! -e %[1]s ]; then\n/bin/sh <<'TIDELINE_INSTALL' && touch %[1]s\n%[2]s\nTIDELINE_INSTALL\nfi\n", marker, install)
	if own = strings.TrimLeft(own, " \n\v\f\t\r"); own != "" {
		script += "base64 -d >\"$0.own\" <<'END'\n" + base64.StdEncoding.EncodeToString([]byte(own)) + "\nEND\n" +
			"chmod 700 \"$0.own\"\n\"$0.own\"\n"
	}
	return script
}

// Package libvirt runs instances as QEMU guests of one or more libvirt
// hypervisors. A guest is a domain and two volumes: a copy-on-write disk and a
// cloud-init seed. Each carries all of the instance's labels, so whatever a
// crash leaves behind is listed, and can be finished or deleted.
package libvirt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/cloud"
	"github.com/tideline/tideline/actuator/provider/cloudinit"
	"github.com/tideline/tideline/schemas"
)

// poll is the pause between looks at a guest that is starting or stopping.
const poll = 500 * time.Millisecond

type hypervisors struct {
	options provider.Options
	block   *schemas.LibvirtProvider
	zones   []string
	dial    dialFunc
}

// Open returns the provider for a libvirt block.
func Open(options provider.Options) (provider.Provider, error) {
	if options.Template.Kind() != "libvirt" {
		return nil, errors.New("the template has no libvirt block")
	}
	h := &hypervisors{options: options, block: options.Template.Libvirt, dial: dialURI}
	// Checked again here because the host's safety rests on it.
	if problems := h.block.Problems(); len(problems) > 0 {
		return nil, fmt.Errorf("provider.libvirt.%s: %s", problems[0].Path, problems[0].Message)
	}
	for _, host := range h.block.Hypervisors() {
		h.zones = append(h.zones, host.Name)
	}
	for _, zone := range options.Zones {
		if !slices.Contains(h.zones, zone) {
			return nil, fmt.Errorf("zones: %q is not one of the libvirt hosts %q", zone, h.zones)
		}
	}
	if len(options.Zones) > 0 {
		h.zones = options.Zones
	}
	return h, nil
}

// Traits keep the connections being opened below the 10 at which sshd starts to drop them.
func (h *hypervisors) Traits() provider.Traits {
	return provider.Traits{Zones: h.zones, ListInterval: 10 * time.Second, CreateTimeout: 5 * time.Minute, Parallel: 8}
}

func (h *hypervisors) List(ctx context.Context) ([]provider.Instance, error) {
	hosts := h.block.Hypervisors()
	found, failures := make([][]provider.Instance, len(hosts)), make([]error, len(hosts))
	var listings sync.WaitGroup
	for i, host := range hosts {
		listings.Go(func() {
			found[i], failures[i] = visit(ctx, h, host, (*session).list)
			failures[i] = h.excuse(ctx, host, failures[i])
		})
	}
	listings.Wait()
	var unseen []string
	for i, host := range hosts {
		if failures[i] != nil {
			unseen = append(unseen, host.Name)
		}
	}
	instances, err := merge(slices.Concat(found...)), errors.Join(failures...)
	switch len(unseen) {
	case 0:
		return instances, nil
	case len(hosts):
		return nil, err
	}
	// On a shared pool, volumes without a domain may be those of a guest that runs on an unseen host.
	instances = slices.DeleteFunc(instances, func(i provider.Instance) bool { return i.ID == "" })
	return instances, &provider.Unseen{Zones: unseen, Why: err.Error()}
}

// merge keeps one entry for each instance. Hosts that share a pool each see
// the volumes of the others' guests, which must not read as remains.
func merge(entries []provider.Instance) (instances []provider.Instance) {
	index := map[provider.Identity]int{}
	for _, entry := range entries {
		if i, seen := index[entry.Identity]; !seen {
			index[entry.Identity] = len(instances)
			instances = append(instances, entry)
		} else if instances[i].ID == "" || (instances[i].Stopped && !entry.Stopped) {
			instances[i] = entry
		}
	}
	return instances
}

func (h *hypervisors) Create(ctx context.Context, request provider.CreateRequest) (provider.Instance, error) {
	if request.Zone == "" {
		request.Zone = h.zones[0]
	}
	hosts, guest := h.inZone(request.Zone), labels{h.options.Group, request.Identity}
	if len(hosts) == 0 {
		return provider.Instance{}, invalid("%q is not one of the template's hosts", request.Zone)
	}
	if !guest.valid() {
		return provider.Instance{}, invalid("%+v are not an instance's labels", guest)
	}
	seed, err := makeSeed(request, h.block.UserData)
	if err != nil {
		return provider.Instance{}, err
	}
	made, err := visit(ctx, h, hosts[0], func(s *session, ctx context.Context) (provider.Instance, error) {
		return s.create(ctx, guest, request.Template, seed)
	})
	if errors.Is(err, errUnreachable) && len(h.zones) > 1 && ctx.Err() == nil {
		// If an earlier attempt did leave a guest there, it is listed and removed once the host is back.
		err = &provider.Error{Kind: provider.SoldOut, Err: err}
	}
	return made, err
}

func (h *hypervisors) Delete(ctx context.Context, request provider.DeleteRequest) error {
	guest := labels{h.options.Group, request.Identity}
	if !guest.valid() {
		return nil // nothing can have been made with them
	}
	hosts := h.inZone(request.Zone)
	if len(hosts) == 0 {
		hosts = h.block.Hypervisors()
	}
	var failures []error
	for _, host := range hosts {
		_, err := visit(ctx, h, host, func(s *session, ctx context.Context) (struct{}, error) {
			return struct{}{}, s.delete(ctx, guest, request.Grace)
		})
		failures = append(failures, h.excuse(ctx, host, err))
	}
	return errors.Join(failures...)
}

func (h *hypervisors) Check(ctx context.Context) error {
	_, err := cloudinit.UserData(provider.Enrollment{}, h.block.UserData)
	failures := []error{err}
	for _, host := range h.block.Hypervisors() {
		_, err := visit(ctx, h, host, func(s *session, _ context.Context) (site, error) { return s.survey() })
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func (h *hypervisors) inZone(zone string) []schemas.LibvirtHost {
	return slices.DeleteFunc(slices.Clone(h.block.Hypervisors()), func(host schemas.LibvirtHost) bool { return host.Name != zone })
}

func invalid(format string, args ...any) error {
	return cloud.Errorf(provider.Invalid, format, args...)
}

package libvirt

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/cloud"
)

// noRoom matches a host that is out of memory or disk, for which libvirt has no error code.
var noRoom = regexp.MustCompile(`(?i)cannot allocate memory|no space left|not enough (free )?space|quota exceeded`)

func (s *session) create(ctx context.Context, guest labels, template string, seed []byte) (provider.Instance, error) {
	domain, err := s.ensureRunning(ctx, guest, template, seed)
	if err != nil {
		return provider.Instance{}, err
	}
	for {
		instance, err := s.describe(domain, guest, template)
		switch {
		case err != nil || instance.Address != "":
			return instance, err
		case instance.Stopped:
			return instance, fmt.Errorf("%s before it had an address", instance.Detail)
		}
		if err := cloud.Sleep(ctx, poll); err != nil {
			return instance, fmt.Errorf("%s runs, and no DHCP lease, QEMU guest agent or ARP entry gives its address: %w", guest.Name, err)
		}
	}
}

func (s *session) ensureRunning(ctx context.Context, guest labels, template string, seed []byte) (virt.Domain, error) {
	unlock, err := lock(ctx, guest)
	if err != nil {
		return virt.Domain{}, err
	}
	defer unlock()
	domain, running, err := s.find(guest)
	if err != nil {
		return domain, err
	}
	if !running {
		if domain, err = s.build(ctx, guest, template, seed); err != nil {
			return domain, s.giveUp(ctx, guest, err)
		}
	}
	// The guest comes back with its host, even if the control plane does not.
	return domain, s.DomainSetAutostart(domain, 1)
}

// find returns the guest's domain, which has no name if there is none.
func (s *session) find(guest labels) (domain virt.Domain, running bool, err error) {
	domain, err = s.DomainLookupByUUID(virt.UUID(guest.uuid()))
	if err != nil {
		return virt.Domain{}, false, unless(err, virt.ErrNoDomain)
	}
	return domain, domain.ID >= 0, nil
}

// build makes every part afresh, since one that an earlier attempt left may be half written.
func (s *session) build(ctx context.Context, guest labels, template string, seed []byte) (domain virt.Domain, err error) {
	at, err := s.survey()
	if err != nil {
		return domain, err
	}
	parts, err := makePlan(s.block, at, guest, template, len(seed))
	if err != nil {
		return domain, err
	}
	release, err := s.reserveMemory(ctx, guest)
	if err != nil {
		return domain, err
	}
	defer release()
	var seedVolume virt.StorageVol
	for _, step := range []struct {
		what string
		do   func() error
	}{
		{"define the domain", func() (err error) { domain, err = s.DomainDefineXML(parts.domain); return err }},
		{"remove an earlier attempt's volumes", func() error { return s.deleteVolumes(guest) }},
		{"create the disk", func() error { _, err := s.StorageVolCreateXML(at.pool, parts.disk, 0); return err }},
		{"create the seed", func() (err error) { seedVolume, err = s.StorageVolCreateXML(at.pool, parts.seed, 0); return err }},
		{"upload the seed", func() error { return s.StorageVolUpload(seedVolume, bytes.NewReader(seed), 0, uint64(len(seed)), 0) }},
		{"start the guest", func() error { return s.DomainCreate(domain) }},
	} {
		if err = context.Cause(ctx); err == nil {
			err = step.do()
		}
		if err != nil {
			return domain, fmt.Errorf("%s: %w", step.what, err)
		}
	}
	return domain, nil
}

// giveUp removes the parts of a guest that the host refused, so that the error
// may have a kind. After any other failure they stay, for the retry or the delete.
func (s *session) giveUp(ctx context.Context, guest labels, cause error) error {
	kind, _ := provider.Classify(cause)
	if _, refused := errors.AsType[virt.Error](cause); refused && kind == "" {
		switch {
		case noRoom.MatchString(cause.Error()):
			kind = provider.SoldOut
		case is(cause, virt.ErrOperationInvalid, virt.ErrStorageVolExist, virt.ErrNoStorageVol, virt.ErrOperationTimeout):
			// Another process is at work on this guest, or the host is busy.
		case len(s.zones) > 1:
			kind = provider.SoldOut // this host will not run it, and another may
		default:
			kind = provider.Invalid
		}
	}
	if kind == "" {
		return cause
	}
	if err := s.remove(ctx, guest, 0); err != nil {
		return fmt.Errorf("%s, and then its clean-up failed: %w", cause.Error(), err)
	}
	return &provider.Error{Kind: kind, Err: cause}
}

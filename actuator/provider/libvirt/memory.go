package libvirt

import (
	"context"
	"fmt"
	"sync"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/tideline/tideline/actuator/provider"
)

// reservations has the memory, in MiB, of each guest that this process is about to start.
var reservations sync.Map

type reservation struct {
	uri   string
	guest virt.UUID
}

// reserveMemory refuses a guest that the host has no memory for. libvirt would
// start it, and the kernel would later kill some guest, perhaps not one of ours.
func (s *session) reserveMemory(ctx context.Context, guest labels) (release func(), err error) {
	unlock, err := lock(ctx, s.host.URI)
	if err != nil {
		return nil, err
	}
	defer unlock()
	limit, err := s.memoryLimit()
	if err != nil {
		return nil, err
	}
	// Reservations first: one is released only once its guest runs, so none is missed.
	sizes := map[virt.UUID]int{}
	for key, size := range reservations.Range {
		if held := key.(reservation); held.uri == s.host.URI {
			sizes[held.guest] = size.(int)
		}
	}
	domains, _, err := s.ConnectListAllDomains(1, virt.ConnectListDomainsActive)
	if err != nil {
		return nil, fmt.Errorf("list domains: %w", err)
	}
	for _, domain := range domains {
		if _, reserved := sizes[domain.UUID]; reserved {
			continue
		}
		_, maxKiB, _, _, _, err := s.DomainGetInfo(domain)
		if unless(err, virt.ErrNoDomain) != nil {
			return nil, fmt.Errorf("read the memory of %s: %w", domain.Name, err)
		}
		sizes[domain.UUID] = int(maxKiB >> 10)
	}
	used := 0
	for _, size := range sizes {
		used += size
	}
	if used+s.block.Memory() > limit {
		return nil, &provider.Error{Kind: provider.SoldOut, Err: fmt.Errorf("its guests have %d of the %d MiB allowed, and another needs %d", used, limit, s.block.Memory())}
	}
	key := reservation{s.host.URI, virt.UUID(guest.uuid())}
	reservations.Store(key, s.block.Memory())
	return func() { reservations.Delete(key) }, nil
}

func (s *session) memoryLimit() (int, error) {
	if s.host.MemoryMiB != nil {
		return *s.host.MemoryMiB, nil
	}
	_, totalKiB, _, _, _, _, _, _, err := s.NodeGetInfo()
	return int(totalKiB>>10) * 9 / 10, err
}

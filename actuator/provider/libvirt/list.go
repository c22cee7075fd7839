package libvirt

import (
	"context"
	"encoding/xml"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/schemas"
)

// userNetworkAddress is what QEMU's user-mode network gives every guest.
const userNetworkAddress = "10.0.2.15"

var stopReasons = map[virt.DomainShutoffReason]string{
	virt.DomainShutoffShutdown:  "the guest shut down",
	virt.DomainShutoffDestroyed: "the guest was forced off",
	virt.DomainShutoffCrashed:   "the guest or its QEMU process crashed",
	virt.DomainShutoffFailed:    "the guest failed to start",
}

func (s *session) list(ctx context.Context) ([]provider.Instance, error) {
	// Volumes first: they are made after their domain and deleted before it, so a guest being made never reads as remains.
	volumes, err := s.groupVolumes()
	if err != nil {
		return nil, err
	}
	domains, _, err := s.ConnectListAllDomains(1, 0)
	if err != nil {
		return nil, fmt.Errorf("list domains: %w", err)
	}
	var instances []provider.Instance
	for _, domain := range domains {
		if err := context.Cause(ctx); err != nil {
			return nil, err
		}
		guest, template, ok, err := s.domainLabels(domain)
		if err != nil {
			return nil, err
		}
		if !ok || guest.Group != s.options.Group {
			continue
		}
		delete(volumes, guest)
		instance, err := s.describe(domain, guest, template)
		if is(err, virt.ErrNoDomain) {
			continue
		} else if err != nil {
			return nil, err
		}
		instances = append(instances, instance)
	}
	for guest := range volumes {
		instances = append(instances, provider.Instance{Identity: guest.Identity, Zone: s.host.Name, Stopped: true, Detail: "only its volumes remain"})
	}
	return instances, nil
}

// pools are all that Tideline may use, since an earlier template may have named another.
func (s *session) pools() ([]virt.StoragePool, error) {
	all, _, err := s.ConnectListAllStoragePools(1, virt.ConnectListStoragePoolsActive)
	if err != nil {
		return nil, fmt.Errorf("list pools: %w", err)
	}
	var pools []virt.StoragePool
	for _, pool := range all {
		if schemas.IsLibvirtPool(pool.Name) {
			pools = append(pools, pool)
		}
	}
	return pools, nil
}

// groupVolumes says which of the group's guests have volumes.
func (s *session) groupVolumes() (map[labels]bool, error) {
	pools, err := s.pools()
	if err != nil {
		return nil, err
	}
	owners := map[labels]bool{}
	for _, pool := range pools {
		volumes, _, err := s.StoragePoolListAllVolumes(pool, 1, 0)
		if err != nil {
			return nil, fmt.Errorf("list the pool %s: %w", pool.Name, err)
		}
		for _, volume := range volumes {
			if guest, ok := volumeLabels(volume.Name); ok && guest.Group == s.options.Group {
				owners[guest] = true
			}
		}
	}
	return owners, nil
}

func (s *session) describe(domain virt.Domain, guest labels, template string) (provider.Instance, error) {
	instance := provider.Instance{Identity: guest.Identity, Template: template, ID: guest.uuid().String(), Zone: s.host.Name}
	state, reason, err := s.DomainGetState(domain, 0)
	if err != nil {
		return instance, fmt.Errorf("read the state of %s: %w", domain.Name, err)
	}
	if state := virt.DomainState(state); state == virt.DomainShutoff || state == virt.DomainCrashed {
		instance.Stopped, instance.Detail = true, "the guest is off"
		if detail, ok := stopReasons[virt.DomainShutoffReason(reason)]; ok && state == virt.DomainShutoff {
			instance.Detail = detail
		}
		return instance, nil
	}
	instance.Address = s.address(domain, guest)
	return instance, nil
}

// address asks libvirt's DHCP server, the guest's QEMU agent and the host's ARP
// table in turn. Each fails where it does not apply. IPv4 is preferred.
func (s *session) address(domain virt.Domain, guest labels) string {
	if s.block.UserNetwork {
		return userNetworkAddress
	}
	var v6 string
	for _, source := range []virt.DomainInterfaceAddressesSource{virt.DomainInterfaceAddressesSrcLease, virt.DomainInterfaceAddressesSrcAgent, virt.DomainInterfaceAddressesSrcArp} {
		if source == virt.DomainInterfaceAddressesSrcAgent && !s.hasGuestAgent(domain) {
			continue
		}
		interfaces, _ := s.DomainInterfaceAddresses(domain, uint32(source), 0)
		for _, ip := range usableAddresses(interfaces, guest.mac()) {
			if ip.Is4() {
				return ip.String()
			} else if v6 == "" {
				v6 = ip.String()
			}
		}
	}
	return v6
}

// hasGuestAgent is asked first because the daemon logs an error for each call to an agent that is not there.
func (s *session) hasGuestAgent(domain virt.Domain) bool {
	text, err := s.DomainGetXMLDesc(domain, 0)
	var live struct {
		Channels []channel `xml:"devices>channel>target"`
	}
	return err == nil && xml.Unmarshal([]byte(text), &live) == nil && slices.Contains(live.Channels, channel{"org.qemu.guest_agent.0", "connected"})
}

type channel struct {
	Name  string `xml:"name,attr"`
	State string `xml:"state,attr"`
}

// usableAddresses leaves out loopback and link-local addresses, and those of a guest's own bridges.
func usableAddresses(interfaces []virt.DomainInterface, mac string) (usable []netip.Addr) {
	for _, nic := range interfaces {
		if len(nic.Hwaddr) == 0 || !strings.EqualFold(nic.Hwaddr[0], mac) {
			continue
		}
		for _, entry := range nic.Addrs {
			if ip, err := netip.ParseAddr(entry.Addr); err == nil && ip.IsGlobalUnicast() && ip.Zone() == "" {
				usable = append(usable, ip)
			}
		}
	}
	return usable
}

package libvirt

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"slices"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/schemas"
)

// site is what the template's names stand for on one host.
type site struct {
	pool virt.StoragePool
	// Folder is where the pool keeps its volumes.
	Folder                string
	Image, Kernel, Initrd volume
	// Type is kvm or qemu.
	Type, Arch string
}

type volume struct {
	Capacity uint64 `xml:"capacity"`
	Path     string `xml:"target>path"`
	Format   struct {
		Type string `xml:"type,attr"`
	} `xml:"target>format"`
}

// survey checks that the host has everything that the template names.
func (s *session) survey() (at site, err error) {
	if err := s.findPool(&at); err != nil {
		return at, err
	}
	kernel := cmp.Or(s.block.Kernel, &schemas.LibvirtKernel{})
	for _, wanted := range []struct {
		name string
		into *volume
	}{{s.block.Image, &at.Image}, {kernel.Image, &at.Kernel}, {kernel.Initrd, &at.Initrd}} {
		if wanted.name == "" {
			continue
		}
		if err := s.findVolume(at.pool, wanted.name, wanted.into); err != nil {
			return at, err
		}
	}
	if format := at.Image.Format.Type; format != "qcow2" && format != "raw" {
		return at, invalid("the image %s is of the format %q, and must be qcow2 or raw", s.block.Image, format)
	}
	if err := s.checkNetwork(); err != nil {
		return at, err
	}
	return at, s.findEmulator(&at)
}

func (s *session) findPool(at *site) (err error) {
	name := s.block.PoolName()
	if at.pool, err = s.StoragePoolLookupByName(name); is(err, virt.ErrNoStoragePool) {
		return &provider.Error{Kind: provider.NoTarget, Err: fmt.Errorf("there is no storage pool %s; make one with virsh pool-define-as", name)}
	} else if err != nil {
		return err
	}
	if active, err := s.StoragePoolIsActive(at.pool); err != nil {
		return err
	} else if active == 0 {
		return invalid("the storage pool %s is not active; run virsh pool-start %[1]s", name)
	}
	var pool struct {
		Type string `xml:"type,attr"`
		Path string `xml:"target>path"`
	}
	text, err := s.StoragePoolGetXMLDesc(at.pool, 0)
	if err == nil {
		err = xml.Unmarshal([]byte(text), &pool)
	}
	if err != nil {
		return fmt.Errorf("read the pool %s: %w", name, err)
	}
	if !slices.Contains([]string{"dir", "fs", "netfs"}, pool.Type) {
		return invalid("the storage pool %s is of the type %s, and must be dir, fs or netfs", name, pool.Type)
	}
	at.Folder = pool.Path
	return nil
}

func (s *session) findVolume(pool virt.StoragePool, name string, into *volume) error {
	found, err := s.StorageVolLookupByName(pool, name)
	if is(err, virt.ErrNoStorageVol) {
		// libvirt does not notice a file that was copied into the pool's folder.
		if err := s.StoragePoolRefresh(pool, 0); err != nil {
			return fmt.Errorf("refresh the pool %s to find %s: %w", pool.Name, name, err)
		}
		found, err = s.StorageVolLookupByName(pool, name)
	}
	if is(err, virt.ErrNoStorageVol) {
		return invalid("the storage pool %s has no volume %s", pool.Name, name)
	}
	var text string
	if err == nil {
		text, err = s.StorageVolGetXMLDesc(found, 0)
	}
	if err == nil {
		err = xml.Unmarshal([]byte(text), into)
	}
	if err != nil {
		return fmt.Errorf("read the volume %s: %w", name, err)
	}
	return nil
}

func (s *session) checkNetwork() error {
	name := s.block.NetworkName()
	if name == "" {
		return nil
	}
	network, err := s.NetworkLookupByName(name)
	if is(err, virt.ErrNoNetwork) {
		return invalid("there is no network %s; virsh net-list --all shows those there are", name)
	} else if err != nil {
		return err
	}
	active, err := s.NetworkIsActive(network)
	if err == nil && active == 0 {
		return invalid("the network %s is not active; run virsh net-start %[1]s", name)
	}
	return err
}

func (s *session) findEmulator(at *site) error {
	hint := "; without KVM, set emulate: true"
	if at.Type = "kvm"; s.block.Emulate {
		at.Type, hint = "qemu", ""
	}
	text, err := s.ConnectGetDomainCapabilities(nil, nil, nil, virt.OptString{at.Type}, 0)
	if is(err, virt.ErrInvalidArg, virt.ErrConfigUnsupported) {
		return invalid("%w%s", err, hint)
	}
	var capabilities struct {
		Arch string `xml:"arch"`
	}
	if err == nil {
		err = xml.Unmarshal([]byte(text), &capabilities)
	}
	at.Arch = capabilities.Arch
	return err
}

package schemas

import (
	"cmp"
	"fmt"
	"strings"
)

// LibvirtPool is the default storage pool, and how the name of any other must
// start. The hypervisor's owner consents to Tideline's use of a pool by naming
// it so, which keeps a group file from booting a copy of some other guest's disk.
const LibvirtPool = "tideline"

// LibvirtVolumePrefix starts the name of every volume that belongs to an instance.
const LibvirtVolumePrefix = "tideline."

// LibvirtProvider runs instances as libvirt guests. It holds no path, raw XML or
// connection option, since the hypervisor may be the control plane's own host.
type LibvirtProvider struct {
	// Image is the volume in the pool that each guest's disk is a copy-on-write layer over.
	Image string `json:"image"`
	// Pool is a directory or file system pool whose name starts with "tideline". Default tideline.
	Pool string `json:"pool,omitempty"`
	// VCPUs defaults to 1.
	VCPUs *int `json:"vcpus,omitempty"`
	// MemoryMiB defaults to 1024.
	MemoryMiB *int `json:"memoryMiB,omitempty"`
	// DiskGiB is the size of a guest's disk. Default, and at least: the image's.
	DiskGiB *int `json:"diskGiB,omitempty"`
	// Network is a libvirt network. Default: default, without Bridge or UserNetwork.
	Network string `json:"network,omitempty"`
	// Bridge is a bridge of the host.
	Bridge string `json:"bridge,omitempty"`
	// UserNetwork gives QEMU's user-mode network, where a guest can dial out and nothing can dial in.
	UserNetwork bool `json:"userNetwork,omitzero"`
	// UEFI boots with UEFI firmware. It is always so on arm64.
	UEFI bool `json:"uefi,omitzero"`
	// Emulate runs guests without KVM, slowly.
	Emulate bool `json:"emulate,omitzero"`
	// Kernel boots a kernel directly, for an image without a boot loader.
	Kernel *LibvirtKernel `json:"kernel,omitempty"`
	// UserData is cloud-init user data, which is merged with the agent's.
	UserData string `json:"userData,omitempty"`
	// Hosts are the hypervisors, each a zone. Default: qemu:///system, named local.
	Hosts []LibvirtHost `json:"hosts,omitempty"`
}

// LibvirtKernel names volumes in the pool.
type LibvirtKernel struct {
	Image  string `json:"image"`
	Initrd string `json:"initrd,omitempty"`
	// Args is the kernel's command line.
	Args string `json:"args,omitempty"`
}

// LibvirtHost is one hypervisor.
type LibvirtHost struct {
	// Name is its name as a zone.
	Name string `json:"name"`
	// URI is qemu:///system, qemu:///session, qemu+ssh://[USER@]HOST[:PORT]/system or qemu+tls://HOST[:PORT]/system.
	URI string `json:"uri"`
	// MemoryMiB is the most that all its running guests together may have. Default: 90% of its memory.
	MemoryMiB *int `json:"memoryMiB,omitempty"`
}

// PoolName is the pool in force.
func (l *LibvirtProvider) PoolName() string { return cmp.Or(l.Pool, LibvirtPool) }

// NetworkName is the libvirt network in force, or "" if guests use another kind.
func (l *LibvirtProvider) NetworkName() string {
	if l.Bridge != "" || l.UserNetwork {
		return ""
	}
	return cmp.Or(l.Network, "default")
}

// CPUs is the number of virtual CPUs in force.
func (l *LibvirtProvider) CPUs() int { return valueOr(l.VCPUs, 1) }

// Memory is a guest's memory in MiB.
func (l *LibvirtProvider) Memory() int { return valueOr(l.MemoryMiB, 1024) }

// DiskBytes is the least size of a guest's disk.
func (l *LibvirtProvider) DiskBytes() uint64 { return uint64(valueOr(l.DiskGiB, 0)) << 30 }

// Hypervisors are the hosts in force.
func (l *LibvirtProvider) Hypervisors() []LibvirtHost {
	if len(l.Hosts) == 0 {
		return []LibvirtHost{{Name: "local", URI: "qemu:///system"}}
	}
	return l.Hosts
}

// IsLibvirtPool says whether Tideline may use a pool of that name.
func IsLibvirtPool(name string) bool {
	return strings.HasPrefix(name, LibvirtPool) && libvirtName.MatchString(name)
}

const libvirtAddress = `([A-Za-z0-9][-A-Za-z0-9.]*|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?`

var (
	libvirtName = compileLazily(`^[A-Za-z0-9_][-A-Za-z0-9_.+~]{0,254}$`)
	// libvirtURI admits no query, where libvirt takes commands, sockets and key
	// files, and no plain TCP, which would carry agents' credentials in the clear.
	libvirtURI = compileLazily(`^(qemu://|qemu\+ssh://([A-Za-z0-9_][-A-Za-z0-9_.]*@)?` + libvirtAddress + `|qemu\+tls://` + libvirtAddress + `)/(system|session)$`)
)

// Problems reports what is wrong with the block.
func (l *LibvirtProvider) Problems() []Problem {
	problems := append(UserDataProblems("userData", l.UserData), outOfBounds(
		bounded{"vcpus", l.VCPUs, 1, 255},
		bounded{"memoryMiB", l.MemoryMiB, 64, 16 << 20},
		bounded{"diskGiB", l.DiskGiB, 1, 64 << 10},
	)...)
	fail := func(path, format string, args ...any) {
		problems = append(problems, Problem{Path: path, Message: fmt.Sprintf(format, args...)})
	}
	kernel := cmp.Or(l.Kernel, &LibvirtKernel{})
	for _, volume := range [][2]string{{"image", l.Image}, {"kernel.image", kernel.Image}, {"kernel.initrd", kernel.Initrd}} {
		if name := volume[1]; name != "" && (!libvirtName.MatchString(name) || strings.HasPrefix(name, LibvirtVolumePrefix)) {
			fail(volume[0], "is %.80q; it must be the name of a volume in the pool, such as debian-12.qcow2: no path, and not starting with %q", name, LibvirtVolumePrefix)
		}
	}
	if !IsLibvirtPool(l.PoolName()) {
		fail("pool", "is %.80q; it must be a pool made for Tideline, whose name starts with %q", l.Pool, LibvirtPool)
	}
	for _, network := range [][2]string{{"network", l.Network}, {"bridge", l.Bridge}} {
		if name := network[1]; name != "" && !libvirtName.MatchString(name) {
			fail(network[0], "is %.80q; it must be a name of letters, digits, dots, hyphens and underscores", name)
		}
	}
	if l.Network != "" && l.NetworkName() == "" {
		fail("network", "cannot be given with bridge or userNetwork")
	} else if l.Bridge != "" && l.UserNetwork {
		fail("bridge", "cannot be given with userNetwork")
	}
	seen := map[string]bool{}
	for i, host := range l.Hosts {
		at := fmt.Sprintf("hosts[%d].", i)
		if host.Name != "" && (!ValidName(host.Name) || seen[host.Name]) {
			fail(at+"name", "is %.80q; it must be unique, and %s", host.Name, NameRule)
		}
		// A refused URI is not quoted, since it may hold a password.
		if host.URI != "" && !libvirtURI.MatchString(host.URI) {
			fail(at+"uri", "must be qemu:///system, qemu:///session, qemu+ssh://[USER@]HOST[:PORT]/system or qemu+tls://HOST[:PORT]/system, with no password or options; keys belong in the server's ~/.ssh/config")
		} else if host.URI != "" && seen[host.URI] {
			fail(at+"uri", "is %q, as that of an earlier host is", host.URI)
		}
		seen[host.Name], seen[host.URI] = true, true
		problems = append(problems, outOfBounds(bounded{at + "memoryMiB", host.MemoryMiB, 0, 1 << 30})...)
	}
	return problems
}

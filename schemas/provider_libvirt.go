package schemas

// LibvirtProvider runs instances as libvirt guests.
type LibvirtProvider struct{}

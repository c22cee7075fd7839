package schemas

// HetznerProvider runs instances as Hetzner Cloud servers.
type HetznerProvider struct{}

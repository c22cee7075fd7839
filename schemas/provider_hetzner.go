package schemas

// HetznerProvider runs instances as Hetzner Cloud servers. The API token, which
// also selects the project, comes from the actuator's environment.
type HetznerProvider struct {
	// ServerType is the name of a server type, such as cx23.
	ServerType string `json:"serverType"`
	// Image is the name of a system image, such as debian-13, or the id of a snapshot. It must run cloud-init.
	Image string `json:"image"`
	// Locations are the group's zones, such as fsn1 and nbg1.
	Locations []string `json:"locations"`
	// Networks are private networks to join, by name or id. The one with the lowest id gives an instance's address.
	Networks []string `json:"networks,omitempty"`
	// Firewalls are applied to each server, by name or id.
	Firewalls []string `json:"firewalls,omitempty"`
	// SSHKeys are put on each server, by name or id. Without one, Hetzner mails a root password for every server.
	SSHKeys []string `json:"sshKeys,omitempty"`
	// Labels are added to each server. Keys that begin with "tideline-" are reserved.
	Labels map[string]string `json:"labels,omitempty"`
	// UserData is cloud-init user data, which is merged with what installs the agent.
	UserData string `json:"userData,omitempty"`
	// PublicIPv4 gives each server a public IPv4 address. Default true.
	PublicIPv4 *bool `json:"publicIPv4,omitempty"`
	// PublicIPv6 gives each server a public IPv6 network. Default true.
	PublicIPv6 *bool `json:"publicIPv6,omitempty"`
	// UsePublicAddress makes Tideline reach servers at their public IPv4 address even if they join a network.
	UsePublicAddress bool `json:"usePublicAddress,omitzero"`
	// LoadBalancer is the name or id of a Hetzner load balancer that takes ready servers as targets.
	LoadBalancer string `json:"loadBalancer,omitempty"`
}

// HetznerUserDataLimit is the most bytes of user data that a server takes, the agent's part included.
const HetznerUserDataLimit = 32 << 10

var (
	hetznerLocation   = compileLazily(`^[a-z][a-z0-9]*$`)
	hetznerLabelKey   = compileLazily(`^([[:alnum:]]([-_.[:alnum:]]{0,251}[[:alnum:]])?/)?[[:alnum:]]([-_.[:alnum:]]{0,61}[[:alnum:]])?$`)
	hetznerLabelValue = compileLazily(`^([[:alnum:]]([-_.[:alnum:]]{0,61}[[:alnum:]])?)?$`)
)

// IPv4 says whether servers get a public IPv4 address.
func (p *HetznerProvider) IPv4() bool { return valueOr(p.PublicIPv4, true) }

// IPv6 says whether servers get a public IPv6 network.
func (p *HetznerProvider) IPv6() bool { return valueOr(p.PublicIPv6, true) }

// Problems reports what can be seen to be wrong without asking Hetzner.
func (p *HetznerProvider) Problems() []Problem {
	var c cloudCheck
	c.field("serverType", p.ServerType, anyText, "a server type such as cx23")
	c.field("image", p.Image, anyText, "an image such as debian-13, or a snapshot's id")
	c.zones("locations", p.Locations, hetznerLocation, "a location such as fsn1")
	c.list("networks", p.Networks, anyText, "a network's name or id")
	c.list("firewalls", p.Firewalls, anyText, "a firewall's name or id")
	c.list("sshKeys", p.SSHKeys, anyText, "an SSH key's name or id")
	c.labels("labels", p.Labels, hetznerLabelKey, hetznerLabelValue,
		"up to 63 letters, digits, hyphens, underscores and dots, with a letter or digit at each end")
	if len(p.UserData) > HetznerUserDataLimit {
		c.add("userData", "is %d bytes; Hetzner takes %d, the agent's part included", len(p.UserData), HetznerUserDataLimit)
	}
	if !p.IPv4() && len(p.Networks) == 0 {
		c.add("publicIPv4", "is false, so the servers need a private network: name one in networks")
	}
	if !p.IPv4() && p.UsePublicAddress {
		c.add("usePublicAddress", "is true, but publicIPv4 is false")
	}
	if !p.IPv4() && !p.IPv6() && len(p.Firewalls) > 0 {
		c.add("firewalls", "apply only to public addresses, and publicIPv4 and publicIPv6 are both false")
	}
	return append(c.problems, UserDataProblems("userData", p.UserData)...)
}

package schemas

// Credential is what a client needs to reach the bus. It is the content of a credential file.
type Credential struct {
	// URL is one NATS URL, or several with commas between.
	URL      string `json:"url"`
	User     string `json:"user"`
	Password string `json:"password"`
	// CA is the PEM certificate to trust in place of the system's, if any.
	CA string `json:"ca,omitempty"`
}

// AgentConfig is the content of an agent's configuration file.
type AgentConfig struct {
	Credential
	Group string `json:"group"`
	// Source is the name that the agent publishes under: an instance's, or a balancer node's.
	Source string `json:"source"`
	// Incarnation is set for an instance that Tideline created.
	Incarnation string `json:"incarnation,omitempty"`
	// RouteFile is set on the server's own machine. It has the url and ca of now, which an agent takes up while it cannot connect.
	RouteFile string `json:"routeFile,omitempty"`
}

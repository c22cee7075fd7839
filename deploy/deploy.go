// Package deploy holds what puts Tideline on a machine: units, packages and examples.
package deploy

import _ "embed"

// AgentUnit is the systemd unit of the agent, as its package installs it.
//
//go:embed systemd/tideline-agent.service
var AgentUnit string

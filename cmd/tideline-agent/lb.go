package main

import (
	"context"
	"flag"

	"github.com/tideline/tideline/agents/lb"
	"github.com/tideline/tideline/agents/uplink"
	"github.com/tideline/tideline/agents/vm"
)

func reportBalancer(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("lb", flag.ContinueOnError)
	path := flags.String("config", "/etc/tideline/agent.json", "the balancer node's credential `file`")
	socket := flags.String("haproxy-socket", "/run/haproxy/admin.sock", "`path` of HAProxy's stats socket, at level admin")
	dir := flags.String("state-dir", "/var/lib/tideline-lb", "`folder` for the server list that HAProxy loads when it starts")
	if err := parse(flags, args); err != nil {
		return err
	}
	vm.Slim()
	config, err := uplink.LoadConfig(*path)
	if err != nil {
		return inputError{err}
	}
	if err := lb.CheckConfig(config); err != nil {
		return inputError{err}
	}
	return lb.Run(ctx, lb.Options{Config: config, Socket: *socket, Dir: *dir, Log: logger(config)})
}

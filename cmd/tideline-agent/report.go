package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/rs/zerolog"

	"github.com/tideline/tideline/agents/uplink"
	"github.com/tideline/tideline/agents/vm"
	"github.com/tideline/tideline/schemas"
)

func socketFlag(flags *flag.FlagSet) *string {
	return flags.String("socket", cmp.Or(os.Getenv(vm.SocketEnv), vm.DefaultSocket), "`path` of the local API; also $"+vm.SocketEnv)
}

func logger(config schemas.AgentConfig) zerolog.Logger {
	return zerolog.New(os.Stderr).With().Timestamp().Str("group", config.Group).Str("source", config.Source).Logger()
}

func reportMachine(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("tideline-agent", flag.ContinueOnError)
	path := flags.String("config", "/etc/tideline/agent.json", "the agent's credential `file`")
	pid := flags.Int("pid", 0, "measure this process and its descendants, not the machine")
	cpus := flags.Float64("cpus", 1, "with --pid, the `cores` that count as 100%")
	socket := socketFlag(flags)
	if err := parse(flags, args); err != nil {
		return err
	}
	vm.Slim()
	config, err := uplink.LoadConfig(*path)
	if err != nil {
		return inputError{err}
	}
	if strings.HasPrefix(config.Source, schemas.BalancerSource) {
		return inputError{fmt.Errorf("%s is a balancer node's file: run tideline-agent lb", *path)}
	}
	meter, err := chooseMeter(*pid, *cpus)
	if err != nil {
		return inputError{err}
	}
	options := vm.Options{Config: config, Meter: meter, Socket: *socket, Log: logger(config)}
	if *socket != "" {
		// systemd names a folder that, unlike the socket's, stays while the unit is stopped.
		options.StateFile = filepath.Join(cmp.Or(os.Getenv("STATE_DIRECTORY"), filepath.Dir(*socket)), filepath.Base(*socket)+".json")
	}
	agent, err := vm.New(options)
	if err != nil {
		return fmt.Errorf("%w; choose another path with --socket, or none with --socket=", err)
	}
	return agent.Run(ctx)
}

func chooseMeter(pid int, cpus float64) (vm.Meter, error) {
	if pid != 0 {
		return vm.Tree(pid, cpus)
	}
	if cpus != 1 {
		return nil, errors.New("--cpus needs --pid: on a machine, 100% is all of its CPUs")
	}
	return vm.Machine()
}

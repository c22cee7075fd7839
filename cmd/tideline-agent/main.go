// Command tideline-agent reports on the machine or the load balancer that it
// runs beside, and lets shell scripts talk to a running agent.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/tideline/tideline/internal/version"
)

const usage = `Usage:
  tideline-agent [flags]            report on this machine
  tideline-agent lb [flags]         report on an HAProxy, and keep its servers

For the application, through the running agent:
  tideline-agent status             print drain, busy and lease state as JSON
  tideline-agent protect [--for D]  take or renew a lease against removal
  tideline-agent unprotect          release the lease
  tideline-agent busy               say that there is work to finish
  tideline-agent idle               say that there is none
  tideline-agent draining           exit 0 if the instance is being drained, 3 if not
  tideline-agent wait-drain         wait until it is

  tideline-agent version

Add -h to a command for its flags.
`

// inputError is a mistake in the command line or the configuration.
type inputError struct{ error }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	stop()
	switch _, badInput := errors.AsType[inputError](err); {
	case err == nil, errors.Is(err, flag.ErrHelp):
	case errors.Is(err, errNotDraining):
		os.Exit(3)
	default:
		fmt.Fprintln(os.Stderr, "tideline-agent:", err)
		if badInput {
			os.Exit(2)
		}
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) == 0 || (strings.HasPrefix(args[0], "-") && args[0] != "--version") {
		return reportMachine(ctx, args)
	}
	switch command := args[0]; command {
	case "lb":
		return reportBalancer(ctx, args[1:])
	case "status", "protect", "unprotect", "busy", "idle", "draining", "wait-drain":
		return callAgent(ctx, command, args[1:])
	case "version", "--version":
		fmt.Println("tideline-agent", version.String())
	case "help":
		fmt.Print(usage)
	default:
		return inputError{fmt.Errorf("unknown command %q; see tideline-agent help", command)}
	}
	return nil
}

func parse(flags *flag.FlagSet, args []string) error {
	flags.SetOutput(io.Discard)
	err := flags.Parse(args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		fmt.Printf("%s\nFlags of %s:\n", usage, flags.Name())
		flags.SetOutput(os.Stdout)
		flags.PrintDefaults()
		return err
	case err != nil:
		return inputError{err}
	case flags.NArg() > 0:
		return inputError{fmt.Errorf("unexpected argument %q; a command comes before its flags", flags.Arg(0))}
	}
	return nil
}

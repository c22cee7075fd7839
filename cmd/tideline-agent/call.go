package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"net/http"
	"os"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tideline/tideline/agents/vm"
)

const callTimeout = 10 * time.Second

var errNotDraining = errors.New("not draining")

func callAgent(ctx context.Context, command string, args []string) error {
	flags := flag.NewFlagSet(command, flag.ContinueOnError)
	socket := socketFlag(flags)
	lease := vm.DefaultLeaseSec * time.Second
	if command == "protect" {
		flags.DurationVar(&lease, "for", lease, "how long the lease lasts, such as 90s or 2h")
	}
	if err := parse(flags, args); err != nil {
		return err
	}
	if lease <= 0 || lease > vm.MaxSeconds*time.Second {
		return inputError{fmt.Errorf("--for is %s, and must be above 0 and at most %s", lease, vm.MaxSeconds*time.Second)}
	}
	route := map[string]struct{ method, target string }{
		"status":     {http.MethodGet, vm.PathStatus},
		"protect":    {http.MethodPut, fmt.Sprintf("%s?seconds=%.0f", vm.PathProtection, math.Ceil(lease.Seconds()))},
		"unprotect":  {http.MethodDelete, vm.PathProtection},
		"busy":       {http.MethodPut, vm.PathBusy},
		"idle":       {http.MethodDelete, vm.PathBusy},
		"draining":   {http.MethodGet, vm.PathDrain},
		"wait-drain": {http.MethodGet, vm.PathDrain},
	}[command]
	prompt, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	status, err := vm.Call(prompt, *socket, route.method, route.target)
	if err == nil && command == "wait-drain" && !status.Draining {
		status, err = waitForDrain(ctx, *socket)
	}
	if err != nil {
		return err
	}
	if err := json.MarshalWrite(os.Stdout, status); err != nil {
		return err
	}
	fmt.Println()
	if command == "draining" && !status.Draining {
		return errNotDraining
	}
	return nil
}

// waitForDrain outlasts a restart of the agent, but not one that is gone for a minute.
func waitForDrain(ctx context.Context, socket string) (vm.Status, error) {
	for failures := 0; ; {
		began := time.Now()
		status, err := vm.Call(ctx, socket, http.MethodGet, fmt.Sprintf("%s?wait=%d", vm.PathDrain, vm.MaxSeconds))
		if failures++; time.Since(began) > time.Second {
			failures = 0
		}
		if status.Draining || ctx.Err() != nil || failures > 60 {
			return status, err
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

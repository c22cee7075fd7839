//go:build linux

// Campaign injects faults into a real Tideline on a real NATS cluster, and then
// checks that none did harm. docs/operations.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/tideline/tideline/e2e/rig"
)

func main() {
	config := config{out: os.Stdout}
	flag.IntVar(&config.faults, "faults", 500, "how many faults to inject")
	flag.Uint64Var(&config.seed, "seed", 1, "picks the faults, their victims and their lengths")
	flag.DurationVar(&config.pace, "pace", 2*time.Second, "the mean time between faults")
	flag.DurationVar(&config.outage, "outage", 150*time.Second, "how long the whole bus is down, once")
	flag.Func("only", "the `kinds` of fault to draw from, with commas between", func(kinds string) error {
		config.only = strings.Split(kinds, ",")
		return nil
	})
	keep := flag.Bool("keep", false, "keep the logs even if all is well")
	flag.Parse()
	if err := launch(config, *keep); err != nil {
		fmt.Fprintln(os.Stderr, "FAILED:", err)
		os.Exit(1)
	}
}

func launch(config config, keep bool) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if !rig.HasPrivateMounts() {
		again, err := rig.WithPrivateMounts(os.Args[1:]...)
		if err == nil {
			err = syscall.Exec(again.Path, again.Args, again.Env)
		}
		fmt.Println("Skipping the full disks:", err)
	}
	if config.dir, err = os.MkdirTemp("", "campaign"); err != nil {
		return err
	}
	fmt.Println("Logs are in", config.dir+"/logs")
	result, err := run(ctx, config)
	if result != nil {
		result.print(config.out)
		err = errors.Join(err, result.harm(), result.slowness())
	}
	if err == nil && !keep {
		err = os.RemoveAll(config.dir)
	}
	return err
}

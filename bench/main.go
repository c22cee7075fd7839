//go:build linux

// Bench measures Tideline beside its peers: go run ./bench [ROW...]. It drives
// the built tideline serve from this process, all on loopback.
// docs/performance.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"
)

const module = "github.com/tideline/tideline"

// A row is one experiment.
type row struct {
	name, about string
	measure     func(*run) error
}

var rows = []row{
	{"cost", "CPU and memory for 2,000 agents, beside Prometheus and VictoriaMetrics", measureCost},
	{"agent", "the agent's CPU and memory, beside node_exporter", measureAgent},
	{"reaction", "from a doubling of load to the create call, and a one-second blip", measureReaction},
	{"fleet", "10,000 agents in 1,000 groups: commands, a reconnect, steady load and reaction", measureFleet},
	{"restart", "a restart with 1,000 groups and a day of log, and that log's size", measureRestart},
	{"replay", "replay --verify of a week of one group", measureReplay},
	{"grow", "one group from 10 to 1,000 instances", measureGrowth},
	{"linear", "cost from 1,000 to 10,000 agents, in one group and in many", measureLinearity},
	{"commands", "every command and HTTP route, on small and large input", measureCommands},
}

// A scale shrinks the experiments. Targets hold only at 1 and 1.
type scale struct{ size, time float64 }

func (s scale) count(full int) int { return max(1, int(float64(full)*s.size)) }

func (s scale) period(full time.Duration) time.Duration {
	return max(time.Second, time.Duration(float64(full)*s.time).Round(time.Second))
}

// A run is one row's context. Its processes end with ctx.
type run struct {
	scale
	*report
	ctx context.Context
	// bin has the built programs, and dir is the row's own folder.
	bin, dir string
	cleanUp  []func()
}

func main() {
	var s scale
	flag.Float64Var(&s.size, "size", 1, "`share` of the agents and groups to use")
	flag.Float64Var(&s.time, "time", 1, "`share` of each period to run for")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: go run ./bench [FLAGS] [ROW...]")
		for _, r := range rows {
			fmt.Fprintf(os.Stderr, "  %-9s %s\n", r.name, r.about)
		}
		flag.PrintDefaults()
	}
	flag.Parse()
	chosen, err := choose(flag.Args())
	if err == nil && !(s.size > 0 && s.size <= 1 && s.time > 0 && s.time <= 1) {
		err = errors.New("-size and -time are above 0 and at most 1")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		flag.Usage()
		os.Exit(2)
	}
	// The load shares its cores with what it measures.
	debug.SetGCPercent(400)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err = buildAndRun(ctx, s, chosen)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func choose(names []string) (chosen []row, err error) {
	if len(names) == 0 {
		return rows, nil
	}
	for _, name := range names {
		at := slices.IndexFunc(rows, func(r row) bool { return r.name == name })
		if at < 0 {
			return nil, fmt.Errorf("there is no row %q", name)
		}
		chosen = append(chosen, rows[at])
	}
	return chosen, nil
}

func buildAndRun(ctx context.Context, s scale, chosen []row) (err error) {
	bin, err := os.MkdirTemp("", "tideline-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(bin)
	build := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", bin,
		module+"/cmd/tideline", module+"/cmd/tideline-agent", module+"/bench/relay")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build: %w\n%s", err, out)
	}
	fmt.Printf("%s, %s, %d cores\n", runtime.Version(), runtime.GOARCH, runtime.NumCPU())
	if s != (scale{1, 1}) {
		fmt.Println("This run is scaled down, and the targets are for the full size.")
	}
	for _, r := range chosen {
		if ctx.Err() == nil {
			err = errors.Join(err, runRow(ctx, s, r, bin, os.Stdout))
		}
	}
	return errors.Join(err, ctx.Err())
}

// runRow fails if the row could not be measured. A missed target is only printed.
func runRow(ctx context.Context, s scale, which row, bin string, out io.Writer) error {
	const rowLimit = 30 * time.Minute
	dir, err := os.MkdirTemp("", "tideline-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	ctx, cancel := context.WithTimeout(ctx, rowLimit)
	defer cancel()
	r := &run{scale: s, report: &report{out}, ctx: ctx, bin: bin, dir: dir}
	defer r.tearDown()
	load, _ := os.ReadFile("/proc/loadavg") // it is only a remark
	average, _, _ := strings.Cut(string(load), " ")
	fmt.Fprintf(out, "\n%s: %s (load average before: %s)\n", which.name, which.about, average)
	if err := which.measure(r); err != nil {
		return fmt.Errorf("%s: %w", which.name, err)
	}
	return nil
}

func (r *run) program(name string) string { return filepath.Join(r.bin, name) }

func (r *run) onEnd(undo func()) { r.cleanUp = append(r.cleanUp, undo) }

// tearDown ends all that the row has started so far.
func (r *run) tearDown() {
	for _, undo := range slices.Backward(r.cleanUp) {
		undo()
	}
	r.cleanUp = nil
	debug.FreeOSMemory()
}

func (r *run) write(name, text string) (string, error) {
	path := filepath.Join(r.dir, name)
	return path, os.WriteFile(path, []byte(text), 0o600)
}

func (r *run) sleep(d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-r.ctx.Done():
		return r.ctx.Err()
	}
}

// await polls until check returns nil, and fails with its last error.
func (r *run) await(what string, every time.Duration, check func() error) error {
	const patience = 5 * time.Minute
	for began := time.Now(); ; {
		err := check()
		if err == nil {
			return nil
		} else if errors.Is(err, errEnded) || time.Since(began) > patience || r.sleep(every) != nil {
			return fmt.Errorf("wait for %s: %w", what, err)
		}
	}
}

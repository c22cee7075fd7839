//go:build linux

package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/tideline/tideline/schemas"
)

// takeoverTarget is for the 99th percentile, on a bus that has a leader.
const takeoverTarget = 10 * time.Second

type result struct {
	injected  []*injection
	checks    []check
	takeovers []takeover

	events, applies, decisions, repeats, scaleIns, deletions int
}

type check struct {
	claim string
	err   error
}

// A takeover is stormy if a fault of the bus overlapped it.
type takeover struct {
	role   schemas.Role
	killed time.Time
	took   time.Duration
	stormy bool
}

func (r *result) add(claim string, err error) { r.checks = append(r.checks, check{claim, err}) }

func (r *result) harm() (err error) {
	for _, c := range r.checks {
		if c.err != nil {
			err = errors.Join(err, fmt.Errorf("not true that %s: %w", c.claim, c.err))
		}
	}
	return err
}

func (r *result) slowness() error {
	if times := r.times("", false); len(times) > 0 && percentile(times, 0.99) > takeoverTarget {
		return fmt.Errorf("takeovers took %v at p99, and may take %v", percentile(times, 0.99), takeoverTarget)
	}
	return nil
}

// times are those of a role, or for "" of all, in order.
func (r *result) times(role schemas.Role, stormy bool) (times []time.Duration) {
	for _, t := range r.takeovers {
		if t.stormy == stormy && (role == "" || t.role == role) {
			times = append(times, t.took.Round(100*time.Millisecond))
		}
	}
	slices.Sort(times)
	return times
}

func percentile(sorted []time.Duration, p float64) time.Duration {
	return sorted[int(math.Ceil(p*float64(len(sorted))))-1]
}

func (r *result) print(out io.Writer) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	defer table.Flush()
	counts := map[string]int{}
	for _, i := range r.injected {
		if counts[i.name]++; i.unanswered {
			counts[i.name+", with no api copy left to show the status"]++
		}
	}
	fmt.Fprintf(table, "\n%d faults\n", len(r.injected))
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(table, "  %s\t%d\n", name, counts[name])
	}
	fmt.Fprintf(table, "\n%d events, %d acknowledged applies, %d decisions (watch repeated %d), %d scale-ins, %d VMs deleted\n\n",
		r.events, r.applies, r.decisions, r.repeats, r.scaleIns, r.deletions)
	for _, c := range r.checks {
		fmt.Fprintf(table, "%s\t%s\n", map[bool]string{true: "ok", false: "FAILED"}[c.err == nil], c.claim)
	}
	fmt.Fprintf(table, "\nTakeover after SIGKILL\tgroups\tmedian\tp99\tlongest\n")
	row := func(label string, times []time.Duration) {
		if len(times) > 0 {
			fmt.Fprintf(table, "%s\t%d\t%v\t%v\t%v\n", label, len(times), percentile(times, 0.5), percentile(times, 0.99), percentile(times, 1))
		}
	}
	for _, role := range []schemas.Role{
		schemas.RoleCollector, schemas.RoleDecider, schemas.RoleActuator, schemas.RoleHealth, schemas.RoleSchedule, schemas.RoleQuery,
	} {
		row(string(role), r.times(role, false))
	}
	row("all roles", r.times("", false))
	row("during a fault of the bus", r.times("", true))
	for _, t := range r.takeovers {
		if !t.stormy && t.took > takeoverTarget {
			fmt.Fprintf(table, "slow: the %s killed at %s took %.1fs\n", t.role, t.killed.Format(time.TimeOnly), t.took.Seconds())
		}
	}
}

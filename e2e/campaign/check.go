//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tideline/tideline/e2e/rig"
	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

const (
	// sight is how long a change of demand may take to reach a decision's input.
	sight = 10 * time.Second
	// election is how long after a fault of the bus it may still lack a leader.
	election = 10 * time.Second
)

// An entry is a record of the log, and when it was stored.
type entry struct {
	group.Record
	stored time.Time
}

func (c *campaign) check(ctx context.Context) (*result, error) {
	r := &result{injected: c.injected, applies: len(c.acknowledged), deletions: len(c.Cloud.Deletions())}
	r.add("every fault could be injected, and full disks gave LOG_NOT_WRITABLE", errors.Join(c.trouble...))
	r.add("no VM duplicated or orphaned, every group at the size it needs", c.settle(ctx))
	var entries []entry
	err := rig.Await(ctx, patience, func(ctx context.Context) error {
		log, err := bus.Open(ctx, c.conn)
		if entries = nil; err != nil {
			return err
		}
		// The stores end with the campaign, and a failed check needs the events.
		var events []byte
		err = log.Read(ctx, bus.Query{}, func(m bus.Message) error {
			entries, events = append(entries, entry{m.Record(), m.Stored}), append(append(events, m.Data...), '\n')
			return nil
		})
		return errors.Join(err, os.WriteFile(c.Path("logs", "events.jsonl"), events, 0o600))
	})
	if err != nil {
		return r, err
	}
	r.events = len(entries)
	r.add("no scale-in below the need", c.checkScaleIn(entries, r))
	r.add("no acknowledged apply lost", c.checkApplies(entries))
	var unverified, crashed error
	for _, name := range allGroups() {
		unverified = errors.Join(unverified, rig.Await(ctx, time.Minute/2, func(ctx context.Context) error { return c.owner.Verify(ctx, name) }))
	}
	r.add("replay --verify passes on every group", unverified)
	r.add("watch --durable missed no decision", rig.Await(ctx, time.Minute, func(context.Context) error { return c.checkWatch(entries, r) }))
	for _, pair := range c.copies {
		for _, one := range pair {
			if one.Exits() > 0 {
				crashed = errors.Join(crashed, fmt.Errorf("%s ended by itself %d times", one.Name, one.Exits()))
			}
		}
	}
	r.add("no copy ended by itself", crashed)
	for _, i := range c.injected {
		if i.killed != 0 {
			r.takeovers = append(r.takeovers, c.takeovers(entries, i)...)
		}
	}
	return r, nil
}

// least is the smallest size that a group needed at any moment of a span.
func (c *campaign) least(name string, from, to time.Time) int {
	least, levels := steadyNeed+1, c.levels[name]
	for i, l := range levels {
		if !l.since.After(to) && (i == len(levels)-1 || levels[i+1].since.After(from)) {
			least = min(least, l.need)
		}
	}
	return least
}

func (c *campaign) checkScaleIn(entries []entry, r *result) (err error) {
	for _, e := range entries {
		if e.Err != nil {
			err = errors.Join(err, fmt.Errorf("event %d is bad: %w", e.Sequence, e.Err))
		}
		d, ok := e.Data.(*schemas.Decision)
		if !ok || d.TargetSize >= d.PreviousTargetSize {
			continue
		}
		r.scaleIns++
		if need := c.least(e.Group, e.Time.Add(-sight), e.Time); d.TargetSize < need {
			err = errors.Join(err, fmt.Errorf("at %s (event %d) %s went from %d to %d and needed %d: %s",
				e.stored.Local().Format(time.TimeOnly), e.Sequence, e.Group, d.PreviousTargetSize, d.TargetSize, need, d.Reason))
		}
	}
	for _, d := range c.Cloud.Deletions() {
		if d.Left < c.least(d.Group, c.began, d.At) {
			err = errors.Join(err, fmt.Errorf("at %s the deletion of %s left %s with %d", d.At.Format(time.TimeOnly), d.Name, d.Group, d.Left))
		}
	}
	return err
}

func (c *campaign) checkApplies(entries []entry) (err error) {
	// An event that the fold sets aside is as good as lost.
	state, stored := group.New(notes), map[string]bool{}
	for _, e := range entries {
		if e.Group == notes && state.Apply(e.Record) == nil && state.Exists() {
			stored[state.Spec.Description] = true
		}
	}
	for _, description := range c.acknowledged {
		if !stored[description] {
			err = errors.Join(err, fmt.Errorf("%s is not in the log", description))
		}
	}
	return err
}

// checkWatch reads the output as the docs tell a subscriber to: it skips what is not above the last sequence.
func (c *campaign) checkWatch(entries []entry, r *result) error {
	output, err := os.ReadFile(c.watch.Output)
	if err != nil {
		return err
	}
	var seen []uint64
	r.decisions, r.repeats = 0, 0
	for line := range strings.Lines(string(output)) {
		event, err := schemas.Decode([]byte(line))
		if err != nil {
			return err
		} else if len(seen) > 0 && event.Sequence <= seen[len(seen)-1] {
			r.repeats++
		} else {
			seen = append(seen, event.Sequence)
		}
	}
	for _, e := range entries {
		if e.Topic != schemas.TopicDecision {
			continue
		}
		if r.decisions++; r.decisions > len(seen) || seen[r.decisions-1] != e.Sequence {
			return fmt.Errorf("the next decision is %d, and watch printed %v", e.Sequence, seen[r.decisions-1:min(len(seen), r.decisions+2)])
		}
	}
	return nil
}

// takeovers has one for each group and role that a killed copy was writing. A group is served
// again when another process has claimed it and, for the collector, has logged a window.
func (c *campaign) takeovers(entries []entry, kill *injection) (all []takeover) {
	type seat struct {
		group string
		role  schemas.Role
	}
	// waiting has the victim's seats, and whether a successor has claimed each.
	waiting := map[seat]bool{}
	served := func(s seat, at time.Time) {
		delete(waiting, s)
		stormy := slices.ContainsFunc(c.injected, func(other *injection) bool {
			return other.target == theBus && other.began.Before(at) && other.ended.Add(election).After(kill.began)
		})
		all = append(all, takeover{role: s.role, took: at.Sub(kill.began), stormy: stormy, killed: kill.began})
	}
	for _, e := range entries {
		claim, claims := e.Data.(*schemas.Claim)
		if collector := (seat{e.Group, schemas.RoleCollector}); e.Topic == schemas.TopicWindow && waiting[collector] {
			served(collector, e.stored)
		} else if !claims {
			continue
		} else if s := (seat{e.Group, claim.Role}); strings.HasSuffix(claim.Writer, "/"+strconv.Itoa(kill.killed)) {
			waiting[s] = false
		} else if _, held := waiting[s]; held && e.stored.Before(kill.began) {
			delete(waiting, s)
		} else if held && s.role == schemas.RoleCollector {
			waiting[s] = true
		} else if held {
			served(s, e.stored)
		}
	}
	for s := range waiting {
		served(s, time.Now())
	}
	return all
}

//go:build linux

package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"syscall"
	"time"

	"github.com/tideline/tideline/schemas"
)

const (
	manyGroups   = 1000
	steadyPeriod = 10 * time.Minute
	// pushGroup has a metric to push to.
	pushGroup = "name: queue\nautoscalingPolicy:\n  maxNumReplicas: 9\n  customMetricUtilizations: [{metric: depth, singleInstanceAssignment: 50}]\n"
)

func measureFleet(r *run) error {
	groups := max(r.count(manyGroups), r.count(doublings)+r.count(blips))
	p, err := r.startPlane(setting{}, groups, groupSize)
	if err != nil {
		return err
	}
	if err := p.timeEverydayCommands(groups); err != nil {
		return err
	}
	if err := p.reconnect(groups); err != nil {
		return err
	}
	if err := p.steady(groups); err != nil {
		return err
	}
	if err := p.awaitWarmth(groups); err != nil {
		return err
	}
	return p.react()
}

func (p *plane) steady(groups int) error {
	after, err := p.position()
	if err != nil {
		return err
	}
	u, err := p.cost(p.period(steadyPeriod))
	if err != nil {
		return err
	}
	unsent, lost := max(0, int64(groups*groupSize*len(u.resident))-u.reports), 0
	err = p.read(schemas.TopicWindow, after, func(_ time.Time, event schemas.Event) { lost += event.Data.(*schemas.Window).Dropped })
	what := fmt.Sprintf("%d agents in %d groups for %s: ", groups*groupSize, groups, u.wall.Round(time.Second))
	p.target(what+"samples dropped", float64(lost), "", 0)
	p.target(what+"samples not sent, by a link that was down or a late beat", float64(unsent), "", 0)
	p.target(what+"CPU", u.cores(), "cores", 1)
	p.figure(what+"CPU for a report", u.perReport(), "µs")
	p.target(what+"peak memory", slices.Max(u.resident), "MiB", 1024)
	var tenths []string
	for part := range slices.Chunk(u.resident, int(math.Ceil(float64(len(u.resident))/10))) {
		tenths = append(tenths, fmt.Sprintf("%.0f", mean(part)))
	}
	p.note("mean memory in each tenth of the run: %s MiB", tenths)
	return err
}

func (p *plane) timeEverydayCommands(groups int) error {
	const limit = 100
	tries := max(2, int(20*p.time))
	if err := p.apply(pushGroup); err != nil {
		return err
	}
	name := groupName(groups - 1)
	var files [2]string
	for i := range files {
		var err error
		if files[i], err = p.write(fmt.Sprintf("apply-%d.yaml", i), p.groupFile(name, 2-i)); err != nil {
			return err
		}
	}
	for _, args := range [][]string{{"get"}, {"get", name}, {"explain", name}, {"apply", "-f"}, {"push", "queue", "depth", "120"}} {
		times, err := repeat(tries, func(i int) (time.Duration, error) {
			// Commands start evenly over the second, the agents' beat included.
			phase := time.Second * time.Duration(i) / time.Duration(tries)
			if err := p.sleep(time.Second - time.Duration(time.Now().Add(-phase).Nanosecond())); err != nil {
				return 0, err
			}
			line := append(slices.Clone(args), "--connect-timeout=1m")
			if args[0] == "apply" {
				line = slices.Insert(line, 2, files[i%2]) // each is a change
			}
			return timed(p.tideline(line...))
		})
		if err != nil {
			return err
		}
		p.target(fmt.Sprintf("%s, median of %d", args, tries), ms(quantile(times, 0.5)), "ms", limit)
		slow := slices.DeleteFunc(slices.Clone(times), func(took time.Duration) bool { return ms(took) <= limit })
		p.line(fmt.Sprintf("%s, slowest", args), ms(quantile(times, 1)), "ms", fmt.Sprintf("%d of them are over the target", len(slow)))
	}
	return nil
}

// reconnect kills serve and starts it again, which cuts every agent off at once.
func (p *plane) reconnect(groups int) error {
	after, err := p.position()
	if err != nil {
		return err
	}
	p.serve.stop(syscall.SIGKILL)
	began := time.Now()
	if err := p.start(); err != nil {
		return err
	}
	serving := time.Now()
	err = p.await("every agent to report", time.Second/4, func() error { return errors.Join(p.serve.alive(), p.fleet.allReporting(serving)) })
	if err != nil {
		return err
	}
	p.target("after a kill: every agent reports again", time.Since(began).Seconds(), "s", 60)
	whole, err := p.whenAll(groups, schemas.TopicWindow, after, func(event schemas.Event) bool {
		window := event.Data.(*schemas.Window)
		load := window.Load(schemas.SignalCPU)
		return event.Time.After(began) && load != nil && load.Reporting == window.Members && load.Overdue == 0
	})
	if err != nil {
		return err
	}
	p.target("after a kill: every group has logged the load of all its agents", whole.Sub(began).Seconds(), "s", 60)
	if err := p.sleep(p.period(aftermath)); err != nil {
		return err
	}
	p.figure("after a kill: peak memory", p.serve.memory("VmHWM"), "MiB")
	shrunk := p.fleet.census(began).deletes
	err = p.read(schemas.TopicDecision, after, func(_ time.Time, event schemas.Event) {
		if decision := event.Data.(*schemas.Decision); decision.TargetSize < decision.PreviousTargetSize {
			shrunk++
		}
	})
	p.target("after a kill: decisions to scale in, and deletes", float64(shrunk), "", 0)
	return err
}

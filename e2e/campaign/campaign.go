//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tideline/tideline/e2e/rig"
	"github.com/tideline/tideline/internal/stage"
)

const (
	// patience bounds each wait for things to settle.
	patience = 3 * time.Minute
	// steadyNeed is the size that a steady group needs. A wave's need moves between one less and one more.
	steadyNeed = 4
	// notes is the group that is applied again and again, and queued scales on a query.
	notes, queued = "steady-a", "wave-queued"
)

var (
	steadyGroups = []string{notes, "steady-b", "steady-c"}
	waveGroups   = []string{"wave-a", "wave-b", queued}
	// Two copies run each of these sets of roles.
	roleSets = map[string]string{
		"api": "api,auth", "collector": "collector", "decider": "decider", "actuator": "actuator", "watcher": "health,schedule,query",
	}
)

type config struct {
	dir          string
	faults       int
	seed         uint64
	pace, outage time.Duration
	// only, if set, are the kinds to draw from. A script, if set, has the kinds in order instead, under steady demand.
	only, script []string
	out          io.Writer
}

// A level is the size that a group's demand needs from some moment on.
type level struct {
	since time.Time
	need  int
}

type campaign struct {
	config
	*rig.Rig
	owner  rig.Client
	conn   *nats.Conn
	copies map[string][]*rig.Copy
	watch  *rig.Service
	began  time.Time

	mu     sync.Mutex
	levels map[string][]level
	// acknowledged are the descriptions of the applies that returned.
	acknowledged []string
	injected     []*injection
	busy         map[string]bool
	trouble      []error
}

func run(ctx context.Context, config config) (*result, error) {
	c := &campaign{config: config, copies: map[string][]*rig.Copy{}, levels: map[string][]level{}, busy: map[string]bool{}, began: time.Now()}
	var err error
	if c.Rig, err = rig.New(config.dir); err != nil {
		return nil, err
	}
	defer c.Close()
	if err := c.start(ctx); err != nil {
		return nil, fmt.Errorf("start: %w", err)
	}
	c.say("all groups are served")
	var working sync.WaitGroup
	work, stop := context.WithCancel(ctx)
	working.Go(func() { c.keepApplying(work) })
	for i, name := range waveGroups {
		if c.script == nil {
			working.Go(func() { c.keepWaving(work, name, rand.New(rand.NewPCG(c.seed, uint64(i+1)))) })
		}
	}
	c.injectAll(ctx)
	stop()
	working.Wait()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	c.say("the faults are over")
	return c.check(ctx)
}

func (c *campaign) say(format string, args ...any) {
	now := time.Now()
	fmt.Fprintf(c.out, "%s %6.1fs  %s\n", now.Format(time.TimeOnly), now.Sub(c.began).Seconds(), fmt.Sprintf(format, args...))
}

func (c *campaign) start(ctx context.Context) (err error) {
	if err := c.Configure(ctx, c.Path("first")); err != nil {
		return err
	}
	for _, node := range c.Nodes {
		if rig.HasPrivateMounts() {
			err = errors.Join(err, c.Mount(node.Store, 128))
		}
	}
	if err = errors.Join(err, c.StartNodes()); err != nil {
		return err
	}
	for set, roles := range roleSets {
		for i := range 2 {
			started, err := c.StartCopy(fmt.Sprint(set, i+1), roles)
			if err != nil {
				return err
			}
			c.copies[set] = append(c.copies[set], started)
		}
	}
	if c.conn, err = c.Connect(); err != nil {
		return err
	} else if c.owner, err = c.Owner(5 * time.Second); err != nil {
		return err
	}
	c.watch = c.Service("watch", append([]string{"watch", "--durable", "campaign", "-o", "json"}, c.owner.Flags...)...)
	for _, name := range allGroups() {
		c.setNeed(name, steadyNeed)
		if err := rig.Await(ctx, patience, func(ctx context.Context) error { return c.apply(ctx, name, "first") }); err != nil {
			return err
		}
	}
	return errors.Join(c.watch.Start(), c.settle(ctx))
}

func allGroups() []string { return append(append([]string{}, steadyGroups...), waveGroups...) }

// apply has periods short enough that a group shrinks within seconds of a wrong reading.
func (c *campaign) apply(ctx context.Context, name, description string) error {
	signal, metrics := "cpuUtilization: {utilizationTarget: 0.6}", ""
	if name == queued {
		signal = "customMetricUtilizations: [{metric: jobs, singleInstanceAssignment: 0.6}]"
		metrics = fmt.Sprintf("metrics: {queries: {jobs: {prometheus: {url: %q, query: %s}, intervalSec: 1}}}", c.Cloud.PrometheusURL(), name)
	}
	_, err := c.owner.Run(ctx, fmt.Sprintf(`
name: %s
description: %s
provider: %s
windowSec: 2
autoscalingPolicy:
  minNumReplicas: 1
  maxNumReplicas: 8
  coolDownPeriodSec: 3
  stabilizationPeriodSec: 6
  scalingSchedules: {always: {minRequiredReplicas: 2, schedule: "0 * * * *", durationSec: 7200}}
  %s
autoHealing: {initialDelaySec: 5, healthCheck: {type: HTTP, httpHealthCheck: {requestPath: /healthz}}}
%s
`, name, description, c.Provider(), signal, metrics), "apply", "-f", "-")
	return err
}

// setNeed puts the demand halfway between what that size and the next smaller can carry.
func (c *campaign) setNeed(name string, need int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.levels[name] = append(c.levels[name], level{time.Now(), need})
	c.Cloud.SetDemand(name, 0.6*(float64(need)-0.5))
}

func (c *campaign) keepWaving(ctx context.Context, name string, random *rand.Rand) {
	for need := steadyNeed + 1; ; {
		c.setNeed(name, need)
		if !stage.Sleep(ctx, between(random, 15, 40)) {
			return
		}
		need = steadyNeed - 1 + (need-steadyNeed+2+random.IntN(2))%3
	}
}

func (c *campaign) keepApplying(ctx context.Context) {
	for n := 1; stage.Sleep(ctx, 2*time.Second); n++ {
		description := fmt.Sprint("apply-", n)
		applying, cancel := context.WithTimeout(ctx, 10*time.Second)
		if c.apply(applying, notes, description) == nil {
			c.acknowledged = append(c.acknowledged, description)
		}
		cancel()
	}
}

// settle waits until every group has just the instances that its demand needs.
func (c *campaign) settle(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, name := range allGroups() {
		need := c.levels[name][len(c.levels[name])-1].need
		err = errors.Join(err, rig.Await(ctx, patience, func(ctx context.Context) error { return c.owner.Settled(ctx, name, need) }))
	}
	return err
}

func between(random *rand.Rand, leastSec, mostSec float64) time.Duration {
	return time.Duration((leastSec + random.Float64()*(mostSec-leastSec)) * float64(time.Second))
}

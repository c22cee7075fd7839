//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tideline/tideline/e2e/harness"
	"github.com/tideline/tideline/e2e/rig"
	"github.com/tideline/tideline/internal/stage"
	"github.com/tideline/tideline/schemas"
)

const (
	// theBus is the target of every fault of the cluster.
	theBus = "bus"
	// The bus is spared for the first half of each cycle, so that takeovers are also timed without its elections.
	cycle = 2 * time.Minute
	// downTime is how long a killed copy stays down: the other must take over by itself.
	downTime = 9 * time.Second
	// longOutage comes once, halfway.
	longOutage = "bus-down-long"
)

// A kind of fault has a target, which suffers one fault at a time. Faults of different targets overlap.
type kind struct {
	name, target string
	weight       int
	// inject returns once it has undone the fault.
	inject func(context.Context, *injection) error
}

// An injection is one fault.
type injection struct {
	kind
	random       *rand.Rand
	began, ended time.Time
	// killed is the id of the copy that was sent SIGKILL, if any.
	killed int
	// unanswered says that no command was answered during it, since the api copies were restarted meanwhile.
	unanswered bool
}

func (i *injection) last(ctx context.Context, leastSec, mostSec float64) {
	stage.Sleep(ctx, between(i.random, leastSec, mostSec))
}

func (c *campaign) kinds() (all []kind) {
	for _, set := range []string{"api", "collector", "decider", "actuator", "watcher"} {
		all = append(all, c.copyKinds(set)...)
	}
	all = append(all,
		kind{"kill-watch", "watch", 3, func(_ context.Context, _ *injection) error {
			c.watch.Stop(syscall.SIGKILL)
			return c.watch.Start()
		}},
		kind{"reconnect-agents", "agents", 2, func(ctx context.Context, i *injection) error {
			for _, node := range c.Nodes {
				node.Agents.Reset()
			}
			i.last(ctx, 5, 10)
			return nil
		}},
		kind{"partition-some-agents", "agents", 1, func(ctx context.Context, i *injection) error {
			return cut(ctx, i, c.Nodes[i.random.IntN(len(c.Nodes))].Agents)
		}},
		kind{"kill-leader", theBus, 36, func(ctx context.Context, i *injection) error {
			leader := c.leader(ctx, i)
			leader.Stop(syscall.SIGKILL)
			i.last(ctx, 1, 10)
			return leader.Start()
		}},
		kind{"freeze-leader", theBus, 30, func(ctx context.Context, i *injection) error { return freeze(ctx, i, c.leader(ctx, i).Service) }},
		kind{"partition-leader", theBus, 30, func(ctx context.Context, i *injection) error { return cut(ctx, i, c.leader(ctx, i).Routes) }},
		kind{"wipe-leader", theBus, 9, c.wipeLeader},
		kind{"rolling-restart", theBus, 15, c.rollNodes},
		kind{"bus-down", theBus, 12, func(ctx context.Context, i *injection) error { return c.killBus(ctx, between(i.random, 1, 10)) }},
		kind{longOutage, theBus, 0, func(ctx context.Context, _ *injection) error { return c.killBus(ctx, c.outage) }},
	)
	if rig.HasPrivateMounts() {
		all = append(all, kind{"fill-leader-disk", theBus, 15, c.fillLeader}, kind{"fill-all-disks", theBus, 12, c.fillAll})
	}
	return all
}

func (c *campaign) copyKinds(set string) []kind {
	victim := func(i *injection) *rig.Copy { return c.copies[set][i.random.IntN(2)] }
	return []kind{
		{"kill-" + set, set, 5, func(ctx context.Context, i *injection) error {
			killed := victim(i)
			i.killed = killed.Stop(syscall.SIGKILL)
			stage.Sleep(ctx, downTime)
			return killed.Start()
		}},
		{"freeze-" + set, set, 2, func(ctx context.Context, i *injection) error { return freeze(ctx, i, victim(i).Service) }},
		{"partition-" + set, set, 1, func(ctx context.Context, i *injection) error { return cut(ctx, i, victim(i).Links...) }},
		{"restart-" + set, set, 1, func(ctx context.Context, i *injection) (err error) {
			for _, one := range c.copies[set] {
				one.Stop(syscall.SIGTERM)
				err = errors.Join(err, one.Start())
				i.last(ctx, 2, 4)
			}
			return err
		}},
	}
}

func freeze(ctx context.Context, i *injection, service *rig.Service) error {
	service.Signal(syscall.SIGSTOP)
	i.last(ctx, 2, 14)
	service.Signal(syscall.SIGCONT)
	return nil
}

func cut(ctx context.Context, i *injection, proxies ...*rig.Proxy) error {
	for _, proxy := range proxies {
		defer proxy.Cut()()
	}
	i.last(ctx, 3, 16)
	return nil
}

func (c *campaign) logCluster(ctx context.Context) (*jetstream.ClusterInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	js, _ := jetstream.New(c.conn) // it fails only on options
	stream, err := js.Stream(ctx, schemas.Stream)
	if err != nil {
		return nil, err
	}
	return stream.CachedInfo().Cluster, nil
}

// leader is the node that leads the log, or any while there is none.
func (c *campaign) leader(ctx context.Context, i *injection) *rig.Node {
	if cluster, err := c.logCluster(ctx); err == nil {
		if at := slices.IndexFunc(c.Nodes, func(n *rig.Node) bool { return n.Name == cluster.Leader }); at >= 0 {
			return c.Nodes[at]
		}
	}
	return c.Nodes[i.random.IntN(len(c.Nodes))]
}

// wipeLeader loses a node's disk. Any other fault meanwhile could lose a write that only two nodes had.
func (c *campaign) wipeLeader(ctx context.Context, i *injection) error {
	if err := rig.Await(ctx, patience, c.replicated); err != nil {
		return err
	}
	leader := c.leader(ctx, i)
	leader.Stop(syscall.SIGKILL)
	if err := errors.Join(os.RemoveAll(filepath.Join(leader.Store, "jetstream")), leader.Start()); err != nil {
		return err
	}
	return rig.Await(ctx, patience, c.replicated)
}

// replicated returns nil if every node is up to date with the log.
func (c *campaign) replicated(ctx context.Context) error {
	cluster, err := c.logCluster(ctx)
	if err != nil {
		return err
	}
	behind := func(peer *jetstream.PeerInfo) bool { return !peer.Current || peer.Offline }
	if cluster.Leader == "" || len(cluster.Replicas) != len(c.Nodes)-1 || slices.ContainsFunc(cluster.Replicas, behind) {
		return errors.New("a node has not caught up")
	}
	return nil
}

func (c *campaign) rollNodes(ctx context.Context, i *injection) (err error) {
	for _, node := range c.Nodes {
		node.Stop(syscall.SIGTERM)
		err = errors.Join(err, node.Start())
		i.last(ctx, 2, 4)
	}
	return err
}

func (c *campaign) killBus(ctx context.Context, down time.Duration) error {
	for _, node := range c.Nodes {
		node.Stop(syscall.SIGKILL)
	}
	stage.Sleep(ctx, down)
	return c.StartNodes()
}

func (c *campaign) fillLeader(ctx context.Context, i *injection) error {
	free, err := rig.Fill(c.leader(ctx, i).Store)
	if err == nil {
		i.last(ctx, 3, 10)
		free()
	}
	return err
}

// fillAll also requires the status that says why scaling has stopped.
func (c *campaign) fillAll(ctx context.Context, i *injection) error {
	// A node that has yet to start waits for room, and could not pass the question on.
	if err := rig.Await(ctx, patience, func(ctx context.Context) error { return c.writable(ctx, true) }); err != nil {
		return err
	}
	for _, node := range c.Nodes {
		free, err := rig.Fill(node.Store)
		if err != nil {
			return err
		}
		defer free()
	}
	i.last(ctx, 2, 4)
	var unanswered bool
	err := rig.Await(ctx, time.Minute, func(ctx context.Context) error {
		err := c.writable(ctx, false)
		unanswered = !errors.Is(err, errWrongStatus)
		return err
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	// A copy cannot start without a log, which is a known limit. It is counted apart.
	if i.unanswered = err != nil && unanswered && slices.ContainsFunc(c.injected, func(other *injection) bool {
		return (other.name == "kill-api" || other.name == "restart-api") && other.began.After(i.began.Add(-downTime))
	}); i.unanswered {
		return nil
	}
	return err
}

var errWrongStatus = errors.New("the status is wrong")

func (c *campaign) writable(ctx context.Context, want bool) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	detail, err := c.owner.Get(ctx, notes)
	if err == nil && harness.HasStatus(detail, schemas.LogUnavailable) == want {
		err = fmt.Errorf("%w: the log being writable is %t, and it is %v", errWrongStatus, want, detail.StatusDetails)
	}
	return err
}

func (c *campaign) injectAll(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	random, kinds, began := rand.New(rand.NewPCG(c.seed, 0)), c.kinds(), time.Now()
	for n := 0; n < c.faults && stage.Sleep(ctx, c.pace/2+time.Duration(random.Int64N(int64(c.pace)))); {
		i := c.draw(random, kinds, n, time.Since(began)%cycle > cycle/2)
		if i == nil {
			continue
		}
		n++
		c.say("%d: %s", n, i.name)
		running.Go(func() { c.perform(ctx, i) })
		if i.name == longOutage {
			running.Wait() // with no bus, other faults would prove little
		}
	}
}

// draw picks fault n among the kinds whose target is free, or returns nil.
func (c *campaign) draw(random *rand.Rand, kinds []kind, n int, storm bool) *injection {
	c.mu.Lock()
	defer c.mu.Unlock()
	var lots []kind
	for _, k := range kinds {
		switch {
		case c.busy[k.target]:
		case c.script != nil:
			if k.name == c.script[n] {
				lots = append(lots, k)
			}
		case c.only != nil:
			if slices.Contains(c.only, k.name) {
				lots = append(lots, k)
			}
		case n == c.faults/2:
			if k.name == longOutage {
				lots = append(lots, k)
			}
		case storm || k.target != theBus:
			lots = append(lots, slices.Repeat([]kind{k}, k.weight)...)
		}
	}
	if len(lots) == 0 {
		return nil
	}
	i := &injection{kind: lots[random.IntN(len(lots))], random: rand.New(rand.NewPCG(random.Uint64(), 0)), began: time.Now()}
	c.busy[i.target], c.injected = true, append(c.injected, i)
	return i
}

func (c *campaign) perform(ctx context.Context, i *injection) {
	err := i.inject(ctx, i)
	i.ended = time.Now()
	if c.script == nil {
		stage.Sleep(ctx, 2*time.Second) // what was started again gets going
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.busy[i.target] = false; err != nil {
		c.trouble = append(c.trouble, fmt.Errorf("%s at %s: %w", i.name, i.began.Format(time.TimeOnly), err))
	}
}

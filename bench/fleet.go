//go:build linux

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/exec"
	"github.com/tideline/tideline/agents/uplink"
	"github.com/tideline/tideline/schemas"
)

const (
	// usualLoad keeps a group at its size under a target of 0.6, so doubling it saturates the CPU.
	usualLoad = 0.57
	// loadNoise is the standard deviation of one instance's load in one second, as a share of it.
	loadNoise = 0.03
	// dialers bounds the agents that connect at once, as VMs that boot do not do so in one instant.
	dialers = 8
)

// A fleet is an instant provider behind the exec provider. Each of its instances is an agent in this process.
type fleet struct {
	ctx    context.Context
	socket string
	// spread gives each agent a beat of its own, as if no two clocks agreed.
	spread bool

	// sent counts reports.
	sent    atomic.Int64
	dialing chan struct{}
	running sync.WaitGroup

	mu    sync.Mutex
	pools map[string]*pool
}

// A pool is one group's instances and their load.
type pool struct {
	fleet *fleet

	mu        sync.Mutex
	instances map[string]*instance
	// The load is doubled between these two times.
	doubled, halved time.Time
	// created is the first create call since doubled, and lastCreate the latest.
	created, lastCreate time.Time
	deletes             int
}

type instance struct {
	provider.Instance
	stop context.CancelFunc
	// reported is the Unix time of the last report, in nanoseconds.
	reported atomic.Int64
}

func (r *run) startFleet(dir string, spread bool) (*fleet, error) {
	ctx, cancel := context.WithCancel(r.ctx)
	f := &fleet{ctx: ctx, socket: filepath.Join(dir, "fleet"), spread: spread, dialing: make(chan struct{}, dialers), pools: map[string]*pool{}}
	listener, err := net.Listen("unix", f.socket)
	if err != nil {
		cancel()
		return nil, err
	}
	f.running.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			f.running.Go(func() {
				defer conn.Close()
				// The actuator repeats a call whose reply is lost.
				_ = exec.Answer(ctx, func(o provider.Options) (provider.Provider, error) { return f.pool(o.Group), nil }, conn, conn)
			})
		}
	})
	r.onEnd(func() {
		cancel()
		_ = listener.Close()
		f.running.Wait()
	})
	return f, nil
}

func (f *fleet) pool(group string) *pool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.pools[group] == nil {
		f.pools[group] = &pool{fleet: f, instances: map[string]*instance{}}
	}
	return f.pools[group]
}

// A census is the fleet at one moment.
type census struct{ instances, reporting, deletes int }

// census counts as reporting the agents that have sent a sample since a time.
func (f *fleet) census(since time.Time) (c census) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range f.pools {
		p.mu.Lock()
		c.instances, c.deletes = c.instances+len(p.instances), c.deletes+p.deletes
		for _, i := range p.instances {
			if i.reported.Load() > since.UnixNano() {
				c.reporting++
			}
		}
		p.mu.Unlock()
	}
	return c
}

func (f *fleet) allReporting(since time.Time) error {
	if c := f.census(since); c.reporting < c.instances {
		return fmt.Errorf("%d of %d agents report", c.reporting, c.instances)
	}
	return nil
}

func (p *pool) Traits() provider.Traits { return provider.Traits{} }

func (p *pool) List(context.Context) (listed []provider.Instance, _ error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, i := range p.instances {
		listed = append(listed, i.Instance)
	}
	return listed, nil
}

func (p *pool) Create(_ context.Context, request provider.CreateRequest) (provider.Instance, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lastCreate = time.Now(); p.created.IsZero() {
		p.created = p.lastCreate
	}
	i := p.instances[request.Incarnation]
	if i == nil {
		var ctx context.Context
		i, ctx = p.add(provider.Instance{Identity: request.Identity, Template: request.Template, Address: "127.0.0.1"})
		p.fleet.running.Go(func() { p.runAgent(ctx, i, request.Agent.Config) })
	}
	return i.Instance, nil
}

// add makes an instance without an agent. The context ends with it.
func (p *pool) add(made provider.Instance) (*instance, context.Context) {
	ctx, stop := context.WithCancel(p.fleet.ctx)
	i := &instance{Instance: made, stop: stop}
	p.instances[made.Incarnation] = i
	return i, ctx
}

func (p *pool) Delete(_ context.Context, request provider.DeleteRequest) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := p.instances[request.Incarnation]; i != nil {
		i.stop()
		delete(p.instances, request.Incarnation)
		p.deletes++
	}
	return nil
}

// double doubles each instance's load for a time, from a moment that is yet to come.
func (p *pool) double(from time.Time, length time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.doubled, p.halved, p.created = from, from.Add(length), time.Time{}
}

// reaction is the time from the doubling to the first create call, if there has been one.
func (p *pool) reaction() (time.Duration, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.created.Sub(p.doubled), !p.created.IsZero()
}

// work is the CPU seconds that an instance uses between two times.
func (p *pool) work(from, to time.Time) float64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	all, doubled := to.Sub(from).Seconds(), 0.0
	if !p.doubled.IsZero() {
		doubled = max(0, min(all, p.halved.Sub(from).Seconds())-max(0, p.doubled.Sub(from).Seconds()))
	}
	load := usualLoad * (1 + loadNoise*rand.NormFloat64())
	return load*(all-doubled) + min(1, 2*load)*doubled
}

// runAgent reports what the real agent does of a machine, through the same code.
func (p *pool) runAgent(ctx context.Context, i *instance, config schemas.AgentConfig) {
	f := p.fleet
	f.dialing <- struct{}{}
	link, err := uplink.Dial(config, uplink.Options{Log: zerolog.Nop()})
	if <-f.dialing; err != nil {
		return // the instance never reports, which fails the row
	}
	defer link.Close()
	var offset time.Duration
	if f.spread {
		offset = rand.N(time.Second)
	}
	cpu, pressure, last := 0.0, 0.0, time.Now()
	uplink.Beat(ctx, offset, func() {
		err := link.Report(func(sample *schemas.Sample) {
			now := time.Now()
			cpu, pressure, last = cpu+p.work(last, now), pressure+rand.Float64()/100, now
			sample.CPU, sample.CPUPressure, sample.Memory = &cpu, &pressure, new(0.4+rand.Float64()/100)
		})
		if err != nil {
			return
		}
		f.sent.Add(1)
		i.reported.Store(last.UnixNano())
	})
}

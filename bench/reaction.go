//go:build linux

package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/tideline/tideline/schemas"
)

const (
	doublings, blips = 200, 100
	// trialPeriod is what the trials are scattered over, and aftermath how long a blip is watched: two windows.
	trialPeriod, aftermath = 20 * time.Second, 20 * time.Second
	// hpaReaction follows from the documented defaults of Kubernetes' HPA. It is not measured.
	hpaReaction = 30 * time.Second
)

func measureReaction(r *run) error {
	groups := r.count(doublings) + r.count(blips)
	for _, s := range []setting{{}, {spread: true}} {
		p, err := r.startPlane(s, groups, 4)
		if err != nil {
			return err
		}
		if err := p.awaitWarmth(groups); err != nil {
			return err
		}
		if err := p.react(); err != nil {
			return err
		}
		r.tearDown()
	}
	return nil
}

func (p *plane) awaitWarmth(groups int) error {
	after, err := p.position()
	if err == nil {
		_, err = p.whenAll(groups, schemas.TopicWindow, after, func(event schemas.Event) bool {
			window := event.Data.(*schemas.Window)
			return window.Warm == window.Members
		})
	}
	return err
}

// react doubles the load of some groups for good, and that of others for one
// second, each at a random moment. Every instance must be warm.
func (p *plane) react() error {
	pools, span := make([]*pool, p.count(doublings)+p.count(blips)), p.period(trialPeriod)
	doubled, blipped := pools[:p.count(doublings)], pools[p.count(doublings):]
	// A collection here would stall every agent at once, which no real fleet does.
	runtime.GC()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	began := time.Now().Add(3 * time.Second)
	for i := range pools {
		length := time.Second
		if i < len(doubled) {
			length = time.Hour
		}
		pools[i] = p.fleet.pool(groupName(i))
		pools[i].double(began.Add(rand.N(span)), length)
	}
	if err := p.sleep(time.Until(began.Add(span + p.period(aftermath)))); err != nil {
		return err
	}
	times := make([]time.Duration, len(doubled))
	err := p.await("a create in every group whose load doubled", time.Second, func() error {
		for i, pool := range doubled {
			var created bool
			if times[i], created = pool.reaction(); !created {
				return errors.Join(p.serve.alive(), fmt.Errorf("%s has none", groupName(i)))
			}
		}
		return nil
	})
	if err != nil {
		return err
	} else if quantile(times, 0) < 0 {
		return errors.New("a group grew before its load doubled")
	}
	grown := 0
	for i, pool := range pools {
		if _, created := pool.reaction(); created && i >= len(doubled) {
			grown++
		}
	}
	what := fmt.Sprintf("%s: create call after %d doublings, ", p.setting, len(times))
	p.target(what+"median", quantile(times, 0.5).Seconds(), "s", 3)
	p.target(what+"p99", quantile(times, 0.99).Seconds(), "s", 4)
	p.figure(what+"slowest", quantile(times, 1).Seconds(), "s")
	p.figure(fmt.Sprintf("%s: median over HPA's documented %s", p.setting, hpaReaction), quantile(times, 0.5).Seconds()/hpaReaction.Seconds(), "")
	p.target(fmt.Sprintf("%s: groups that grew on a one-second blip, of %d", p.setting, len(blipped)), float64(grown), "", 0)
	return p.verify(groupName(0))
}

func measureGrowth(r *run) error {
	size := max(2*groupSize, r.count(1000))
	p, err := r.startPlane(setting{}, 1, groupSize)
	if err != nil {
		return err
	}
	began := time.Now()
	if err := p.applyAll(1, size); err != nil {
		return err
	}
	if err := p.await("the instances to serve", 20*time.Millisecond, func() error { return p.serving(1, size) }); err != nil {
		return err
	}
	served := time.Since(began)
	pool := p.fleet.pool(groupName(0))
	pool.mu.Lock()
	defer pool.mu.Unlock()
	what := fmt.Sprintf("from %d to %d instances: ", groupSize, size)
	r.figure(what+"the last create call", pool.lastCreate.Sub(began).Seconds(), "s")
	r.target(what+"all connected, heard and running", served.Seconds(), "s", 5)
	r.target(what+"surplus instances", float64(len(pool.instances)+pool.deletes-size), "", 0)
	return nil
}

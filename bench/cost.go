//go:build linux

package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

const (
	costGroups, costGroupSize = 20, 100
	costWarmUp, costPeriod    = 10 * time.Second, 30 * time.Second
)

// A scraper is a peer, and how to run it on a configuration, a folder and an address.
type scraper struct {
	program                  string
	config, storage, address string
}

// Neither of them calls home, or dials anything but its targets.
var scrapers = []scraper{
	{"prometheus", "--config.file=", "--storage.tsdb.path=", "--web.listen-address="},
	{"victoria-metrics", "-promscrape.config=", "-storageDataPath=", "-httpListenAddr="},
}

func measureCost(r *run) error {
	size := r.count(costGroupSize)
	var cpus, memories []float64
	for _, peer := range scrapers {
		if _, err := exec.LookPath(peer.program); err != nil {
			r.note("%s is not on PATH, and is left out", peer.program)
			continue
		}
		u, err := r.scrape(peer, costGroups*size)
		if r.tearDown(); err != nil {
			return err
		}
		cpus, memories = append(cpus, u.perReport()), append(memories, mean(u.resident))
		r.line(peer.program+": CPU for a scrape", u.perReport(), "µs", fmt.Sprintf("at %.0f a second", float64(u.reports)/u.wall.Seconds()))
		r.figure(peer.program+": memory", mean(u.resident), "MiB")
		r.figure(peer.program+": of which private", u.private, "MiB")
	}
	for _, s := range []setting{{}, {spread: true}, {plain: true}, {plain: true, spread: true}} {
		p, err := r.startPlane(s, costGroups, size)
		if err != nil {
			return err
		}
		u, err := p.warmCost(costPeriod)
		if r.tearDown(); err != nil {
			return err
		}
		r.versus(s.String()+": CPU for a report", u.perReport(), "µs", best(cpus), 0.5)
		r.versus(s.String()+": memory", mean(u.resident), "MiB", best(memories), 1)
		r.figure(s.String()+": of which private", u.private, "MiB")
	}
	return nil
}

// best is 0 when there is no peer.
func best(figures []float64) float64 {
	if len(figures) == 0 {
		return 0
	}
	return slices.Min(figures)
}

func (p *plane) warmCost(period time.Duration) (usage, error) {
	if err := p.sleep(p.period(costWarmUp)); err != nil {
		return usage{}, err
	}
	return p.cost(p.period(period))
}

// scrape has a peer fetch, each second, the three values that an agent reports. Each target has a port of its own.
func (r *run) scrape(peer scraper, targets int) (usage, error) {
	var scrapes, found atomic.Int64
	addresses, began := make([]string, targets), time.Now()
	for i := range addresses {
		var seen atomic.Bool
		target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if scrapes.Add(1); !seen.Swap(true) {
				found.Add(1)
			}
			up := time.Since(began).Seconds()
			w.Header().Set("Content-Type", "text/plain; version=0.0.4")
			fmt.Fprintf(w, "cpu_seconds_total %g\ncpu_pressure_seconds_total %g\nmemory_used_ratio %g\n", up*usualLoad, up/200, 0.4+rand.Float64()/100)
		}))
		r.onEnd(target.Close)
		addresses[i] = "'" + target.Listener.Addr().String() + "'"
	}
	config, err := r.write("scrape.yml", "global: {scrape_interval: 1s}\nscrape_configs:\n- job_name: vms\n  static_configs:\n  - targets: ["+strings.Join(addresses, ", ")+"]\n")
	address, noAddress := freeAddress()
	if err := errors.Join(err, noAddress); err != nil {
		return usage{}, err
	}
	p, err := r.spawn(r.command(peer.program, peer.config+config, peer.storage+filepath.Join(r.dir, peer.program), peer.address+address))
	if err != nil {
		return usage{}, err
	}
	err = r.await(peer.program+" to scrape", time.Second, func() error {
		if n := found.Load(); n < int64(targets) {
			return errors.Join(p.alive(), fmt.Errorf("it has found %d targets", n))
		}
		return r.sleep(r.period(costWarmUp))
	})
	if err != nil {
		return usage{}, err
	}
	return r.observe(p, r.period(costPeriod), scrapes.Load)
}

func measureLinearity(r *run) error {
	const period = 20 * time.Second
	for _, shape := range []string{"one group", "groups of 10"} {
		p, err := r.startPlane(setting{}, 0, 0)
		if err != nil {
			return err
		}
		for _, hundreds := range []int{10, 50, 100} {
			groups, size := r.count(hundreds*100/groupSize), groupSize
			if shape == "one group" {
				groups, size = 1, groups*size
			}
			began := time.Now()
			if err := p.grow(groups, size); err != nil {
				return err
			}
			grown := time.Since(began)
			u, err := p.warmCost(period)
			if err != nil {
				return err
			}
			what, agents := fmt.Sprintf("%d agents in %s: ", groups*size, shape), float64(groups*size)
			r.figure(what+"grown to that", grown.Seconds(), "s")
			r.line(what+"CPU for a report", u.perReport(), "µs", fmt.Sprintf("%s cores, at %.0f a second", digits(u.cores()), float64(u.reports)/u.wall.Seconds()))
			r.line(what+"memory", mean(u.resident), "MiB", digits(mean(u.resident)*1024/agents)+" KiB an agent")
		}
		r.tearDown()
	}
	return nil
}

//go:build linux

package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tideline/tideline/agents/uplink"
)

const (
	agentPeriod  = 2 * time.Minute
	nodeExporter = "prometheus-node-exporter"
)

// A reporter is a program on a VM, and its count of reports.
type reporter struct {
	name    string
	process *process
	count   func() int64
	usage
}

func measureAgent(r *run) error {
	p, err := r.startPlane(setting{}, 0, 0)
	if err != nil {
		return err
	}
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for i := range 200 {
			fmt.Fprintf(w, "metric_%d{shard=\"%d\"} 1\n", i/2, i)
		}
	}))
	r.onEnd(app.Close)
	plain, err := p.startAgent("agent", "  cpuUtilization: {utilizationTarget: 0.6}\n")
	if err != nil {
		return err
	}
	scraping, err := p.startAgent("scraping-agent", fmt.Sprintf(
		"  customMetricUtilizations: [{metric: metric_7, utilizationTarget: 5, utilizationTargetType: GAUGE}]\nmetrics: {scrape: {port: %d}}\n",
		app.Listener.Addr().(*net.TCPAddr).Port))
	if err != nil {
		return err
	}
	peer, all := &reporter{}, []*reporter{plain, scraping}
	if _, err := exec.LookPath(nodeExporter); err != nil {
		r.note("%s is not on PATH, and is left out", nodeExporter)
	} else if peer, err = r.startNodeExporter(); err != nil {
		return err
	} else {
		all = append(all, peer)
	}
	if err := r.sleep(r.period(costWarmUp)); err != nil {
		return err
	}
	var watchers errgroup.Group
	for _, each := range all {
		watchers.Go(func() (err error) {
			each.usage, err = r.observe(each.process, r.period(agentPeriod), each.count)
			return err
		})
	}
	if err := watchers.Wait(); err != nil {
		return err
	}
	for _, each := range all {
		var peerCPU, peerMemory float64
		if each == plain && peer.process != nil {
			peerCPU, peerMemory = peer.perReport()/1e3, mean(peer.resident)
		}
		r.versus(each.name+": CPU for a report", each.perReport()/1e3, "ms", peerCPU, 0.5)
		r.versus(each.name+": resident memory", mean(each.resident), "MiB", peerMemory, 0.5)
		r.figure(each.name+": of which private", each.process.memory("RssAnon"), "MiB")
	}
	return nil
}

// startAgent runs the built agent in a group of its own, and returns once it is heard.
func (p *plane) startAgent(name, policy string) (*reporter, error) {
	if err := p.apply("name: " + name + "\nautoscalingPolicy:\n  maxNumReplicas: 9\n" + policy); err != nil {
		return nil, err
	}
	config := filepath.Join(p.dir, name+".json")
	if _, err := timed(p.tideline("creds", "agent", "vm", "--group", name, "--out", config, "--connect-timeout=1m")); err != nil {
		return nil, err
	}
	agent, err := p.spawn(p.command(p.program("tideline-agent"), "--config", config, "--socket", config+".sock"))
	if err != nil {
		return nil, err
	}
	err = p.await("the agent's values", time.Second/4, func() error {
		detail, err := p.client.Get(p.ctx, name)
		if err != nil || len(detail.Instances) == 0 || len(detail.Instances[0].Values) == 0 {
			return errors.Join(agent.alive(), err, errors.New("there are none"))
		}
		return nil
	})
	// A connected agent reports on each whole second.
	return &reporter{name: strings.ReplaceAll(name, "-", " "), process: agent, count: func() int64 { return time.Now().Unix() }}, err
}

func (r *run) startNodeExporter() (*reporter, error) {
	address, err := freeAddress()
	if err != nil {
		return nil, err
	}
	exporter, err := r.spawn(r.command(nodeExporter, "--web.listen-address="+address,
		"--collector.disable-defaults", "--collector.cpu", "--collector.meminfo", "--collector.pressure"))
	if err != nil {
		return nil, err
	}
	var scrapes atomic.Int64
	client := http.Client{Timeout: 10 * time.Second}
	go uplink.Beat(r.ctx, 0, func() {
		if response, err := client.Get("http://" + address + "/metrics"); err == nil {
			defer response.Body.Close()
			if _, err := io.Copy(io.Discard, response.Body); err == nil {
				scrapes.Add(1)
			}
		}
	})
	return &reporter{name: "node_exporter", process: exporter, count: scrapes.Load}, nil
}

//go:build linux

package rig

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/exec"
	"github.com/tideline/tideline/agents/uplink"
	"github.com/tideline/tideline/schemas"
)

// Cloud has make-believe VMs, behind the exec provider. Each has a real
// agent's connection, and reports its share of its group's demand as CPU.
type Cloud struct {
	// web answers every VM's health check, and every query.
	web *httptest.Server

	mu        sync.Mutex
	vms       map[string][]*vm
	demand    map[string]float64
	deletions []Deletion
}

// Deletion is the end of a VM, which left that many in its group.
type Deletion struct {
	Group, Name string
	At          time.Time
	Left        int
}

type vm struct {
	provider.Instance
	stop context.CancelFunc
	// A VM takes load from when its agent first connects until it is told to drain.
	connected, draining bool
}

func newCloud(listener net.Listener) *Cloud {
	c := &Cloud{vms: map[string][]*vm{}, demand: map[string]float64{}}
	c.web = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.mu.Lock()
		defer c.mu.Unlock()
		fmt.Fprintf(w, `{"status":"success","data":{"resultType":"scalar","result":[%d,"%g"]}}`, time.Now().Unix(), c.demand[r.FormValue("query")])
	}))
	open := func(options provider.Options) (provider.Provider, error) { return cloudGroup{c, options.Group}, nil }
	// A call goes on when its caller has been killed, and its reply is then lost.
	go accept(listener, func(conn net.Conn) { _ = exec.Answer(context.Background(), open, conn, conn) })
	return c
}

// PrometheusURL answers a query that is a group's name with the group's demand.
func (c *Cloud) PrometheusURL() string { return c.web.URL }

// SetDemand sets a group's load, in CPUs.
func (c *Cloud) SetDemand(group string, cpus float64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.demand[group] = cpus
}

// VMs are a group's.
func (c *Cloud) VMs(group string) (all []provider.Instance) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, v := range c.vms[group] {
		all = append(all, v.Instance)
	}
	return all
}

// Deletions are all that there have been.
func (c *Cloud) Deletions() []Deletion {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.deletions)
}

func (c *Cloud) close() {
	c.web.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, all := range c.vms {
		for _, v := range all {
			v.stop()
		}
	}
}

type cloudGroup struct {
	*Cloud
	name string
}

func (cloudGroup) Traits() provider.Traits { return provider.Traits{} }

func (g cloudGroup) List(context.Context) ([]provider.Instance, error) { return g.VMs(g.name), nil }

// linger gives a fault time to land in the middle of a call.
func linger() { time.Sleep(rand.N(600 * time.Millisecond)) }

// Create allows two VMs of one name, so that a duplicate shows.
func (g cloudGroup) Create(_ context.Context, request provider.CreateRequest) (provider.Instance, error) {
	linger()
	defer linger()
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, v := range g.vms[g.name] {
		if v.Identity == request.Identity {
			return v.Instance, nil
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	v := &vm{stop: stop, Instance: provider.Instance{
		Identity: request.Identity, Template: request.Template, Address: "127.0.0.1", Port: g.web.Listener.Addr().(*net.TCPAddr).Port,
	}}
	g.vms[g.name] = append(g.vms[g.name], v)
	go g.run(ctx, v, request.Agent.Config)
	return v.Instance, nil
}

func (g cloudGroup) Delete(_ context.Context, request provider.DeleteRequest) error {
	linger()
	defer linger()
	g.mu.Lock()
	defer g.mu.Unlock()
	if at := slices.IndexFunc(g.vms[g.name], func(v *vm) bool { return v.Identity == request.Identity }); at >= 0 {
		g.vms[g.name][at].stop()
		g.vms[g.name] = slices.Delete(g.vms[g.name], at, at+1)
		g.deletions = append(g.deletions, Deletion{Group: g.name, Name: request.Name, At: time.Now(), Left: len(g.vms[g.name])})
	}
	return nil
}

func (g cloudGroup) run(ctx context.Context, v *vm, config schemas.AgentConfig) {
	link, err := uplink.Dial(config, uplink.Options{OnDirective: func(directive schemas.Directive) {
		g.mu.Lock()
		defer g.mu.Unlock()
		v.draining = directive.Draining
	}})
	if err != nil {
		return // the group then never settles
	}
	defer link.Close()
	cpu, last := 0.0, time.Now()
	uplink.Beat(ctx, 0, func() {
		share, now := g.share(v, link.Connected()), time.Now()
		cpu, last = cpu+share*now.Sub(last).Seconds(), now
		_ = link.Report(func(sample *schemas.Sample) { sample.CPU = &cpu }) // the next makes up for a lost one
	})
}

func (g cloudGroup) share(v *vm, connected bool) float64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	if v.connected = v.connected || connected; !v.connected || v.draining {
		return 0
	}
	working := 0.0
	for _, other := range g.vms[g.name] {
		if other.connected && !other.draining {
			working++
		}
	}
	return min(1, g.demand[g.name]/max(1, working))
}

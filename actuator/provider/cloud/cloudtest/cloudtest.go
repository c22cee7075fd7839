// Package cloudtest has stateful fakes of the Hetzner Cloud, Compute Engine and
// EC2 APIs. They are one fleet of machines behind three wire formats, written
// from the published API descriptions and with none of the SDKs' types.
package cloudtest

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/tideline/tideline/schemas"
)

// Behaviour is how a fake departs from a cloud that is instant and has no limits.
type Behaviour struct {
	// PageSize caps the machines in one page of a listing.
	PageSize int
	// Lag is how long a new machine stays out of listings.
	Lag time.Duration
	// Boot, Shutdown and Drain are how long those take.
	Boot, Shutdown, Drain time.Duration
	// Quota is the most machines at once.
	Quota int
	// SoldOut are the zones without capacity.
	SoldOut []string
	// FailLate makes a sold-out zone accept a create, and fail it when the machine should have booted.
	FailLate bool
	// ThrottleEvery refuses every nth request as over the rate limit.
	ThrottleEvery int
	// LoseEvery answers every nth change with a gateway time-out, after making it.
	LoseEvery int
	// Denied refuses the credential.
	Denied bool
	// Canned, if set, is the answer to everything.
	Canned *Reply
	// Unreachable are zones that Compute Engine's listing could not reach.
	Unreachable []string
	// Template replaces the properties of the instance template, in JSON, or the launch template's data, in XML.
	Template string
	// ProjectMetadata is the Compute Engine project's, in JSON.
	ProjectMetadata string
}

// State is where a machine is in its life.
type State string

// The states.
const (
	Booting  State = "booting"
	Running  State = "running"
	Stopping State = "stopping"
	Off      State = "off"
	Deleting State = "deleting"
	Gone     State = "gone"
)

// Machine is a server or instance.
type Machine struct {
	ID     int
	Name   string
	Zone   string
	Labels map[string]string
	State  State
	// Request is the body of the request that made it.
	Request string
	// Member says that it is in the load balancer.
	Member bool
	// Forced says that its power was cut before it had shut down.
	Forced bool
	// Protected makes Hetzner refuse to delete it.
	Protected bool
	// Notice gives a Spot instance its notice of interruption.
	Notice bool

	created, drained time.Time
	// It enters the state next at due, if that is set.
	next State
	due  time.Time

	failed, networked bool
}

// Reply is an answer to a request.
type Reply struct {
	Status      int
	ContentType string
	Body        string
	Header      map[string]string

	changed bool
}

// api is one cloud's wire format. Its methods are called with the fleet locked.
type api interface {
	answer(request *http.Request, body []byte) Reply
	throttled(request *http.Request) Reply
	// block is a provider block that names what the fake has, in three zones.
	block() *schemas.Provider
	zones() []string
	environment(t testing.TB, url string) []string
}

// Cloud is a fake cloud. It is an http.Handler, and an http.RoundTripper that needs no network.
type Cloud struct {
	api api

	mu                sync.Mutex
	behaviour         Behaviour
	machines          []*Machine // by id, from firstID
	requests, changes int
}

const firstID = 1001

// Start serves the fake on loopback until the test ends. It returns the
// environment that leads a provider to it, and to no real account.
func (c *Cloud) Start(t testing.TB) []string {
	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	return c.api.environment(t, server.URL)
}

// Block returns a provider block for the fake, with a load balancer.
func (c *Cloud) Block() *schemas.Provider { return c.api.block() }

// Zones are the three zones of Block.
func (c *Cloud) Zones() []string { return c.api.zones() }

// Set replaces the behaviour.
func (c *Cloud) Set(behaviour Behaviour) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.behaviour = behaviour
}

// Break makes every request fail until mend is called.
func (c *Cloud) Break() (mend func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := c.behaviour
	c.behaviour.Canned = &Reply{Status: http.StatusServiceUnavailable}
	return func() { c.Set(before) }
}

// Add puts a running machine in the first zone, as someone else might, and returns its id.
func (c *Cloud) Add(name string, labels map[string]string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	machine := c.create(name, c.Zones()[0], labels, nil)
	machine.State, machine.due, machine.created, machine.failed = Running, time.Time{}, time.Now().Add(-time.Hour), false
	return machine.ID
}

// Change edits a machine behind the provider's back.
func (c *Cloud) Change(id int, change func(*Machine)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.settle()
	change(c.byID(id))
}

// Machines returns those that exist, oldest first.
func (c *Cloud) Machines() []Machine {
	return slices.DeleteFunc(c.History(), func(m Machine) bool { return m.State == Gone })
}

// History returns every machine that was ever made, oldest first.
func (c *Cloud) History() []Machine {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.settle()
	all := make([]Machine, len(c.machines))
	for i, machine := range c.machines {
		all[i] = *machine
		all[i].Labels = maps.Clone(machine.Labels)
	}
	return all
}

// Requests counts those received.
func (c *Cloud) Requests() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.requests
}

func (c *Cloud) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return
	}
	reply := c.serve(request, body)
	for name, value := range reply.Header {
		w.Header().Set(name, value)
	}
	w.Header().Set("Content-Type", reply.ContentType)
	w.WriteHeader(reply.Status)
	_, _ = io.WriteString(w, reply.Body) // the client may have been killed
}

// RoundTrip answers in memory, so that a test can run on the fake clock of testing/synctest.
func (c *Cloud) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	received, recorder := request.Clone(request.Context()), httptest.NewRecorder()
	if received.Body == nil {
		received.Body = http.NoBody
	}
	defer received.Body.Close()
	c.ServeHTTP(recorder, received)
	return recorder.Result(), nil
}

func (c *Cloud) serve(request *http.Request, body []byte) Reply {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.settle()
	c.requests++
	if c.behaviour.Canned != nil {
		return *c.behaviour.Canned
	}
	if every := c.behaviour.ThrottleEvery; every > 0 && c.requests%every == 0 {
		return c.api.throttled(request)
	}
	reply := c.api.answer(request, body)
	if reply.changed {
		c.changes++
		if every := c.behaviour.LoseEvery; every > 0 && c.changes%every == 0 {
			return Reply{Status: http.StatusGatewayTimeout, ContentType: "text/html", Body: "<html><body>Gateway Timeout</body></html>"}
		}
	}
	return reply
}

func (c *Cloud) settle() {
	now := time.Now()
	for _, machine := range c.machines {
		if !machine.due.IsZero() && !now.Before(machine.due) {
			machine.State, machine.due = machine.next, time.Time{}
		}
		if machine.State == Gone {
			machine.Member = false
		}
	}
}

func (m *Machine) move(now, next State, after time.Duration) {
	m.State, m.next, m.due = now, next, time.Now().Add(after)
}

func (m *Machine) address() string { return fmt.Sprintf("10.0.%d.%d", m.ID/250, m.ID%250+2) }

func (m *Machine) publicAddress() string { return fmt.Sprintf("198.51.100.%d", m.ID%250+2) }

func (c *Cloud) create(name, zone string, labels map[string]string, request []byte) *Machine {
	machine := &Machine{ID: firstID + len(c.machines), Name: name, Zone: zone, Labels: labels, Request: string(request), created: time.Now()}
	machine.move(Booting, Running, c.behaviour.Boot)
	if c.soldOut(zone) {
		machine.next, machine.failed = Gone, true
	}
	c.machines = append(c.machines, machine)
	return machine
}

func (c *Cloud) soldOut(zone string) bool { return slices.Contains(c.behaviour.SoldOut, zone) }

func (c *Cloud) overQuota() bool {
	return c.behaviour.Quota > 0 && len(c.where(func(m *Machine) bool { return m.State != Gone })) >= c.behaviour.Quota
}

func (c *Cloud) lagging(machine *Machine) bool { return time.Since(machine.created) < c.behaviour.Lag }

// byID returns nil for an id that was never used.
func (c *Cloud) byID(id int) *Machine {
	if id < firstID || id >= firstID+len(c.machines) {
		return nil
	}
	return c.machines[id-firstID]
}

func (c *Cloud) where(match func(*Machine) bool) []*Machine {
	return slices.DeleteFunc(slices.Clone(c.machines), func(m *Machine) bool { return !match(m) })
}

// pageSize is the smaller of what was asked for and what the fake gives.
func (c *Cloud) pageSize(asked int) int {
	if c.behaviour.PageSize > 0 {
		return min(asked, c.behaviour.PageSize)
	}
	return asked
}

// pageAfter is a page that begins after an id, and the id to continue after, or 0 at the end.
func pageAfter(machines []*Machine, after, size int) ([]*Machine, int) {
	machines = slices.DeleteFunc(machines, func(m *Machine) bool { return m.ID <= after })
	if len(machines) <= size {
		return machines, 0
	}
	return machines[:size], machines[size-1].ID
}

type object = map[string]any

func jsonReply(status int, body object) Reply {
	data, _ := json.Marshal(body) // plain data, which always encodes
	return Reply{Status: status, ContentType: "application/json", Body: string(data)}
}

// changed marks the reply to a request that changed something.
func changed(reply Reply) Reply {
	reply.changed = true
	return reply
}

func number(text string) int {
	n, _ := strconv.Atoi(text) // what is no number is no id either
	return n
}

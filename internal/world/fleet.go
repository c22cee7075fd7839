package world

import (
	"context"
	"slices"
	"time"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/internal/group"
)

// address is from a range kept for documentation. Nothing ever dials it.
const address = "192.0.2.1"

// Machine is an instance as it really is.
type Machine struct {
	provider.Instance
	// Created is the time from the world's start.
	Created time.Duration
	// Unhealthy fails its check and takes no load. Silent serves, but does not report.
	Unhealthy, Silent bool
	// Busy and ProtectSec are what its application tells its agent.
	Busy       bool
	ProtectSec int
	// Weight is its share of the load, beside the others' 1.
	Weight float64
	// Attached says that it is a member of the provider's balancer.
	Attached bool

	world     *World
	cpu       float64
	counters  map[string]float64
	directive string
	// inService is what that version of that roster says of the machine.
	inService bool
	roster    *group.Roster
	version   uint64
}

func (m *Machine) booted() bool { return m.world.elapsed-m.Created >= m.world.BootTime }

// Serving says whether the machine takes load.
func (m *Machine) Serving() bool {
	if m.Unhealthy || m.Stopped || !m.booted() || m.Installation != Installation {
		return false
	}
	// The balancer follows the log.
	truth := m.world.truth
	if m.roster != &truth.Roster || m.version != truth.Roster.Version {
		logged := truth.Roster.Find(m.Name)
		m.roster, m.version = &truth.Roster, truth.Roster.Version
		m.inService = logged != nil && logged.Incarnation == m.Incarnation && logged.InService()
	}
	return m.inService
}

// Fleet is a provider with a balancer, whose calls succeed at once.
type Fleet struct {
	// Machines are in the order of their creation.
	Machines []*Machine
	// Created counts the machines made since the start, and Recreated those among them that took an earlier one's name.
	Created, Recreated int
	// OnCreate may change each new machine.
	OnCreate func(*Machine)

	world         *World
	byIncarnation map[string]*Machine
	names         map[string]bool
}

// Add makes a machine behind the control plane's back.
func (f *Fleet) Add(instance provider.Instance) *Machine {
	if f.names == nil {
		f.names, f.byIncarnation = map[string]bool{}, map[string]*Machine{}
	}
	instance.Address = address
	m := &Machine{Instance: instance, Created: f.world.elapsed, Weight: 1, world: f.world, counters: map[string]float64{}}
	f.Machines, f.byIncarnation[m.Incarnation], f.names[m.Name] = append(f.Machines, m), m, true
	return m
}

// Remove ends a machine behind the control plane's back.
func (f *Fleet) Remove(m *Machine) {
	delete(f.byIncarnation, m.Incarnation)
	f.Machines = slices.DeleteFunc(f.Machines, func(other *Machine) bool { return other == m })
}

// Find returns the machine of an incarnation, or nil.
func (f *Fleet) Find(incarnation string) *Machine { return f.byIncarnation[incarnation] }

// Count is the number of machines for which test holds.
func (f *Fleet) Count(test func(*Machine) bool) (n int) {
	for _, m := range f.Machines {
		if test(m) {
			n++
		}
	}
	return n
}

// Traits are the world's.
func (f *Fleet) Traits() provider.Traits { return f.world.Traits }

// List leaves out the machines that are younger than the listing lag.
func (f *Fleet) List(context.Context) (listed []provider.Instance, _ error) {
	for _, m := range f.Machines {
		if f.world.elapsed-m.Created >= f.world.Traits.ListingLag {
			listed = append(listed, m.Instance)
		}
	}
	if f.world.List != nil {
		listed = f.world.List(listed)
	}
	if unseen := f.world.Unseen; len(unseen) > 0 {
		listed = slices.DeleteFunc(listed, func(i provider.Instance) bool { return slices.Contains(unseen, i.Zone) })
		return listed, &provider.Unseen{Zones: unseen, Why: "no answer"}
	}
	return listed, nil
}

// Create is safe to repeat, and does not mind two machines of one name.
func (f *Fleet) Create(_ context.Context, request provider.CreateRequest) (provider.Instance, error) {
	m := f.Find(request.Incarnation)
	if m == nil {
		if f.Created++; f.names[request.Name] {
			f.Recreated++
		}
		m = f.Add(provider.Instance{Identity: request.Identity, Template: request.Template, Zone: request.Zone})
		if f.OnCreate != nil {
			f.OnCreate(m)
		}
	}
	return m.Instance, nil
}

// Delete goes by the incarnation alone, so that it would show a call on a foreign machine.
func (f *Fleet) Delete(_ context.Context, request provider.DeleteRequest) error {
	if m := f.Find(request.Incarnation); m != nil {
		f.Remove(m)
	}
	return nil
}

// Attach marks the machine.
func (f *Fleet) Attach(_ context.Context, instance provider.Instance) error {
	return f.mark(instance, true)
}

// Detach unmarks it.
func (f *Fleet) Detach(_ context.Context, instance provider.Instance) error {
	return f.mark(instance, false)
}

func (f *Fleet) mark(instance provider.Instance, attached bool) error {
	if m := f.Find(instance.Incarnation); m != nil {
		m.Attached = attached
	}
	return nil
}

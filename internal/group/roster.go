package group

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tideline/tideline/schemas"
)

// The last keptTombstones are kept, and all of the last tombstoneAge, so that a
// late create or a lagging listing is recognised. An instance that turns up
// later still is adopted, and scaled in as usual.
const (
	keptTombstones = 64
	tombstoneAge   = time.Hour
)

// Tombstone is an incarnation that was deleted.
type Tombstone struct {
	Incarnation string          `json:"incarnation"`
	At          schemas.LogTime `json:"at"`
}

// Instance is the actuator's record of an instance, with what other roles say of it.
type Instance struct {
	schemas.Instance
	// Health is "" until a check has given a verdict on this incarnation.
	Health       schemas.HealthState `json:"health,omitempty"`
	HealthDetail string              `json:"healthDetail,omitempty"`
	HealthSince  schemas.LogTime     `json:"healthSince,omitzero"`
	// Repair says that the health agent wants it recreated.
	Repair bool `json:"repair,omitzero"`
	// ProtectedUntil ends an operator's lease against removal.
	ProtectedUntil schemas.LogTime `json:"protectedUntil,omitzero"`
}

// Serving says whether the instance is ready and not known to be failing.
func (i *Instance) Serving() bool { return i.State == schemas.Running && !i.Health.Failing() }

// Roster is the instances that exist or may exist.
type Roster struct {
	// Instances are in order of name.
	Instances []*Instance `json:"instances,omitempty"`
	// Tombstones are the latest incarnations that were deleted, oldest first.
	Tombstones []Tombstone `json:"tombstones,omitempty"`
	// Version rises with every change, so that a reader can skip its work.
	Version uint64 `json:"version"`
	// Failing is how many instances fail their check, or are being repaired because they did.
	Failing int `json:"-"`
}

// Find returns the instance of that name, or nil.
func (r *Roster) Find(name string) *Instance {
	if i, found := r.search(name); found {
		return r.Instances[i]
	}
	return nil
}

// Count is the number of instances for which test holds.
func (r *Roster) Count(test func(*Instance) bool) (n int) {
	for _, instance := range r.Instances {
		if test(instance) {
			n++
		}
	}
	return n
}

func (r *Roster) search(name string) (int, bool) {
	return slices.BinarySearchFunc(r.Instances, name, func(i *Instance, name string) int { return strings.Compare(i.Name, name) })
}

func (r *Roster) change(changes []schemas.Instance, now schemas.LogTime) {
	for _, next := range changes {
		i, found := r.search(next.Name)
		same := found && r.Instances[i].Incarnation == next.Incarnation
		switch {
		case next.State == schemas.Deleted:
			r.Tombstones = append(r.Tombstones, Tombstone{next.Incarnation, next.Since})
			if same {
				r.Instances = slices.Delete(r.Instances, i, i+1)
			}
		case same && r.Instances[i].State == schemas.Deleting && next.State != schemas.Deleting:
			// A logged delete is never taken back: its call may be under way.
		case same:
			r.Instances[i].Instance = next
		case found:
			r.Instances[i] = &Instance{Instance: next}
		default:
			r.Instances = slices.Insert(r.Instances, i, &Instance{Instance: next})
		}
	}
	for len(r.Tombstones) > keptTombstones && now.Sub(r.Tombstones[0].At) > tombstoneAge {
		r.Tombstones = r.Tombstones[1:]
	}
	r.changed()
}

func (r *Roster) judge(event *schemas.Health) {
	for _, verdict := range event.Verdicts {
		instance := r.Find(verdict.Instance)
		if instance == nil || instance.Incarnation != verdict.Incarnation {
			continue
		}
		if instance.Health != verdict.State {
			instance.HealthSince = event.At
		}
		instance.Health, instance.HealthDetail, instance.Repair = verdict.State, verdict.Detail, verdict.Repair
	}
	r.changed()
}

func (r *Roster) forgetHealth() {
	for _, instance := range r.Instances {
		*instance = Instance{Instance: instance.Instance, ProtectedUntil: instance.ProtectedUntil}
	}
	r.changed()
}

func (r *Roster) changed() {
	r.Version++
	r.recount()
}

func (r *Roster) recount() {
	r.Failing = r.Count(func(i *Instance) bool {
		return i.Counts() && (i.Health.Failing() || i.Cause == schemas.CauseUnhealthy && i.State != schemas.Running)
	})
}

func (r *Roster) valid() bool {
	for i, instance := range r.Instances {
		if instance == nil || checkInstance(&instance.Instance) != nil || i > 0 && r.Instances[i-1].Name >= instance.Name {
			return false
		}
	}
	return true
}

var instanceStates = []schemas.InstanceState{
	schemas.Creating, schemas.Starting, schemas.Running, schemas.Draining, schemas.Deleting, schemas.Deleted,
}

func checkInstance(i *schemas.Instance) error {
	if !schemas.ValidName(i.Name) || i.Incarnation == "" || !slices.Contains(instanceStates, i.State) {
		return fmt.Errorf("the instance %.80q has no valid name, incarnation and state", i.Name)
	}
	return nil
}

// Package group owns the one fold of a group's log into its spec, its target
// size and its roster of instances. Every stage reads this fold, and none
// changes it but by appending an event.
package group

import (
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tideline/tideline/schemas"
)

// State is a group as of a log position. Its JSON form is stored in checkpoints.
type State struct {
	Name string `json:"name"`
	// Position is the sequence of the last record folded.
	Position uint64 `json:"position"`
	// Now is the log time of the last window, and Wall is its wall time.
	Now  schemas.LogTime `json:"now"`
	Wall time.Time       `json:"wall"`

	// Spec is nil for a group that does not exist, or no longer does.
	Spec    *schemas.Group   `json:"spec,omitempty"`
	Signals []schemas.Signal `json:"-"`
	// Born is the sequence of the apply that created the group.
	Born uint64 `json:"born,omitzero"`
	// Revision is that of the last Spec event.
	Revision int `json:"revision"`
	// SpecSequence is the last message on the spec subject, valid or not: the fence of the next.
	SpecSequence uint64 `json:"specSequence"`
	// Ordered is the last event that outdates the decisions computed before it.
	Ordered  uint64 `json:"ordered"`
	Paused   bool   `json:"paused,omitzero"`
	Deleting bool   `json:"deleting,omitzero"`

	// Target is the size that the group is driven to. Only decisions move it.
	Target int `json:"target"`
	// Request is a size that was asked for, until a decision has taken it in.
	Request *int `json:"request,omitempty"`
	// Pin is an operator's size that holds in any mode.
	Pin *Pin `json:"pin,omitempty"`
	// Restarts counts the times that the history was declared unreliable, and
	// Found is the number of instances found at the last of them.
	Restarts int `json:"restarts,omitzero"`
	Found    int `json:"found,omitzero"`
	// Unlisted says that the roster is a backup's, and the provider has yet to be asked.
	Unlisted bool `json:"unlisted,omitzero"`

	// The last event of each kind.
	Decision  *schemas.Decision  `json:"decision,omitempty"`
	Window    *schemas.Window    `json:"window,omitempty"`
	Schedules *schemas.Schedules `json:"schedules,omitempty"`
	// HealthStatus and ActuatorStatus are what those roles last reported.
	HealthStatus   []schemas.StatusDetail `json:"healthStatus,omitempty"`
	ActuatorStatus []schemas.StatusDetail `json:"actuatorStatus,omitempty"`

	Roster    Roster    `json:"roster"`
	Templates Templates `json:"templates"`

	// Foreign are other installations whose instances block creation, Adopted
	// those whose instances count as this one's.
	Foreign       []string `json:"foreign,omitempty"`
	Adopted       []string `json:"adopted,omitempty"`
	IgnoreForeign bool     `json:"ignoreForeign,omitzero"`

	SetAside SetAside `json:"setAside,omitzero"`
}

// Pin is a size that holds until a log time.
type Pin struct {
	Size  int             `json:"size"`
	Until schemas.LogTime `json:"until"`
}

// SetAside counts the bad events in a group's log, and describes the last.
type SetAside struct {
	Count    int             `json:"count"`
	Sequence uint64          `json:"sequence"`
	At       schemas.LogTime `json:"at"`
	Why      string          `json:"why"`
}

// New is the state of a group before its first event.
func New(name string) *State { return &State{Name: name} }

// Exists says whether the group has been applied and is not yet gone.
func (s *State) Exists() bool { return s.Spec != nil }

// Managed says whether Tideline creates the group's instances, rather than only recommending.
func (s *State) Managed() bool { return s.Spec != nil && s.Spec.Provider != nil }

// Serving counts the instances that are ready for work. Without a provider it counts the machines that report.
func (s *State) Serving() int {
	if !s.Managed() && s.Window != nil {
		return s.Window.Serving
	}
	return s.Roster.Count((*Instance).Serving)
}

// Policy is the autoscaling policy, or nil.
func (s *State) Policy() *schemas.Policy {
	if s.Spec == nil {
		return nil
	}
	return s.Spec.AutoscalingPolicy
}

// NeedsAgents says whether a signal comes from the instances' own agents.
func (s *State) NeedsAgents() bool {
	for _, signal := range s.Signals {
		if s.FromAgents(signal) {
			return true
		}
	}
	return false
}

// FromAgents says whether a signal comes from the instances' own agents.
func (s *State) FromAgents(signal schemas.Signal) bool {
	if signal.Kind == schemas.KindBalancer {
		return s.Spec.LoadBalancer != nil && s.Spec.LoadBalancer.RequestCounter != nil
	}
	return !signal.Kind.PerGroup()
}

// Measure changes whenever a signal's values change their meaning, so that old ones can be told from new.
func (s *State) Measure(signal schemas.Signal) string {
	measure := fmt.Sprint(signal.Kind, "/", signal.Type, "/", signal.Labels)
	if balancer := s.Spec.LoadBalancer; signal.Kind == schemas.KindBalancer && balancer != nil {
		measure += fmt.Sprint("/", balancer.MaxRatePerInstance != nil, "/", balancer.Capacity(), "/", balancer.RequestCounter)
	}
	return measure
}

// Marshal encodes the state for a checkpoint. Equal states give equal bytes.
func (s *State) Marshal() ([]byte, error) {
	return json.Marshal(s, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

// Clone is a copy that shares nothing that a fold changes.
func (s *State) Clone() (*State, error) {
	// The instances, which are nearly all of a large group, are plain values that need no encoding.
	rest := *s
	rest.Roster.Instances = nil
	data, err := rest.Marshal()
	if err != nil {
		return nil, err
	}
	clone, err := Restore(&schemas.Checkpoint{Position: s.Position, Group: data})
	if err != nil {
		return nil, err
	}
	for _, instance := range s.Roster.Instances {
		clone.Roster.Instances = append(clone.Roster.Instances, new(*instance))
	}
	clone.Roster.recount()
	return clone, nil
}

// Restore is the state that a checkpoint holds.
func Restore(checkpoint *schemas.Checkpoint) (*State, error) {
	if err := CheckFormat(checkpoint.Format); err != nil {
		return nil, err
	}
	s := new(State)
	if err := json.Unmarshal(checkpoint.Group, s); err != nil {
		return nil, fmt.Errorf("read the checkpoint of position %d: %w", checkpoint.Position, err)
	}
	if s.Position != checkpoint.Position || !s.Roster.valid() {
		return nil, fmt.Errorf("the checkpoint of position %d is not consistent", checkpoint.Position)
	}
	var err error
	if s.Signals, err = s.Policy().Signals(); err != nil {
		return nil, fmt.Errorf("read the policy in the checkpoint of position %d: %w", checkpoint.Position, err)
	}
	s.Roster.recount()
	return s, nil
}

// FormatError says that stored data is from a newer release.
type FormatError struct{ Format int }

func (e *FormatError) Error() string {
	return fmt.Sprintf("the data has format version %d, and this release reads up to %d: run the newer Tideline that wrote it",
		e.Format, schemas.FormatVersion)
}

// CheckFormat returns a *FormatError for a version that this release cannot read.
func CheckFormat(format int) error {
	if format > schemas.FormatVersion {
		return &FormatError{format}
	}
	return nil
}

package api

import (
	"fmt"
	"time"

	"github.com/agnivade/levenshtein"

	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/stage"
	"github.com/tideline/tideline/schemas"
)

// Summary is a group in brief. It shares nothing that changes with the fold.
type Summary struct {
	Name          string                 `json:"name"`
	Status        schemas.Status         `json:"status"`
	StatusDetails []schemas.StatusDetail `json:"statusDetails"`
	TargetSize    int                    `json:"targetSize"`
	// RecommendedSize is absent until the first evaluation, and without a policy.
	RecommendedSize *int `json:"recommendedSize,omitzero"`
	// CurrentSize counts the instances that exist or may exist, and ServingSize
	// those ready for work. Without a provider they count the machines that report.
	CurrentSize int `json:"currentSize"`
	ServingSize int `json:"servingSize"`
	// Provider is the kind, or "" for a group that only recommends.
	Provider string `json:"provider,omitempty"`
	// Mode and the limits are absent without a policy.
	Mode           schemas.Mode `json:"mode,omitempty"`
	MinNumReplicas *int         `json:"minNumReplicas,omitzero"`
	MaxNumReplicas *int         `json:"maxNumReplicas,omitzero"`
	Paused         bool         `json:"paused,omitzero"`
	Pin            *Pin         `json:"pin,omitzero"`
	// Rule and Reason are those of the last decision.
	Rule   schemas.Rule `json:"rule,omitempty"`
	Reason string       `json:"reason,omitempty"`
	// Measured is when load was last written to the log. It falls behind while no collector runs.
	Measured time.Time `json:"measured,omitzero"`
	// Revision rises with each change by an operator.
	Revision int `json:"revision"`
}

// Pin is a size that an operator has fixed for a time.
type Pin struct {
	Size  int       `json:"size"`
	Until time.Time `json:"until"`
}

// Summarize describes a group that exists. Now is its log time at this moment.
func Summarize(state *group.State, now schemas.LogTime) Summary {
	s := Summary{
		Name: state.Name, TargetSize: state.Target, Provider: state.Spec.Provider.Kind(), Paused: state.Paused, Revision: state.Revision,
		CurrentSize: len(state.Roster.Instances), ServingSize: state.Serving(),
	}
	s.Status, s.StatusDetails = state.Status()
	if !state.Managed() && state.Window != nil {
		s.CurrentSize = state.Window.Members
	}
	if policy := state.Policy(); policy != nil {
		s.Mode, s.MinNumReplicas, s.MaxNumReplicas = policy.ModeInForce(), new(policy.Min()), new(policy.MaxNumReplicas)
	}
	if decision := state.Decision; decision != nil && !state.Deleting {
		s.RecommendedSize, s.Rule, s.Reason = decision.RecommendedSize, decision.Rule, decision.Reason
	}
	if state.Window != nil {
		s.Measured = wallTime(state.Window.At, now)
	}
	if state.Pin != nil {
		s.Pin = &Pin{Size: state.Pin.Size, Until: wallTime(state.Pin.Until, now)}
	}
	return s
}

// NoteWriteError adds the status of a log that cannot be written, unless err is nil.
func (s *Summary) NoteWriteError(err error) {
	if err != nil {
		s.noteError(writeErrorDetail(err))
	}
}

func (s *Summary) noteError(detail schemas.StatusDetail) {
	s.StatusDetails = append(s.StatusDetails, detail)
	if s.Status != schemas.StatusDeleting {
		s.Status = schemas.StatusError
	}
}

func writeErrorDetail(err error) schemas.StatusDetail {
	return schemas.StatusDetail{Type: schemas.LogUnavailable, Message: fmt.Sprintf("Scaling has stopped until the log can be written: %v", err)}
}

// List summarizes every group, in order of name.
func List(mirror *stage.Mirror) []Summary {
	groups := mirror.Groups()
	summaries := make([]Summary, 0, len(groups))
	for _, g := range groups {
		g.Read(func(r *group.Replica, now schemas.LogTime) {
			if r.Exists() {
				summaries = append(summaries, Summarize(r.State, now))
			}
		})
	}
	return summaries
}

// wallTime is the moment at which the log's clock reads t, given that it reads now at present.
func wallTime(t, now schemas.LogTime) time.Time {
	return time.Now().Add(t.Sub(now)).UTC().Round(time.Second)
}

// Read calls view with the fold of a group that exists, or returns an error.
func Read(mirror *stage.Mirror, name string, view func(*group.Replica, schemas.LogTime)) error {
	if err := CheckName(name); err != nil {
		return err
	}
	if !readIfExists(mirror.Group(name), view) {
		return noGroup(mirror, name)
	}
	return nil
}

func readIfExists(g *stage.Group, view func(*group.Replica, schemas.LogTime)) (exists bool) {
	if g != nil {
		g.Read(func(r *group.Replica, now schemas.LogTime) {
			if exists = r.Exists(); exists {
				view(r, now)
			}
		})
	}
	return exists
}

// CheckName returns an Invalid error for what cannot be a group's name.
func CheckName(name string) error {
	if !schemas.ValidName(name) {
		return Errorf(Invalid, "%.80q is not a group's name: a name is %s", name, schemas.NameRule)
	}
	return nil
}

func noGroup(mirror *stage.Mirror, name string) error {
	for _, g := range mirror.Groups() {
		if levenshtein.ComputeDistance(name, g.Name) == 1 && readIfExists(g, func(*group.Replica, schemas.LogTime) {}) {
			return Errorf(NotFound, "there is no group %q; did you mean %q?", name, g.Name)
		}
	}
	return Errorf(NotFound, "there is no group %q; tideline get lists them", name)
}

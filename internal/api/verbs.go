package api

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/tideline/tideline/decider"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

// GroupRequest names the group to read.
type GroupRequest struct {
	Group string `json:"group"`
	// Brief leaves the instances out of a Detail.
	Brief bool `json:"brief,omitzero"`
	// At asks for the explanation of a past time.
	At time.Time `json:"at,omitzero"`
}

// Metric is a per-group metric that a group's policy reads.
type Metric struct {
	Name string `json:"name"`
	// Labels are those that a value must carry to count.
	Labels map[string]string `json:"labels,omitempty"`
	// Queried says that a query supplies it, rather than a push.
	Queried bool `json:"queried,omitzero"`
}

func (s *Server) handleVerbs() {
	s.Handle(VerbPing, func(context.Context, string, []byte) (any, error) { return struct{}{}, nil })
	s.Handle(VerbList, Typed(s.list))
	s.Handle(VerbGet, Typed(s.get))
	s.Handle(VerbExplain, Typed(s.explain))
	s.Handle(VerbMetrics, Typed(s.metrics))
	s.Handle(VerbApply, Typed(s.Apply))
	for _, action := range actions {
		s.Handle(verbOf(action), Typed(func(ctx context.Context, user string, request ChangeRequest) (*Changed, error) {
			request.Spec.Action = action // the verb is what the bus has authorized
			return s.Change(ctx, user, request)
		}))
	}
}

// catchUp brings the mirror up to date, and returns what is wrong with the log,
// if anything. A read is answered either way: it is needed most in an outage.
func (s *Server) catchUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	unread := s.Mirror.Sync(ctx)
	var unwritten error
	if s.WriteError != nil {
		unwritten = s.WriteError()
	}
	if unread != nil {
		return fmt.Errorf("it cannot be read either, so this view may be out of date: %w", cmp.Or(unwritten, unread))
	}
	return unwritten
}

// noteTrouble adds the statuses that are of the control plane, and so not in the log.
func (s *Server) noteTrouble(summary *Summary, writeError error) {
	if summary.NoteWriteError(writeError); s.Vacant == nil {
		return
	}
	readIfExists(s.Mirror.Group(summary.Name), func(r *group.Replica, _ schemas.LogTime) {
		if roles := s.Vacant(r.State); len(roles) > 0 {
			summary.noteError(schemas.StatusDetail{Type: schemas.RoleVacant, Message: "No copy of tideline serve runs: " + strings.Join(roles, ", ") + "."})
		}
	})
}

func (s *Server) list(ctx context.Context, _ string, _ struct{}) ([]Summary, error) {
	trouble := s.catchUp(ctx)
	groups := List(s.Mirror)
	for i := range groups {
		s.noteTrouble(&groups[i], trouble)
	}
	return groups, nil
}

func (s *Server) get(ctx context.Context, _ string, request GroupRequest) (detail *Detail, err error) {
	trouble := s.catchUp(ctx)
	if request.Brief {
		err = Read(s.Mirror, request.Group, func(r *group.Replica, now schemas.LogTime) { detail = outline(r.State, now) })
	} else {
		detail, err = Get(ctx, s.Mirror, request.Group)
	}
	if err != nil {
		return nil, err
	}
	s.noteTrouble(&detail.Summary, trouble)
	return detail, nil
}

func (s *Server) explain(ctx context.Context, _ string, request GroupRequest) (*decider.Explanation, error) {
	trouble := s.catchUp(ctx)
	explanation, err := Explain(ctx, s.Mirror, request.Group, request.At)
	if err == nil && trouble != nil && request.At.IsZero() {
		explanation.StatusDetails = append(explanation.StatusDetails, writeErrorDetail(trouble))
	}
	return explanation, err
}

func (s *Server) metrics(ctx context.Context, _ string, request GroupRequest) (metrics []Metric, err error) {
	_ = s.catchUp(ctx) // a stale answer is good enough
	err = Read(s.Mirror, request.Group, func(r *group.Replica, _ schemas.LogTime) {
		for _, signal := range r.Signals {
			if !signal.Kind.PerGroup() {
				continue
			}
			metric := Metric{Name: signal.Metric, Labels: signal.Labels}
			if r.Spec.Metrics != nil {
				_, metric.Queried = r.Spec.Metrics.Queries[signal.Metric]
			}
			metrics = append(metrics, metric)
		}
	})
	return metrics, err
}

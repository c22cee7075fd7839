package web

import (
	"cmp"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tideline/tideline/agents/schedule"
	"github.com/tideline/tideline/decider"
	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/web/timeline"
	"github.com/tideline/tideline/schemas"
	"github.com/tideline/tideline/schemas/groupfile"
)

// The schedules that a group's page lists.
const (
	upcomingCount = 5
	upcomingSpan  = 366 * 24 * time.Hour
)

// pulse is what has changed in a group since its last decision.
type pulse struct {
	// Readings are the signals as of the last window.
	Readings []reading `json:"readings"`
	// WindowAgeSec is the time since the last window.
	WindowAgeSec float64 `json:"windowAgeSec"`
}

type reading struct {
	schemas.SignalNeed
	Kind       schemas.SignalKind `json:"kind"`
	Predictive bool               `json:"predictive,omitzero"`
}

func pulseOf(r *group.Replica, now schemas.LogTime) pulse {
	p := pulse{WindowAgeSec: max(0, now.Sub(r.Now)).Seconds()}
	for i, need := range decider.Of(r).SignalNeeds(r.State) {
		p.Readings = append(p.Readings, reading{need, r.Signals[i].Kind, r.Signals[i].Predictive})
	}
	return p
}

type listedGroup struct {
	api.Summary
	pulse
	Description string         `json:"description,omitempty"`
	Trend       timeline.Trend `json:"trend"`
}

// eachGroup calls visit with the fold of every group that exists, in order of name.
func (s *Server) eachGroup(visit func(*group.Replica, api.Summary, pulse)) {
	trouble := s.Writer.WriteError()
	for _, g := range s.Mirror.Groups() {
		g.Read(func(r *group.Replica, now schemas.LogTime) {
			if r.Exists() {
				summary := api.Summarize(r.State, now)
				summary.NoteWriteError(trouble)
				visit(r, summary, pulseOf(r, now))
			}
		})
	}
}

func (s *Server) listGroups(*http.Request) (any, error) {
	var groups []listedGroup
	s.eachGroup(func(r *group.Replica, summary api.Summary, now pulse) {
		groups = append(groups, listedGroup{Summary: summary, pulse: now, Description: r.Spec.Description})
	})
	for i := range groups {
		groups[i].Trend = s.timeline.Trend(groups[i].Name)
	}
	return struct {
		Time   int64         `json:"time"`
		Groups []listedGroup `json:"groups"`
	}{time.Now().Unix(), groups}, nil
}

type groupView struct {
	*api.Detail
	pulse
	// InstanceCount is how many instances matched, before the limit.
	InstanceCount int                   `json:"instanceCount"`
	Upcoming      []schedule.Occurrence `json:"upcoming"`
}

func (s *Server) getGroup(r *http.Request) (any, error) {
	q := queryOf(r)
	most, match := q.number("limit", 2*schemas.MaxGroupSize), strings.ToLower(q.Get("match"))
	if q.err != nil {
		return nil, q.err
	}
	detail, err := api.Get(r.Context(), s.Mirror, r.PathValue("group"))
	if err != nil {
		return nil, err
	}
	detail.NoteWriteError(s.Writer.WriteError())
	detail.Instances = slices.DeleteFunc(detail.Instances, func(i api.Instance) bool {
		words := strings.Join([]string{i.Name, string(i.State), string(i.Health), i.Zone, i.Address}, " ")
		return !strings.Contains(strings.ToLower(words), match)
	})
	view := &groupView{Detail: detail, InstanceCount: len(detail.Instances)}
	detail.Instances = detail.Instances[:min(most, uint64(len(detail.Instances)))]
	now := time.Now()
	view.Upcoming = schedule.Occurrences(detail.Spec.AutoscalingPolicy, now, now.Add(upcomingSpan), upcomingCount)
	return view, api.Read(s.Mirror, detail.Name, func(r *group.Replica, now schemas.LogTime) { view.pulse = pulseOf(r, now) })
}

// spec is the applied file of the group that a request names.
func (s *Server) spec(r *http.Request) (spec *schemas.Group, err error) {
	err = api.Read(s.Mirror, r.PathValue("group"), func(r *group.Replica, _ schemas.LogTime) { spec = r.Spec })
	return spec, err
}

func (s *Server) getFile(r *http.Request) (any, error) {
	spec, err := s.spec(r)
	if err != nil {
		return nil, err
	}
	file, err := groupfile.Marshal(spec)
	return map[string]string{"file": string(file)}, err
}

// period is the group and the time that a request names.
func (s *Server) period(r *http.Request) (name string, since, until time.Time, err error) {
	q := queryOf(r)
	since, until = q.span()
	_, err = s.spec(r)
	return r.PathValue("group"), since, until, cmp.Or(err, q.err)
}

func (s *Server) getChart(r *http.Request) (any, error) {
	name, since, until, err := s.period(r)
	if err != nil {
		return nil, err
	}
	return s.timeline.Chart(r.Context(), name, since, until)
}

func (s *Server) explain(r *http.Request) (any, error) {
	ctx, name, q := r.Context(), r.PathValue("group"), queryOf(r)
	at, sequence := q.time("at", time.Time{}), q.number("decision", 0)
	if err := api.CheckName(name); err != nil {
		return nil, err
	} else if q.err != nil {
		return nil, q.err
	}
	if q.Has("decision") {
		message, _, err := s.Mirror.Log().Next(ctx, schemas.LogSubject(name, schemas.TopicDecision), sequence)
		if err != nil {
			return nil, err
		} else if sequence == 0 || message.Sequence != sequence {
			return nil, api.Errorf(api.NotFound, "the log has no decision of %s at sequence %d", name, sequence)
		}
		at = message.Stored
	}
	if !at.IsZero() {
		if !s.explanations.enter(ctx, 10*time.Second) {
			return nil, api.Errorf(codeBusy, "the server is busy with other explanations; try again soon")
		}
		defer s.explanations.leave()
	}
	return api.Explain(ctx, s.Mirror, name, at)
}

// A targetGroup is an entry of Prometheus's HTTP service discovery.
type targetGroup struct {
	Targets []string          `json:"targets"`
	Labels  map[string]string `json:"labels"`
}

func (s *Server) getTargets(r *http.Request) (any, error) {
	var passing, failing []targetGroup
	err := api.Read(s.Mirror, r.PathValue("group"), func(r *group.Replica, _ schemas.LogTime) {
		for _, i := range r.Roster.Instances {
			if i.State != schemas.Running || i.Address == "" {
				continue
			}
			target := targetGroup{
				Targets: []string{net.JoinHostPort(i.Address, strconv.Itoa(r.Spec.ServingPort(&i.Instance)))},
				Labels: map[string]string{
					"__meta_tideline_group": r.Name, "__meta_tideline_instance": i.Name,
					"__meta_tideline_zone": i.Zone, "__meta_tideline_template": i.Template,
				},
			}
			if i.Serving() {
				passing = append(passing, target)
			} else {
				failing = append(failing, target)
			}
		}
	})
	if len(passing) == 0 {
		return failing, err // the check itself may be what is broken
	}
	return passing, err
}

package actuator

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/schemas"
)

const (
	attachTimeout = 5 * time.Minute
	// deleteTimeout is what a delete may take beyond its grace.
	deleteTimeout = 10 * time.Minute
)

// callProvider starts the calls that logged states ask for.
func (s *step) callProvider() {
	if !s.due(s.limited.until) {
		return
	}
	for i := range s.members {
		if m := &s.members[i]; !m.changed && m.calling == "" {
			if call, needed := s.callFor(m); needed {
				s.start(m.job, call)
			}
		}
	}
	if len(s.jobs) <= len(s.members) && len(s.event.Changes) == 0 {
		return
	}
	logged := make(map[string]bool, len(s.members))
	for i := range s.members {
		logged[s.members[i].Incarnation] = s.members[i].State != schemas.Deleted
	}
	for _, incarnation := range slices.Sorted(maps.Keys(s.jobs)) {
		switch j := s.jobs[incarnation]; {
		case logged[incarnation] || j.calling != "":
		case j.stray == nil || j.result != nil || s.state.Templates.ByID[j.stray.Template] == nil:
			delete(s.jobs, incarnation)
		case !s.state.Paused:
			call := *j.stray
			call.Timeout = deleteTimeout
			s.start(j, call)
		}
	}
}

func (s *step) callFor(m *member) (call Call, needed bool) {
	if m.State == schemas.Starting || m.State == schemas.Running && m.Attached || m.State == schemas.Deleted {
		return call, false
	}
	call.Template = s.template(m)
	traits := s.traits(call.Template)
	switch {
	case m.State == schemas.Creating && !s.state.Paused && s.mayCreate(m) && (!m.untried || !s.zoneClosed(m.Zone)):
		call.Op, call.Timeout = OpCreate, traits.CreateTimeout
	case m.State == schemas.Running && traits.Balancer:
		call.Op, call.Timeout = OpAttach, attachTimeout
	case m.State == schemas.Draining && traits.Balancer && m.Ready && !m.detached:
		call.Op, call.Timeout = OpDetach, max(m.Deadline.Sub(s.now), leastGrace)
	case m.State == schemas.Deleting && !s.state.Paused:
		call.Op, call.Grace = OpDelete, max(m.Deadline.Sub(m.Since), leastGrace)
		call.Timeout = call.Grace + deleteTimeout
	default:
		return call, false
	}
	call.Instance = provider.Instance{
		Identity: provider.Identity{Name: m.Name, Incarnation: m.Incarnation, Installation: cmp.Or(m.Installation, s.installation)},
		Template: m.Template, ID: m.ID, Zone: m.Zone, Address: m.Address, Port: m.Port,
	}
	return call, true
}

// mayCreate is false while a recreated instance waits out its earlier failures.
func (s *step) mayCreate(m *member) bool {
	return m.Since < s.nudged || s.due(m.Since.Add(recreateWait(m.Failures)))
}

func (s *step) start(j *job, call Call) {
	pool := s.pool(call.Op)
	if j.failing == call.Op && !s.due(j.retryAt) || *pool >= s.traits(call.Template).Parallel {
		return
	}
	*pool++
	j.calling, j.detached, j.untried, call.Began = call.Op, false, false, s.now
	s.plan.Calls = append(s.plan.Calls, call)
}

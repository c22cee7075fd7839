package actuator

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

const (
	// repairDrain is short, since a broken instance may never finish its work.
	repairDrain = 15 * time.Second
	// leastGrace is what an instance gets to shut down when its deadline has passed.
	leastGrace = 5 * time.Second
	// An instance that fails within earlyFailure of starting counts as a failed start.
	earlyFailure = 2 * time.Minute
	// maxCreateFailures of unknown outcome, and the incarnation is deleted in case it is half made.
	maxCreateFailures = 6
	// An agent that has been quiet for agentGone confirms a listing that lacks its instance.
	agentGone = 3
)

// advance moves an instance along its own life, whatever the size of the group.
func (s *step) advance(m *member) {
	result := m.result
	m.result = nil
	if result != nil && result.Op == OpAttach && m.State == schemas.Running {
		m.Attached, m.changed = true, true
	}
	switch m.State {
	case schemas.Creating:
		s.advanceCreating(m, result)
	case schemas.Starting, schemas.Running:
		s.advanceRunning(m)
	case schemas.Draining:
		s.advanceDraining(m)
	case schemas.Deleting:
		if result != nil && result.Op == OpDelete {
			s.deleted(m)
		} else if m.Recreate && m.failing == OpDelete && s.unseen(s.template(m), m.Zone) {
			// Its name stays taken until the zone is back, so the group makes up for it under another.
			m.Recreate, m.changed = false, true
		}
	case schemas.Deleted:
	}
}

func (s *step) advanceCreating(m *member, result *Result) {
	switch {
	case result != nil && result.Err != nil:
		kind, _ := provider.Classify(result.Err)
		wrong := kind == provider.Invalid || kind == provider.NoTarget
		if !wrong || !s.failRollout(m, "was refused: "+errorText(result.Err)) {
			s.refuse(m.Zone, result.Err)
		}
		s.giveUp(m, errorText(result.Err))
	case result != nil:
		created := &result.Created
		delete(s.refusals, m.Zone)
		m.ID, m.Address, m.Port, m.Zone, m.Started = created.ID, created.Address, created.Port, cmp.Or(created.Zone, m.Zone), max(1, s.now)
		m.stopped, m.stopDetail = created.Stopped, created.Detail
		s.move(m, schemas.Starting, "")
		s.advanceRunning(m)
	case m.calling != "" || s.state.Paused:
	case m.failing == OpCreate && m.failures >= maxCreateFailures:
		s.repair(m, schemas.CauseNeverReady, "could not be created: "+m.why)
	case m.Template != s.templateFor(m.Cause):
		// It is waiting to be made from a template that has since been dropped.
		m.Failures, m.Recreate = 0, true
		s.move(m, schemas.Deleting, "its template changed")
	case !m.untried || !s.zoneClosed(m.Zone) || !s.mayCreate(m):
	case !m.healing():
		s.giveUp(m, "not tried, since the provider is refusing creates there")
	case slices.ContainsFunc(s.zones(m.Template), func(zone string) bool { return !s.zoneClosed(zone) }):
		if zone, open := s.placer(m.Template).next(); open {
			m.Zone, m.changed = zone, true
		}
	}
}

// healing says that the instance stands in for one that failed its check, and has yet to pass its own.
// It keeps that cause whatever else befalls it, since the cause is what counts it against the limit on repairs.
func (m *member) healing() bool { return m.Cause == schemas.CauseUnhealthy && !m.Ready }

// giveUp ends an incarnation that the provider will not create.
func (s *step) giveUp(m *member, why string) {
	last, healing := m.Instance.Instance, m.healing()
	m.Cause = schemas.CauseRefused
	if s.end(m, why); healing {
		s.recreate(m, &last)
	}
}

func (s *step) advanceRunning(m *member) {
	news, known := s.news(m)
	if !m.Reported && news.Reporting {
		m.Reported, m.changed = true, true
	}
	if m.Health.Failing() {
		s.failRollout(m, "fails its health check")
	}
	if s.rollout() != nil && m.State == schemas.Running && s.unused(m, s.lastNews(m)) && s.due(m.Since.Add(s.state.Spec.StartupTimeout())) {
		s.failRollout(m, "gets no traffic from the load balancer")
	}
	if m.vanished {
		s.look(time.Second)
	}
	switch {
	case s.state.Paused:
	case m.stopped:
		s.repair(m, schemas.CauseStopped, cmp.Or(providerText(m.stopDetail), "stopped"))
		return
	case m.vanished && known && (!news.Reporting || news.AgeSec >= agentGone):
		// An agent that still reports shows that the listing is what is wrong.
		s.repair(m, schemas.CauseStopped, "vanished from the provider")
		return
	case m.Repair && m.Health.Failing():
		s.repair(m, schemas.CauseUnhealthy, cmp.Or(m.HealthDetail, "fails its health check"))
		return
	}
	if !m.Reported && s.state.NeedsAgents() {
		s.lookSoon(m.Started)
	}
	if m.State == schemas.Starting {
		s.advanceStarting(m)
	}
}

func (s *step) advanceStarting(m *member) {
	checked := s.state.Spec.AutoHealing != nil
	switch timeout := s.state.Spec.StartupTimeout(); {
	case checked && m.Health == schemas.Healthy, !checked && (m.Reported || !s.state.NeedsAgents()):
		m.Ready = true
		s.move(m, schemas.Running, "")
	case s.state.Paused:
	case checked:
		// The health agent asks for repairs, a few at a time, but only of those that it can check.
		if timeout = max(timeout, s.state.Spec.AutoHealing.InitialDelay()); m.Address == "" && s.due(m.Started.Add(timeout)) {
			s.repair(m, schemas.CauseNeverReady, fmt.Sprintf("it had no address to check within %s", timeout))
		}
	case s.due(m.Started.Add(timeout)) && s.hearing(timeout):
		s.repair(m, schemas.CauseNeverReady, fmt.Sprintf("its agent did not report within %s", timeout))
	}
}

// repair removes an instance in order to create it again under the same name.
func (s *step) repair(m *member, cause schemas.Cause, why string) {
	if early := !m.Ready || s.now.Sub(m.Started) < earlyFailure; early {
		m.Failures++
		s.failRollout(m, "failed: "+why)
	} else {
		m.Failures = 0
	}
	healing := m.healing()
	m.Recreate = true
	if s.remove(m, cause, why); healing {
		m.Cause = schemas.CauseUnhealthy
	}
}

// remove starts a drain, or goes straight to the delete where nothing runs.
func (s *step) remove(m *member, cause schemas.Cause, why string) {
	timeout := s.state.Spec.DrainTimeout()
	if cause == schemas.CauseUnhealthy || cause == schemas.CauseNeverReady {
		timeout = min(timeout, repairDrain)
	}
	m.Cause, m.Deadline, m.Attached = cause, s.now.Add(timeout), false
	if m.State == schemas.Creating || cause == schemas.CauseStopped {
		m.Deadline = s.now.Add(leastGrace)
		s.move(m, schemas.Deleting, why)
		return
	}
	s.move(m, schemas.Draining, why)
}

// restore puts a draining instance back into service.
func (s *step) restore(m *member, why string) {
	m.Cause, m.Deadline, m.Recreate = schemas.CauseResize, 0, false
	if s.move(m, schemas.Starting, why); m.Ready {
		m.State = schemas.Running
	}
	if m.calling == OpDetach {
		s.plan.Cancel = append(s.plan.Cancel, m.Incarnation)
	}
}

func (s *step) advanceDraining(m *member) {
	optional := m.Cause == schemas.CauseResize || m.Cause == schemas.CauseReplace
	if optional && m.ProtectedUntil > s.now && !s.state.Deleting {
		s.restore(m, "an operator protected it")
		return
	}
	// A larger size that has been asked for, and not yet decided on, may need it again.
	if asked := s.state.Request; s.state.Paused || m.Cause == schemas.CauseResize && asked != nil && *asked > s.state.Target {
		return
	}
	s.lookSoon(m.Since)
	note := m.Note
	switch {
	case m.stopped, s.drained(m):
	case s.due(m.Deadline):
		note = fmt.Sprintf("its drain was cut short after %s", s.now.Sub(m.Since).Round(time.Second))
	default:
		return
	}
	m.Deadline = max(m.Deadline, s.now.Add(leastGrace))
	s.move(m, schemas.Deleting, note)
}

func (s *step) drained(m *member) bool {
	if m.Ready && (!s.due(min(m.Deadline, m.Since.Add(s.state.Spec.DrainDelay()))) || s.traits(s.template(m)).Balancer && !m.detached) {
		return false
	}
	news, known := s.news(m)
	if !known || s.view.asked <= m.Since {
		return false
	}
	// A collector that has just started has yet to hear from the balancer.
	if live := s.view.live; m.Ready && s.usesHAProxy() && live.Balancers == 0 && !longListening(live) {
		return false
	}
	return !news.Busy && !news.Protected && !news.Up && news.Connections == 0
}

func (s *step) deleted(m *member) {
	last := m.Instance.Instance
	if s.end(m, last.Note); last.Recreate {
		s.recreate(m, &last)
	}
}

// recreate puts a new incarnation in the place of one that has ended.
func (s *step) recreate(m *member, last *schemas.Instance) {
	if s.state.Deleting {
		return
	}
	next := s.newRecord(last.Name, last.Cause, last.Zone)
	next.Failures, next.Note = last.Failures, last.Note
	if !s.zoneUsable(next.Template, next.Zone) {
		next.Zone, _ = s.placer(next.Template).next()
	}
	*m = member{Instance: group.Instance{Instance: next}, job: s.job(next.Incarnation), changed: true}
}

// end logs that an incarnation is gone. It stays among the members, as Deleted, until the step is over.
func (s *step) end(m *member, note string) {
	m.Recreate = false
	s.move(m, schemas.Deleted, note)
	s.event.Changes = append(s.event.Changes, m.Instance.Instance)
	if m.changed = false; m.calling == "" {
		delete(s.jobs, m.Incarnation)
	}
}

func (s *step) add(record schemas.Instance) {
	s.members = append(s.members, member{Instance: group.Instance{Instance: record}, job: s.job(record.Incarnation), changed: true})
}

func counts(m *member) bool { return m.Counts() }

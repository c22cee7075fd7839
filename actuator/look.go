package actuator

import (
	"time"

	"github.com/tideline/tideline/schemas"
)

const (
	// A live view is acted on for viewLife, and the collector needs settling seconds to hear from the agents.
	viewLife = 5 * time.Second
	settling = 3
	// balancerWatch is how often a group behind HAProxy is checked for instances that get no traffic.
	balancerWatch = 15 * time.Second
)

// look asks that the live view be no older than every.
func (s *step) look(every time.Duration) {
	if s.lookEvery == 0 || every < s.lookEvery {
		s.lookEvery = every
	}
}

// lookSoon looks often for something that has just begun, and less often the longer it takes.
func (s *step) lookSoon(since schemas.LogTime) {
	s.look(min(max(s.now.Sub(since)/20, 250*time.Millisecond), 3*time.Second))
}

func (s *step) scheduleLook() {
	if s.usesHAProxy() {
		s.look(balancerWatch)
	}
	if s.lookEvery == 0 || s.view.asking {
		return
	}
	// A large group's view is large, and a slow answer means a busy bus, which more questions would choke.
	every := max(s.lookEvery, min(max(time.Duration(len(s.members))*time.Millisecond/4, 10*s.view.took), 3*time.Second))
	if !s.view.answered || s.due(s.view.asked.Add(every)) {
		s.view.asking = true
		s.plan.Calls = append(s.plan.Calls, Call{Op: OpLook, Began: s.now})
	}
}

func (s *step) usesHAProxy() bool {
	return s.state.Spec.LoadBalancer != nil && s.state.Spec.LoadBalancer.HAProxy != nil
}

func (s *step) viewFresh() bool { return s.view.live != nil && s.now.Sub(s.view.asked) <= viewLife }

// news is what the collector knows of an instance. It is not known if the
// collector has not answered, or may not yet have heard from the instance's agent.
func (s *step) news(m *member) (news schemas.LiveInstance, known bool) {
	if !s.viewFresh() {
		return news, false
	}
	live := s.view.live
	if found := live.Instances[m.Name]; found.Incarnation == m.Incarnation {
		news = found
	}
	// An agent that was heard and is now leaving or silent has an entry that is not Reporting.
	heard := news.Reporting || news.Incarnation != "" && live.Balancers == 0
	return news, heard || longListening(live) || !m.Reported && live.ListeningSec >= settling
}

func longListening(live *schemas.Live) bool {
	return time.Duration(live.ListeningSec)*time.Second >= schemas.Freshness
}

// hearing says whether an agent's silence is its own: the collector has been
// listening, and has not lost every agent that it used to hear.
func (s *step) hearing(period time.Duration) bool {
	if !s.viewFresh() || time.Duration(s.view.live.ListeningSec)*time.Second < min(period, schemas.Freshness) {
		return false
	}
	if s.cutOff == nil {
		s.cutOff = new(s.lostEveryAgent())
	}
	return !*s.cutOff
}

func (s *step) lostEveryAgent() (lost bool) {
	for i := range s.members {
		if m := &s.members[i]; m.Reported && m.InService() {
			if news, _ := s.news(m); news.Reporting {
				return false
			}
			lost = true
		}
	}
	return lost
}

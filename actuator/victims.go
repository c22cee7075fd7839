package actuator

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tideline/tideline/schemas"
)

// The classes of the removal order. Within one, the fullest zone goes first.
const (
	classBroken = iota
	classStarting
	classUnused
	classOutdated
	classServing
	classes
)

type candidate struct {
	*member
	busy int
	load float64
	// paid is how much of the billing period that it has started remains.
	paid time.Duration
}

func compareCandidates(a, b candidate) int {
	return cmp.Or(a.busy-b.busy, cmp.Compare(a.load, b.load), cmp.Compare(a.paid, b.paid),
		cmp.Compare(b.Started, a.Started), strings.Compare(a.Name, b.Name))
}

func (s *step) protected(m *member) bool {
	news, _ := s.news(m)
	return m.InService() && !m.stopped && (news.Protected || !s.due(m.ProtectedUntil))
}

// victims picks up to n of the eligible members, in the removal order. It
// spares those that are protected, and picks none until it knows which are.
func (s *step) victims(n int, eligible func(*member) bool) (victims []*member) {
	s.look(time.Second)
	var queues [classes]map[string][]candidate
	fullness := map[string]int{}
	for i := range s.members {
		m := &s.members[i]
		if m.Counts() {
			fullness[m.Zone]++
		}
		news, known := s.news(m)
		class := s.class(m, news)
		// To wait for news of a broken one would have a working one go in its place.
		if !eligible(m) || !known && m.State != schemas.Creating && class != classBroken || s.protected(m) {
			continue
		}
		if queues[class] == nil {
			queues[class] = map[string][]candidate{}
		}
		queues[class][m.Zone] = append(queues[class][m.Zone], s.candidate(m, news))
	}
	if !s.viewFresh() && (s.view.live != nil || !s.view.answered) {
		return nil // an answer is on its way, and may change the order
	}
	for _, byZone := range queues {
		for _, queue := range byZone {
			slices.SortFunc(queue, compareCandidates)
		}
		for len(victims) < n && len(byZone) > 0 {
			zone := slices.MinFunc(slices.Collect(maps.Keys(byZone)), func(a, b string) int {
				return cmp.Or(fullness[b]-fullness[a], compareCandidates(byZone[a][0], byZone[b][0]))
			})
			victims = append(victims, byZone[zone][0].member)
			fullness[zone]--
			if byZone[zone] = byZone[zone][1:]; len(byZone[zone]) == 0 {
				delete(byZone, zone)
			}
		}
	}
	return victims
}

func (s *step) class(m *member, news schemas.LiveInstance) int {
	switch {
	case !m.InService() || m.stopped || m.missed > 0 && !news.Reporting || m.Health.Failing():
		return classBroken
	case m.State != schemas.Running:
		return classStarting
	case s.unused(m, news):
		return classUnused
	case m.Template != s.state.Templates.ForNew():
		return classOutdated
	}
	return classServing
}

// unused says that the instance is ready, but that its balancer sends it nothing.
func (s *step) unused(m *member, news schemas.LiveInstance) bool {
	if s.traits(s.template(m)).Balancer {
		return !m.Attached
	}
	return s.usesHAProxy() && s.view.live != nil && s.view.live.Balancers > 0 && !news.Up
}

func (s *step) candidate(m *member, news schemas.LiveInstance) candidate {
	c := candidate{member: m, load: float64(news.Connections)}
	if news.Busy {
		c.busy = 1
	}
	signal, target := schemas.SignalCPU, 1.0
	if decision := s.state.Decision; decision != nil {
		for _, need := range decision.Signals {
			if _, reported := news.Values[need.Signal]; need.Leading && reported {
				signal, target = need.Signal, need.Target
			}
		}
	}
	if value, reported := news.Values[signal]; reported {
		c.load = value / target
	}
	if period := s.traits(s.template(m)).BillingPeriod; period > 0 {
		// Loads are never exactly equal, so only a clear difference outranks the bill.
		c.load, c.paid = math.Round(c.load*2), period-s.now.Sub(m.Started)%period
	}
	return c
}

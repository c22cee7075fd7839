package actuator

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tideline/tideline/schemas"
)

// resize brings the number of instances to the target size.
func (s *step) resize() {
	if s.state.Deleting {
		s.removeAll()
		return
	}
	target, have := s.state.Target, s.count(counts)
	if s.state.Paused || len(s.foreign) > 0 {
		return
	}
	if have < target {
		s.create(target-have, schemas.CauseResize)
	}
	// While a size has been asked for and not yet decided on, the target may be about to rise.
	if s.state.Request != nil {
		return
	}
	if surplus := s.count(counts) - target - s.surge(); surplus > 0 {
		s.shrink(surplus)
	} else {
		s.roll()
	}
}

// recall makes up a shortfall from the draining instances, which are back at once and cost nothing new.
func (s *step) recall() {
	short := s.state.Target - s.count(counts)
	for i := 0; i < len(s.members) && short > 0; i++ {
		m := &s.members[i]
		if m.State == schemas.Draining && m.Cause == schemas.CauseResize && !m.stopped && m.missed == 0 && !m.Health.Failing() {
			s.restore(m, "the group needs it again")
			short--
		}
	}
}

func (s *step) removeAll() {
	for i := range s.members {
		if m := &s.members[i]; m.InService() && !s.state.Paused {
			s.remove(m, schemas.CauseGroupDelete, "")
		}
	}
}

func (s *step) shrink(surplus int) {
	// A drain that had to queue for its call to the balancer could reach its deadline while it still gets requests.
	if traits := s.traits(s.state.Templates.ForNew()); traits.Balancer {
		leaving := s.count(func(m *member) bool { return m.State == schemas.Draining && m.Ready && !m.detached })
		if surplus = min(surplus, traits.Parallel-leaving); surplus <= 0 {
			return
		}
	}
	victims := s.victims(surplus, counts)
	for _, m := range victims {
		if m.InService() {
			s.remove(m, schemas.CauseResize, "")
		}
		m.Recreate, m.changed = false, true
	}
	switch {
	case len(victims) == surplus || !s.view.answered || s.view.live != nil && !s.viewFresh():
	case s.view.live == nil:
		s.blocked = "the collector does not answer, so it is not known which are busy"
	case s.count(func(m *member) bool { return m.Counts() && s.protected(m) }) > 0:
		s.blocked = "the rest are protected"
	}
}

// create logs up to n new instances, as far as the zones will take them.
func (s *step) create(n int, cause schemas.Cause) {
	template := s.templateFor(cause)
	placer := s.placer(template)
	taken := make(map[string]bool, len(s.members))
	for i := range s.members {
		taken[s.members[i].Name] = true
	}
	for range n {
		zone, ok := placer.next()
		if !ok {
			return
		}
		name := s.newName()
		for taken[name] {
			name = s.newName()
		}
		taken[name] = true
		s.add(s.newRecord(name, cause, zone))
	}
}

func (s *step) templateFor(cause schemas.Cause) string {
	if cause == schemas.CauseReplace && s.rollout() != nil {
		return s.state.Templates.Applied
	}
	return s.state.Templates.ForNew()
}

func (s *step) newRecord(name string, cause schemas.Cause, zone string) schemas.Instance {
	incarnation := s.token(12)
	s.job(incarnation).untried = true
	return schemas.Instance{
		Name: name, Incarnation: incarnation, State: schemas.Creating, Since: s.now, Cause: cause,
		Template: s.templateFor(cause), Zone: zone,
	}
}

func (s *step) newName() string {
	const suffix, longest = 5, 63
	return s.state.Name[:min(len(s.state.Name), longest-suffix-1)] + "-" + s.token(suffix)
}

func (c *Core) token(length int) string {
	const alphabet = "0123456789bcdfghjkmnpqrstvwxz" // no vowels, so no words
	token := make([]byte, length)
	for i := range token {
		token[i] = alphabet[c.random.IntN(len(alphabet))]
	}
	return string(token)
}

func (s *step) zones(template string) []string {
	if len(s.state.Spec.Zones) > 0 {
		return s.state.Spec.Zones
	} else if zones := s.traits(template).Zones; len(zones) > 0 {
		return zones
	}
	return []string{""}
}

func (s *step) zoneClosed(zone string) bool {
	r := s.refusals[zone]
	return r != nil && !s.due(r.until) || s.unseen(s.state.Templates.ForNew(), zone)
}

func (s *step) zoneUsable(template, zone string) bool {
	return slices.Contains(s.zones(template), zone) && !s.zoneClosed(zone)
}

// A placer hands out the emptiest zone that is open.
type placer []zoneRoom

type zoneRoom struct {
	name string
	size int
	// room is how many more it may take: one at a time after a refusal, until a create succeeds.
	room int
}

func (s *step) placer(template string) placer {
	var p placer
	for _, name := range s.zones(template) {
		zone := zoneRoom{name: name, room: schemas.MaxGroupSize}
		zone.size = s.count(func(m *member) bool { return m.Counts() && m.Zone == name })
		if s.zoneClosed(name) {
			zone.room = 0
		} else if s.refusals[name] != nil {
			zone.room = 1 - s.count(func(m *member) bool { return m.State == schemas.Creating && m.Zone == name })
		}
		p = append(p, zone)
	}
	return p
}

// next returns the emptiest zone and false if none is open.
func (p placer) next() (string, bool) {
	closed := func(z zoneRoom) int { return 1 - min(1, max(0, z.room)) }
	slices.SortFunc(p, func(a, b zoneRoom) int {
		return cmp.Or(closed(a)-closed(b), a.size-b.size, strings.Compare(a.name, b.name))
	})
	p[0].size++
	p[0].room--
	return p[0].name, p[0].room >= 0
}

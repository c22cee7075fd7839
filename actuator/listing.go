package actuator

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/schemas"
)

const (
	listTimeout = 2 * time.Minute
	// recheck is how soon a listing that lacks an instance is checked by another.
	recheck = 5 * time.Second
	// partialPatience is how long balancers wait after a restore for a place that cannot be listed.
	partialPatience = 10 * time.Minute
)

// A listing is the polling of one template's provider.
type listing struct {
	calling bool
	next    schemas.LogTime
	// staggered says that the first, random, interval has begun.
	staggered bool
	// unread is a successful result that no step has seen.
	unread *Result
	// known says that one has been read. The last began at began and showed own of this installation's instances.
	known bool
	began schemas.LogTime
	own   int
	// unseen are the zones of the group or its instances that the last said nothing of, and whyUnseen the first reason.
	unseen    []string
	whyUnseen string

	failures int
	kind     provider.Kind
	why      string
}

func (l *listing) done(result Result, now schemas.LogTime) {
	l.calling = false
	kind, _ := provider.Classify(result.Err)
	switch {
	case result.Err == nil || errors.As(result.Err, new(*provider.Unseen)):
		l.unread, l.failures, l.why = &result, 0, ""
	case kind == provider.RateLimit:
		l.next = now
	default:
		// A failed listing is not an empty group: it says nothing at all.
		l.failures++
		l.kind, l.why = kind, cmp.Or(l.why, errorText(result.Err))
		l.next = now.Add(backoff(2*time.Second, 2, l.failures, maxProviderWait))
	}
}

func (s *step) listed() bool {
	l := s.listings[s.state.Templates.ForNew()]
	return l != nil && l.known
}

// listedWhole says that every place has been listed, or has been waited for long enough.
func (s *step) listedWhole() bool {
	whole := true
	for _, l := range s.listings {
		whole = whole && l.known && len(l.unseen) == 0
	}
	return s.listed() && (whole || s.due(s.began.Add(partialPatience)))
}

// scheduleListings polls each template in use, since two may lead to different places.
func (s *step) scheduleListings() {
	used := map[string]bool{s.state.Templates.ForNew(): true}
	for i := range s.members {
		used[s.template(&s.members[i])] = true
	}
	maps.DeleteFunc(s.listings, func(template string, l *listing) bool { return !used[template] && !l.calling })
	for _, template := range slices.Sorted(maps.Keys(used)) {
		l := s.listings[template]
		if l == nil {
			l = new(listing)
			s.listings[template] = l
		}
		if !l.calling && s.due(max(l.next, s.limited.until)) {
			interval := s.traits(template).ListInterval
			if !l.staggered {
				// A restart lists every group at once. One longer wait, by a random amount, keeps that from recurring.
				l.staggered, interval = true, interval+time.Duration(s.random.Int64N(int64(interval)))
			}
			l.calling, l.next = true, s.now.Add(interval)
			s.plan.Calls = append(s.plan.Calls, Call{Op: OpList, Template: template, Timeout: listTimeout, Began: s.now})
		}
	}
}

func (s *step) readListings() {
	for _, template := range slices.Sorted(maps.Keys(s.listings)) {
		if l := s.listings[template]; l.unread != nil {
			s.readListing(l, l.unread)
			l.unread = nil
		}
	}
}

func (s *step) readListing(l *listing, result *Result) {
	own := make(map[string]*provider.Instance, len(result.Listed))
	var foreign []string
	for i := range result.Listed {
		switch listed := &result.Listed[i]; {
		case !schemas.ValidName(listed.Name) || listed.Incarnation == "" || listed.Installation == "":
			// Tideline never labels an instance so.
		case listed.Installation == s.installation || slices.Contains(s.state.Adopted, listed.Installation):
			own[listed.Incarnation] = listed
		case !listed.Stopped:
			foreign = append(foreign, listed.Installation)
		}
	}
	l.known, l.began, l.own = true, result.Began, len(own)
	s.noteUnseen(l, result)
	// A group that has instances of its own already lives beside the others.
	if s.foreign = nil; len(s.members) == 0 && !s.state.IgnoreForeign && !s.state.Deleting {
		slices.Sort(foreign)
		s.foreign = slices.Compact(foreign)
	}

	lag := s.traits(result.Template).ListingLag
	unknown, byName := maps.Clone(own), make(map[string]int, len(s.members))
	running := 0
	for i := range s.members {
		m := &s.members[i]
		listed := own[m.Incarnation]
		delete(unknown, m.Incarnation)
		if byName[m.Name] = i; listed != nil && !listed.Stopped && m.State != schemas.Deleting {
			running++
		}
		// A listing that began before the create returned says nothing of it.
		if s.template(m) == result.Template && m.State != schemas.Creating && m.Started < result.Began {
			s.compare(m, listed, l, lag)
		}
	}
	if len(unknown) == 0 {
		return
	}
	s.sweep(unknown, result.Template)
	adopted := 0
	for _, listed := range slices.SortedFunc(maps.Values(unknown), func(a, b *provider.Instance) int {
		return strings.Compare(a.Name+a.Incarnation, b.Name+b.Incarnation)
	}) {
		if s.adopt(listed, own, byName) {
			adopted++
		}
	}
	if adopted > 0 {
		s.event.Found = max(s.event.Found, min(running+adopted, schemas.MaxGroupSize))
	}
}

// noteUnseen passes over an outage in a zone that the group has nothing to do with.
func (s *step) noteUnseen(l *listing, result *Result) {
	l.unseen = nil
	if partial, ok := errors.AsType[*provider.Unseen](result.Err); ok {
		zones := s.zones(result.Template) // where they have no name, an instance may be anywhere
		l.unseen = slices.DeleteFunc(slices.Clone(partial.Zones), func(zone string) bool {
			return zones[0] != "" && !slices.Contains(zones, zone) && s.count(func(m *member) bool { return m.Zone == zone }) == 0
		})
		l.whyUnseen = cmp.Or(l.whyUnseen, errorText(partial))
	}
	if len(l.unseen) == 0 {
		l.whyUnseen = ""
	}
}

// unseen says that the template's last listing could not see the zone.
func (s *step) unseen(template, zone string) bool {
	l := s.listings[template]
	return l != nil && slices.Contains(l.unseen, zone)
}

func (s *step) compare(m *member, listed *provider.Instance, l *listing, lag time.Duration) {
	if listed == nil && len(l.unseen) > 0 && (m.Zone == "" || slices.Contains(l.unseen, m.Zone)) {
		m.missed, m.vanished = 0, false
		return
	}
	if listed == nil {
		if m.missed++; m.missed == 1 {
			m.missingSince, l.next = l.began, min(l.next, s.now.Add(max(recheck, lag)))
		}
		m.vanished = m.missed > 1 && l.began.Sub(m.missingSince) >= lag
		return
	}
	m.missed, m.vanished, m.stopped, m.stopDetail = 0, false, listed.Stopped, listed.Detail
	if m.InService() && !listed.Stopped && listed.Address != "" && listed.Address != m.Address {
		m.Address, m.Note, m.changed = listed.Address, "its address changed", true
	}
}

// sweep takes the incarnations that the log has deleted out of unknown, and marks them for another delete.
func (s *step) sweep(unknown map[string]*provider.Instance, template string) {
	for _, tombstone := range s.state.Roster.Tombstones {
		if listed := unknown[tombstone.Incarnation]; listed != nil {
			s.job(listed.Incarnation).stray = &Call{Op: OpDelete, Template: template, Instance: *listed, Grace: leastGrace}
			delete(unknown, tombstone.Incarnation)
		}
	}
}

// adopt enters an instance that the log has never heard of, which means that
// the log is older than the fleet. One that has stopped, or that has the name
// of a running one, is logged as deleted instead, for the next listing to sweep.
func (s *step) adopt(listed *provider.Instance, own map[string]*provider.Instance, byName map[string]int) bool {
	record := schemas.Instance{
		Name: listed.Name, Incarnation: listed.Incarnation, State: schemas.Running, Since: s.now, Cause: schemas.CauseAdopted,
		Template: listed.Template, Zone: listed.Zone, ID: listed.ID, Address: listed.Address, Port: listed.Port,
		Started: max(1, s.now), Ready: true,
	}
	if listed.Installation != s.installation {
		// Its agent reports to the other installation, so it counts as outdated.
		record.Installation, record.Template = listed.Installation, ""
	}
	at, taken := byName[listed.Name]
	if taken && s.members[at].Incarnation == listed.Incarnation {
		return false // another template's listing has just shown it
	}
	if taken && s.unseen(s.template(&s.members[at]), s.members[at].Zone) {
		return false // which of the two runs is not yet known
	}
	if taken {
		rival := own[s.members[at].Incarnation]
		taken = rival != nil && !rival.Stopped && s.members[at].State != schemas.Deleting
		if !taken && !listed.Stopped {
			s.end(&s.members[at], "the provider has a later incarnation")
		}
	}
	if taken || listed.Stopped {
		record.State, record.Cause = schemas.Deleted, schemas.CauseStray
		s.event.Changes = append(s.event.Changes, record)
		return false
	}
	byName[listed.Name] = len(s.members)
	s.add(record)
	return true
}

// finishDeletion ends a deleted group once a listing that could not have missed a create shows nothing.
func (s *step) finishDeletion() {
	if !s.state.Deleting || len(s.members) > 0 || s.inFlight != (pools{}) {
		return
	}
	template := s.state.Templates.ForNew()
	l, sure := s.listings[template], schemas.LogTime(0)
	if s.doubt > 0 {
		// One lag for the create to take effect, and one for it to show.
		sure = s.doubt.Add(2 * s.traits(template).ListingLag)
	}
	if l.own == 0 && len(l.unseen) == 0 && l.began >= sure {
		s.event.Gone = true
	} else if l.failures == 0 {
		l.next = min(l.next, max(sure, l.began.Add(recheck)))
	}
}

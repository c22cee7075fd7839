package actuator

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/schemas"
)

// registering is how long a ready instance may go without traffic before that is reported.
const registering = 30 * time.Second

// report sets the plan's event, if the step has news for the log.
func (s *step) report() {
	event := &s.event
	for i := range s.members {
		if m := &s.members[i]; m.changed {
			event.Changes = append(event.Changes, m.Instance.Instance)
		}
	}
	event.StatusDetails, event.Foreign = s.state.ActuatorStatus, s.state.Foreign
	// A new writer leaves the last one's status standing until it knows better.
	if l := s.listings[s.state.Templates.ForNew()]; l.known || l.failures > 0 || s.limited.why != "" {
		event.StatusDetails, event.Foreign = s.status(), s.foreign
	}
	event.Listed = s.state.Unlisted && s.listedWhole()
	if len(event.Changes) > 0 || event.Rollout != nil || event.Gone || event.Listed ||
		!slices.Equal(event.StatusDetails, s.state.ActuatorStatus) || !slices.Equal(event.Foreign, s.state.Foreign) {
		s.plan.Event = event
	}
}

type statusList []schemas.StatusDetail

func (l *statusList) add(kind schemas.StatusType, format string, args ...any) {
	*l = append(*l, schemas.StatusDetail{Type: kind, Message: fmt.Sprintf(format, args...)})
}

func (s *step) status() []schemas.StatusDetail {
	var list statusList
	if len(s.foreign) > 0 {
		list.add(schemas.ForeignInstances, "Instances of a group of this name belong to installation %s, so none is created. "+
			"Take them over with: tideline adopt %s, or add --ignore to run beside them.", strings.Join(s.foreign, ", "), s.state.Name)
	}
	s.reportRefusals(&list)
	before := len(list)
	if s.reportProvider(&list); s.state.Deleting && len(list) > before && s.limited.why == "" {
		list.add(schemas.ProviderFailing, "The deletion waits for the provider. To forget the group now, and leave any instances "+
			"that it has running: tideline delete %s --keep-instances", s.state.Name)
	}
	s.reportInstances(&list)
	if s.blocked != "" {
		list.add(schemas.ScaleInBlocked, "The group is above its target size, and %s.", s.blocked)
	}
	return list
}

func (s *step) reportRefusals(list *statusList) {
	if len(s.refusals) == 0 {
		return
	}
	satisfied := s.count(func(m *member) bool { return m.Counts() && m.State != schemas.Creating }) >= s.state.Target && s.rollout() == nil
	maps.DeleteFunc(s.refusals, func(_ string, r *refusal) bool { return satisfied && s.due(r.until) })
	zones := s.zones(s.state.Templates.ForNew())
	everywhere := len(zones) > 1 && !slices.ContainsFunc(zones, func(zone string) bool {
		return s.refusals[zone] == nil || s.refusals[zone].kind != provider.SoldOut
	})
	for _, zone := range slices.Sorted(maps.Keys(s.refusals)) {
		r, where := s.refusals[zone], ""
		if zone != "" {
			where = " in " + zone
		}
		kind := failureStatus(r.kind)
		if everywhere {
			kind = schemas.RegionStockout
		}
		list.add(kind, "The provider refuses to create instances%s, and is tried again with backoff: %s", where, r.why)
	}
}

func failureStatus(kind provider.Kind) schemas.StatusType {
	switch kind {
	case provider.Quota:
		return schemas.NotEnoughQuota
	case provider.SoldOut:
		return schemas.ZoneStockout
	case provider.NoTarget:
		return schemas.TargetDoesNotExist
	default:
		return schemas.ProviderFailing
	}
}

// reportProvider lets a single failure pass, since the next try usually mends it.
func (s *step) reportProvider(list *statusList) {
	if s.limited.why != "" {
		list.add(schemas.ProviderRateLimited, "Calls wait for the provider's rate limit: %s", s.limited.why)
	}
	for _, template := range slices.Sorted(maps.Keys(s.listings)) {
		if l := s.listings[template]; l.failures > 1 || l.failures > 0 && !l.known {
			list.add(failureStatus(l.kind), "The provider cannot list the instances: %s", l.why)
		} else if len(l.unseen) > 0 {
			list.add(schemas.ProviderFailing, "The provider cannot list the instances in %s, so none is created there: %s",
				providerText(strings.Join(l.unseen, ", ")), l.whyUnseen)
		}
	}
	for _, op := range []Op{OpCreate, OpDelete, OpAttach, OpDetach} {
		if at := slices.IndexFunc(s.members, func(m member) bool { return m.failing == op && m.failures > 1 }); at >= 0 {
			list.add(schemas.ProviderFailing, "The provider fails to %s %s, and is tried again with backoff: %s", op, s.members[at].Name, s.members[at].why)
		}
	}
}

func (s *step) reportInstances(list *statusList) {
	var worst *member
	unused := 0
	for i := range s.members {
		m := &s.members[i]
		recovered := m.State == schemas.Running && m.Failures > 0 && s.due(m.Started.Add(earlyFailure))
		if m.Counts() && m.Failures > 1 && !recovered && (worst == nil || m.Failures > worst.Failures) {
			worst = m
		}
		if m.State == schemas.Running && s.now.Sub(m.Since) > registering && s.unused(m, s.lastNews(m)) {
			unused++
		}
	}
	if worst != nil {
		list.add(schemas.InstancesFailing, "%s has failed %d times in a row soon after its creation, and waits %s before each new try. "+
			"tideline get %s shows why.", worst.Name, worst.Failures, recreateWait(worst.Failures), s.state.Name)
	}
	if unused > 0 {
		list.add(schemas.InstancesNotServing, "%d ready instances get no traffic from the load balancer.", unused)
	}
}

// lastNews is news however old, which is good enough for a status.
func (s *step) lastNews(m *member) schemas.LiveInstance {
	if s.view.live == nil {
		return schemas.LiveInstance{}
	}
	return s.view.live.Instances[m.Name]
}

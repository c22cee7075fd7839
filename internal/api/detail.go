package api

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/stage"
	"github.com/tideline/tideline/schemas"
)

// Detail is all that an operator can see of a group now.
type Detail struct {
	Summary
	// Spec is the applied group file. It is shared with the fold, and must not be changed in the server.
	Spec *schemas.Group `json:"spec"`
	// Signals are those of the last decision.
	Signals               []schemas.SignalNeed              `json:"signals"`
	ScalingScheduleStatus map[string]schemas.ScheduleStatus `json:"scalingScheduleStatus,omitempty"`
	// Template is the ID of the applied provider block, and Outdated counts the instances of any other.
	Template string `json:"template,omitempty"`
	Outdated int    `json:"outdated,omitzero"`
	// Rollout is the replacement that is under way or has failed.
	Rollout *group.Rollout `json:"rollout,omitzero"`
	// Foreign are the other installations whose instances block creation.
	Foreign []string `json:"foreign,omitempty"`
	// DroppedSamples counts those refused during the last window.
	DroppedSamples int        `json:"droppedSamples,omitzero"`
	Instances      []Instance `json:"instances"`
}

// Instance is what the log and the collector know of one instance.
type Instance struct {
	Name        string                `json:"name"`
	State       schemas.InstanceState `json:"state"`
	Address     string                `json:"address"`
	Port        int                   `json:"port,omitzero"`
	Zone        string                `json:"zone,omitempty"`
	ID          string                `json:"id,omitempty"`
	Incarnation string                `json:"incarnation,omitempty"`
	Template    string                `json:"template,omitempty"`
	// Since is when it entered State.
	Since        time.Time           `json:"since,omitzero"`
	Cause        schemas.Cause       `json:"cause,omitempty"`
	Note         string              `json:"note,omitempty"`
	Health       schemas.HealthState `json:"health,omitempty"`
	HealthDetail string              `json:"healthDetail,omitempty"`
	// Protected says that an operator or the application holds a lease. ProtectedUntil ends the operator's.
	Protected      bool      `json:"protected,omitzero"`
	ProtectedUntil time.Time `json:"protectedUntil,omitzero"`
	// The rest comes from the collector, and is absent if that did not answer.
	Reporting   bool               `json:"reporting,omitzero"`
	Values      map[string]float64 `json:"values,omitempty"`
	Busy        bool               `json:"busy,omitzero"`
	Connections int                `json:"connections,omitzero"`
}

// Get describes a group, with the collector's latest news of its instances.
func Get(ctx context.Context, mirror *stage.Mirror, name string) (detail *Detail, err error) {
	err = Read(mirror, name, func(r *group.Replica, now schemas.LogTime) { detail = Describe(r.State, now) })
	if err != nil {
		return nil, err
	}
	if live, err := stage.AskLive(ctx, mirror.Log().Conn(), name); err == nil {
		detail.Merge(live)
	}
	return detail, nil
}

// Describe is what the fold alone says of a group that exists. Now is its log time at this moment.
func Describe(state *group.State, now schemas.LogTime) *Detail {
	detail := outline(state, now)
	detail.Instances = make([]Instance, len(state.Roster.Instances))
	for i, instance := range state.Roster.Instances {
		detail.Instances[i] = describeInstance(instance, now, state.Spec.AutoHealing != nil)
	}
	return detail
}

// outline is a Detail without its instances.
func outline(state *group.State, now schemas.LogTime) *Detail {
	detail := &Detail{
		Summary: Summarize(state, now), Spec: state.Spec, Foreign: state.Foreign,
		Template: state.Templates.Applied, Outdated: outdated(state),
	}
	if state.Decision != nil {
		detail.Signals = state.Decision.Signals
	}
	if state.Schedules != nil {
		detail.ScalingScheduleStatus = state.Schedules.Statuses
	}
	if state.Window != nil {
		detail.DroppedSamples = state.Window.Dropped
	}
	if rollout := state.Templates.Rollout; rollout != nil {
		detail.Rollout = new(*rollout)
	}
	return detail
}

func outdated(state *group.State) int {
	return state.Roster.Count(func(i *group.Instance) bool { return i.Template != state.Templates.Applied })
}

func describeInstance(i *group.Instance, now schemas.LogTime, checked bool) Instance {
	view := Instance{
		Name: i.Name, State: i.State, Address: i.Address, Port: i.Port, Zone: i.Zone, ID: i.ID,
		Incarnation: i.Incarnation, Template: i.Template, Since: wallTime(i.Since, now), Cause: i.Cause, Note: i.Note,
		HealthDetail: i.HealthDetail,
	}
	if checked {
		view.Health = cmp.Or(i.Health, schemas.HealthUnknown)
		if !i.InService() && !i.Health.Failing() {
			view.Health = schemas.HealthDraining
		}
	}
	if i.ProtectedUntil > now {
		view.Protected, view.ProtectedUntil = true, wallTime(i.ProtectedUntil, now)
	}
	return view
}

// Merge adds the collector's news. In a group without a provider, the machines that report are the instances.
func (d *Detail) Merge(live *schemas.Live) {
	if d.Provider == "" {
		for _, name := range slices.Sorted(maps.Keys(live.Instances)) {
			if news := live.Instances[name]; news.Reporting || news.Up {
				d.Instances = append(d.Instances, Instance{Name: name, State: schemas.Running, Incarnation: news.Incarnation})
			}
		}
	}
	for i := range d.Instances {
		view := &d.Instances[i]
		if news := live.Instances[view.Name]; news.Incarnation == "" || news.Incarnation == view.Incarnation {
			view.Reporting, view.Values, view.Busy, view.Connections = news.Reporting, news.Values, news.Busy, news.Connections
			view.Protected = view.Protected || news.Protected
		}
	}
}

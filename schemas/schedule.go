package schemas

import "time"

// Schedules says which schedules are active. It replaces the previous one.
type Schedules struct {
	Active []ActiveSchedule `json:"active"`
	// Statuses has every schedule of the policy, by name.
	Statuses map[string]ScheduleStatus `json:"statuses,omitempty"`
}

// ActiveSchedule holds until a wall time, so a dead publisher cannot pin a size.
type ActiveSchedule struct {
	Name                string    `json:"name"`
	MinRequiredReplicas int       `json:"minRequiredReplicas"`
	Until               time.Time `json:"until"`
}

// ScheduleState is the first of the states below that applies.
type ScheduleState string

// The states of a schedule. A ready one has a start ahead, and an obsolete one has none.
const (
	ScheduleDisabled ScheduleState = "DISABLED"
	ScheduleActive   ScheduleState = "ACTIVE"
	ScheduleReady    ScheduleState = "READY"
	ScheduleObsolete ScheduleState = "OBSOLETE"
)

// ScheduleStatus is an entry of GCE's scalingScheduleStatus. Times are RFC 3339, or "" for none.
type ScheduleStatus struct {
	State         ScheduleState `json:"state"`
	NextStartTime string        `json:"nextStartTime"`
	// LastStartTime is when the schedule really became active.
	LastStartTime string `json:"lastStartTime"`
}

// Type is the CloudEvents type.
func (*Schedules) Type() string { return TypeSchedule }

// Topic is the place in the log, if any.
func (*Schedules) Topic() Topic { return TopicSchedule }

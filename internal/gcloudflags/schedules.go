package gcloudflags

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tideline/tideline/schemas"
)

func (f *Flags) applySchedule(policy *schemas.Policy) error {
	actions := []*string{f.setSchedule, f.updateSchedule, f.enableSchedule, f.disableSchedule, f.removeSchedule}
	actions = slices.DeleteFunc(actions, func(name *string) bool { return name == nil })
	settings := f.given("schedule-")
	switch {
	case len(actions) > 1:
		return errors.New("a command may set, update, enable, disable or remove only one schedule")
	case len(settings) > 0 && cmp.Or(f.setSchedule, f.updateSchedule) == nil:
		return fmt.Errorf("%s needs --set-schedule or, in update-autoscaling, --update-schedule", settings[0])
	case len(actions) == 0:
		return nil
	case f.setSchedule != nil && (f.cron == nil || f.scheduleSec == nil || f.scheduleMinimum == nil):
		return errors.New("--set-schedule needs --schedule-cron, --schedule-duration-sec and --schedule-min-required-replicas")
	case f.updateSchedule != nil && len(settings) == 0:
		return errors.New("--update-schedule needs at least one --schedule-* flag")
	}
	name := *actions[0]
	schedule, exists := policy.ScalingSchedules[name]
	switch {
	case f.setSchedule != nil:
		schedule = schemas.Schedule{}
	case !exists:
		return fmt.Errorf("the policy has no schedule %q; it has %s", name, keysOf(policy.ScalingSchedules))
	case f.updateSchedule == nil:
		schedule.Disabled = f.disableSchedule != nil
	}
	replace(&schedule.Schedule, f.cron)
	replace(&schedule.DurationSec, f.scheduleSec)
	replace(&schedule.MinRequiredReplicas, f.scheduleMinimum)
	replace(&schedule.TimeZone, f.timeZone)
	replace(&schedule.Description, f.scheduleDescription)

	schedules := map[string]schemas.Schedule{}
	maps.Copy(schedules, policy.ScalingSchedules)
	if schedules[name] = schedule; f.removeSchedule != nil {
		delete(schedules, name)
	}
	policy.ScalingSchedules = schedules
	return nil
}

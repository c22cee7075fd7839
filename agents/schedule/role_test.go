package schedule

import (
	"go/build"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/bus/bustest"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/stage/stagetest"
	"github.com/tideline/tideline/schemas"
)

func TestTheRoleFollowsClockAndPolicyAndWritesOnlyChanges(t *testing.T) {
	t.Parallel()
	var clock atomic.Pointer[time.Time]
	clock.Store(new(monday.Add(-8 * time.Hour)))
	role := Role{Now: func() time.Time { return *clock.Load() }}
	conn := bustest.Connect(t, bustest.Server(t))
	plane := stagetest.Start(t, conn, stagetest.NoFollower, role)
	await := func(state schemas.ScheduleState) {
		t.Helper()
		plane.Until("web", string(state), func(s *group.State) bool {
			return s.Schedules != nil && s.Schedules.Statuses["morning"].State == state
		})
	}

	plane.Apply(&schemas.Group{Name: "plain", AutoscalingPolicy: policyOf(nil)})
	plane.Apply(&schemas.Group{Name: "web", AutoscalingPolicy: tokyoMornings()})
	await(schemas.ScheduleReady)
	clock.Store(new(monday.Add(time.Minute))) // a suspend: no timer has run meanwhile
	await(schemas.ScheduleActive)
	clock.Store(new(monday.Add(-time.Minute))) // the date is stepped back
	await(schemas.ScheduleReady)

	plane.Stop()
	clock.Store(new(monday.Add(30 * time.Minute)))
	plane = stagetest.Start(t, conn, stagetest.NoFollower, role)
	await(schemas.ScheduleActive)
	plane.Apply(&schemas.Group{Name: "web", Description: "no news for schedules", AutoscalingPolicy: tokyoMornings()})
	off := tokyoMornings().ScalingSchedules["morning"]
	off.Disabled = true
	plane.Apply(&schemas.Group{Name: "web", AutoscalingPolicy: policyOf(named{"morning": off})})
	await(schemas.ScheduleDisabled)

	js, err := jetstream.New(conn)
	require.NoError(t, err)
	stream, err := js.Stream(t.Context(), schemas.Stream)
	require.NoError(t, err)
	info, err := stream.Info(t.Context(), jetstream.WithSubjectFilter(schemas.LogSubjects))
	require.NoError(t, err)
	assert.EqualValues(t, 5, info.State.Subjects[schemas.LogSubject("web", schemas.TopicSchedule)])
	assert.NotContains(t, info.State.Subjects, schemas.LogSubject("plain", schemas.TopicSchedule))
	assert.NotContains(t, info.State.Subjects, schemas.LogSubject("plain", schemas.ClaimTopic(schemas.RoleSchedule)))
}

// A test cannot hide the host's zone files from the time package, so this checks for what replaces them.
func TestZoneDataIsBuiltIn(t *testing.T) {
	pkg, err := build.ImportDir("../../schemas/cron", 0)
	require.NoError(t, err)
	assert.Contains(t, pkg.Imports, "time/tzdata")
}

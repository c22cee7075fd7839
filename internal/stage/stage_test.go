package stage_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/decider"
	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/internal/bus/bustest"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/stage"
	"github.com/tideline/tideline/internal/stage/stagetest"
	"github.com/tideline/tideline/schemas"
)

type role func(context.Context, *stage.Session) error

func (role) Name() schemas.Role                                { return schemas.RoleCollector }
func (role) Wants(*group.State) bool                           { return true }
func (r role) Run(ctx context.Context, s *stage.Session) error { return r(ctx, s) }

func connect(t *testing.T) *nats.Conn {
	t.Parallel()
	return bustest.Connect(t, bustest.Server(t))
}

func file(name string, least int) *schemas.Group {
	return &schemas.Group{Name: name, AutoscalingPolicy: &schemas.Policy{MinNumReplicas: &least, MaxNumReplicas: 9}}
}

func target(n int) func(*group.State) bool { return func(s *group.State) bool { return s.Target == n } }

func snapshot(t *testing.T, p *stagetest.Plane, name string) (checkpoint *schemas.Checkpoint) {
	p.Group(name).Read(func(r *group.Replica, _ schemas.LogTime) {
		var err error
		checkpoint, err = r.Checkpoint()
		require.NoError(t, err)
	})
	return checkpoint
}

func TestAFormerWriterIsFencedAndClaimsAgain(t *testing.T) {
	sessions := make(chan *stage.Session, 2)
	p := stagetest.Start(t, connect(t), stagetest.NoFollower, role(func(ctx context.Context, s *stage.Session) error {
		sessions <- s
		<-ctx.Done()
		return nil
	}))
	p.Apply(file("web", 1))
	first := <-sessions
	require.NoError(t, first.Append(t.Context(), &schemas.Window{At: 1}))
	p.Append("web", &schemas.Claim{Role: schemas.RoleCollector, Writer: "another"})
	assert.ErrorIs(t, first.Append(t.Context(), &schemas.Window{At: 2}), bus.ErrFenced)
	require.NoError(t, (<-sessions).Append(t.Context(), &schemas.Window{At: 3}))
	assert.ErrorIs(t, first.Append(t.Context(), &schemas.Window{At: 4}), bus.ErrFenced)
	p.Until("web", "only the fenced writes are absent", func(s *group.State) bool { return s.Now == 3 })
}

func TestABadEventOrABrokenRoleStopsNoGroup(t *testing.T) {
	conn := connect(t)
	p := stagetest.Start(t, conn, decider.NewFollower, decider.Role{}, role(func(ctx context.Context, s *stage.Session) error {
		if s.Name == "a" {
			panic("a fault in one group")
		}
		<-ctx.Done()
		return errors.New("stopped")
	}))
	for _, name := range []string{"a", "b"} {
		p.Apply(file(name, 2))
		p.Until(name, "it is decided", target(2))
	}
	for _, topic := range []schemas.Topic{schemas.TopicWindow, schemas.TopicSpec, schemas.TopicDecision, schemas.ClaimTopic(schemas.RoleDecider), "nonsense"} {
		_, err := conn.Request(schemas.LogSubject("b", topic), []byte("{not JSON"), time.Minute)
		require.NoError(t, err)
	}
	bad := file("b", 7)
	bad.AutoscalingPolicy.CPUUtilization = &schemas.Utilization{UtilizationTarget: new(0.0)}
	p.Apply(bad)
	p.Until("b", "they are counted and the last good policy stands", func(s *group.State) bool {
		_, details := s.Status()
		return s.SetAside.Count == 6 && s.Policy().Min() == 2 && details[len(details)-1].Type == schemas.EventsSetAside
	})
	for _, name := range []string{"a", "b"} {
		p.Apply(file(name, 3))
		p.Until(name, "it is decided again", target(3))
	}
}

func TestRecoveryFromCheckpointsGivesTheSameFoldAfterTrimming(t *testing.T) {
	conn := connect(t)
	p := stagetest.Start(t, conn, decider.NewFollower)
	checkpoint := func(name string) { p.Append(name, snapshot(t, p, name)) }
	for _, name := range []string{"gone", "web", "damaged"} {
		p.Apply(file(name, 2))
	}
	checkpoint("gone")
	p.Append("gone", &schemas.Spec{Action: schemas.ActionDelete})
	for at := range schemas.LogTime(20) {
		p.Append("web", &schemas.Window{At: 10_000 * at, Members: 2, Warm: 2, Loads: []schemas.Load{{Signal: "cpu", Seconds: 10, Total: 1.9, Reporting: 2}}})
		if at == 15 {
			assert.EqualValues(t, 1, p.Needed(), "a group with no checkpoint needs all of its log")
			checkpoint("web")
			checkpoint("damaged")
			p.Apply(file("young", 1))
		}
	}
	_, err := conn.Request(schemas.LogSubject("damaged", schemas.TopicCheckpoint), []byte("?"), time.Minute)
	require.NoError(t, err)
	require.NoError(t, p.Sync(t.Context()))

	for _, trimmed := range []bool{false, true} {
		if trimmed {
			p.Append("damaged", &schemas.Spec{Action: schemas.ActionPause})
			checkpoint("damaged")
			require.NoError(t, p.Log().Trim(t.Context(), bus.Retention{}, p.Needed(), time.Now()))
			state, err := p.Log().State(t.Context())
			require.NoError(t, err)
			assert.Greater(t, state.FirstSeq, uint64(20))
		}
		recovered := stagetest.Start(t, conn, decider.NewFollower)
		for _, name := range []string{"web", "young", "damaged"} {
			assert.Equal(t, snapshot(t, p, name), snapshot(t, recovered, name), name)
		}
		if g := recovered.Group("gone"); g != nil {
			g.Read(func(r *group.Replica, _ schemas.LogTime) { assert.False(t, r.Exists()) })
		}
		assert.GreaterOrEqual(t, recovered.Group("web").Now(), schemas.LogTime(190_000))
		recovered.Stop()
	}
}

func TestADecisionComputedBeforeAnOperatorsWordDoesNotOverrideIt(t *testing.T) {
	p := stagetest.Start(t, connect(t), decider.NewFollower)
	p.Apply(file("web", 1))
	position := p.Append("web", &schemas.Window{At: 1})
	p.Append("web", &schemas.Spec{Action: schemas.ActionResize, Size: new(5)})
	p.Append("web", &schemas.Decision{TargetSize: 8, Position: position})
	p.Until("web", "the request stands", func(s *group.State) bool { return s.Target == 0 && s.Request != nil && s.SetAside.Count == 0 })
}

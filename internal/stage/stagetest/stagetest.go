// Package stagetest runs roles on a real bus for a test.
package stagetest

import (
	"context"
	"crypto/rand"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/stage"
	"github.com/tideline/tideline/schemas"
)

// Plane is one process's worth of control plane.
type Plane struct {
	*stage.Mirror
	// Stop ends it before the test does.
	Stop func()
	t    testing.TB
}

// NoFollower stands in for the decider where a test has no use for it.
func NoFollower() group.Follower { return noFollower{} }

type noFollower struct{}

func (noFollower) Follow(*group.State, group.Record)    {}
func (noFollower) Marshal() ([]byte, error)             { return []byte("{}"), nil }
func (noFollower) Unmarshal(*group.State, []byte) error { return nil }

// Start runs a mirror and the roles on conn, until the test ends.
func Start(t testing.TB, conn *nats.Conn, follower func() group.Follower, roles ...stage.Role) *Plane {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	stop := func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	logger := zerolog.New(zerolog.NewTestWriter(t))
	log, err := bus.Create(ctx, conn, bus.Options{})
	require.NoError(t, err)
	mirror, err := stage.Load(ctx, log, follower, logger)
	require.NoError(t, err)
	runner := &stage.Runner{Mirror: mirror, Roles: roles, Writer: t.Name(), Logger: logger}
	running.Go(func() { assert.NoError(t, mirror.Run(ctx)) })
	running.Go(func() { runner.Run(ctx) })
	return &Plane{Mirror: mirror, Stop: stop, t: t}
}

// Append stores an event with no fence, and waits until it is folded. A Spec gets the next revision.
func (p *Plane) Append(name string, data schemas.Data) uint64 {
	p.t.Helper()
	if spec, ok := data.(*schemas.Spec); ok {
		spec.Revision = 1
		if g := p.Group(name); g != nil {
			g.Read(func(r *group.Replica, now schemas.LogTime) { spec.Revision, spec.At = r.Revision+1, now })
		}
	}
	event := schemas.Event{ID: rand.Text(), Group: name, Time: time.Now().UTC(), Data: data}
	sequence, err := p.Log().Append(p.t.Context(), event, bus.Fence{})
	require.NoError(p.t, err)
	require.NoError(p.t, p.WaitFor(p.t.Context(), sequence))
	return sequence
}

// Apply stores a group file.
func (p *Plane) Apply(file *schemas.Group) {
	p.t.Helper()
	p.Append(file.Name, &schemas.Spec{Action: schemas.ActionApply, By: "test", Group: file, Template: file.Provider.TemplateID()})
}

// Until waits for a condition of a group's fold.
func (p *Plane) Until(name, what string, holds func(*group.State) bool) {
	p.t.Helper()
	require.Eventually(p.t, func() (ok bool) {
		if g := p.Group(name); g != nil {
			g.Read(func(r *group.Replica, _ schemas.LogTime) { ok = holds(r.State) })
		}
		return ok
	}, time.Minute, 10*time.Millisecond, what)
}

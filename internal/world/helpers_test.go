package world_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/replay"
	"github.com/tideline/tideline/internal/world"
	"github.com/tideline/tideline/schemas"
	"github.com/tideline/tideline/schemas/groupfile"
)

const (
	minute = time.Minute
	second = time.Second
	// plain has a CPU target of 0.6, 60 s of initialization and 10 minutes of stabilization.
	plain   = "autoscalingPolicy: {minNumReplicas: 1, maxNumReplicas: 50}\n"
	manual  = "autoscalingPolicy: {mode: 'OFF', maxNumReplicas: 50}\n"
	checked = "autoHealing: {initialDelaySec: 120, healthCheck: {httpHealthCheck: {}}}\n"
)

var monday = time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)

type rig struct {
	*world.World
	t *testing.T
}

func parse(t require.TestingT, text string) *schemas.Group {
	file, err := groupfile.Parse("group.yaml", []byte(text))
	require.NoError(t, err)
	return file
}

// start makes a world whose load keeps its size, and checks at the end that its log replays.
func start(t *testing.T, size int, file string, options ...func(*world.Config)) rig {
	t.Helper()
	config := world.Config{Group: parse(t, file), Size: size, Start: monday, BootTime: 30 * second, KeepLog: true}
	for _, option := range options {
		option(&config)
	}
	w, err := world.New(config)
	require.NoError(t, err)
	w.Load.CPU = 0.58 * float64(size)
	t.Cleanup(func() {
		require.NoError(t, w.Err)
		require.NoError(t, verify(w))
	})
	return rig{w, t}
}

func export(w *world.World) *bytes.Buffer {
	var out bytes.Buffer
	for _, record := range w.Log {
		line, _ := record.Encode()
		out.Write(append(line, '\n'))
	}
	return &out
}

func verify(w *world.World) error {
	var v replay.Verifier
	for i, record := range w.Log {
		if err := v.Add(i+1, record); err != nil {
			return err
		}
	}
	if difference := v.Finish().Difference; difference != nil {
		return difference
	}
	return nil
}

// during runs the world, and checks a condition after each second.
func (r rig) during(d time.Duration, what string, holds func() bool) {
	r.t.Helper()
	for end := r.Elapsed() + d; r.Elapsed() < end; {
		if r.Tick(); !holds() {
			r.t.Fatalf("at %s, not so: %s\n%s", r.Elapsed(), what, r.Explain().Text())
		}
	}
}

// within runs the world until a condition holds, and returns how long that took.
func (r rig) within(d time.Duration, what string, holds func() bool) time.Duration {
	r.t.Helper()
	began := r.Elapsed()
	for r.Tick(); !holds(); r.Tick() {
		if r.Elapsed()-began > d {
			r.t.Fatalf("at %s, still not so: %s\n%s", r.Elapsed(), what, r.Explain().Text())
		}
	}
	return r.Elapsed() - began
}

func (r rig) target(n int) func() bool   { return func() bool { return r.State().Target == n } }
func (r rig) machines(n int) func() bool { return func() bool { return len(r.Fleet.Machines) == n } }
func (r rig) serving() int               { return r.Fleet.Count((*world.Machine).Serving) }

func (r rig) status(kind schemas.StatusType) string {
	_, details := r.State().Status()
	for _, detail := range details {
		if detail.Type == kind {
			return detail.Message
		}
	}
	return ""
}

func (r rig) shows(kind schemas.StatusType) func() bool {
	return func() bool { return r.status(kind) != "" }
}

func (r rig) operate(spec schemas.Spec) { require.NoError(r.t, r.Operate(&spec)) }
func (r rig) resize(n int)              { r.operate(schemas.Spec{Action: schemas.ActionResize, Size: &n}) }
func (r rig) apply(file string)         { require.NoError(r.t, r.Apply(parse(r.t, file))) }

func (r rig) all(change func(*world.Machine)) {
	for _, m := range r.Fleet.Machines {
		change(m)
	}
}

func (r rig) inState(state schemas.InstanceState) (names []string) {
	for _, instance := range r.State().Roster.Instances {
		if instance.State == state {
			names = append(names, instance.Name)
		}
	}
	return names
}

func (r rig) changes() (all []schemas.Instance) {
	for _, record := range r.Log {
		if event, ok := record.Data.(*schemas.Instances); ok {
			all = append(all, event.Changes...)
		}
	}
	return all
}

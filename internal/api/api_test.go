package api_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/decider"
	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/internal/bus/bustest"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/stage/stagetest"
	"github.com/tideline/tideline/schemas"
	"github.com/tideline/tideline/schemas/groupfile"
)

const web = `
name: web
provider: {process: {command: [./server], dir: /srv}}
autoscalingPolicy: {minNumReplicas: 2, maxNumReplicas: 10}
`

type world struct {
	*stagetest.Plane
	*api.Client
	t *testing.T
}

func start(t *testing.T, configure ...func(*api.Server)) *world {
	t.Helper()
	t.Parallel()
	server := bustest.Server(t)
	plane := stagetest.Start(t, bustest.Connect(t, server), decider.NewFollower, decider.Role{})
	serve(t, plane, configure...)
	return &world{Plane: plane, Client: api.NewClient(bustest.Connect(t, server), "ops"), t: t}
}

func serve(t *testing.T, plane *stagetest.Plane, configure ...func(*api.Server)) {
	server := &api.Server{Mirror: plane.Mirror, Logger: zerolog.Nop()}
	for _, change := range configure {
		change(server)
	}
	wait, err := server.Start(t.Context())
	require.NoError(t, err)
	t.Cleanup(wait)
}

func parse(t *testing.T, text string) *schemas.Group {
	t.Helper()
	file, err := groupfile.Parse("test", []byte(text))
	require.NoError(t, err)
	return file
}

func (w *world) try(text string, dryRun bool) (*api.Applied, error) {
	return w.Client.Apply(w.t.Context(), api.ApplyRequest{Group: parse(w.t, text), DryRun: dryRun})
}

func (w *world) apply(text string) *api.Applied {
	w.t.Helper()
	applied, err := w.try(text, false)
	require.NoError(w.t, err)
	w.Until(applied.Name, "a decision", func(s *group.State) bool { return s.Decision != nil && s.Decision.Position >= s.Ordered })
	return applied
}

func (w *world) change(spec schemas.Spec) *api.Changed {
	w.t.Helper()
	changed, err := w.Change(w.t.Context(), "web", spec)
	require.NoError(w.t, err)
	return changed
}

func (w *world) get() *api.Detail {
	w.t.Helper()
	detail, err := w.Get(w.t.Context(), "web")
	require.NoError(w.t, err)
	return detail
}

func (w *world) addInstances(from, to int) {
	event := new(schemas.Instances)
	template := w.get().Template
	for i := from; i < to; i++ {
		event.Changes = append(event.Changes, schemas.Instance{
			Name: fmt.Sprintf("web-%05d", i), Incarnation: fmt.Sprint("i", i), State: schemas.Running, Cause: schemas.CauseResize,
			Address: "10.0.0.1", Template: template, Note: strings.Repeat("n", 300),
		})
	}
	w.Append("web", event)
}

func (w *world) specs() (specs []*schemas.Spec) {
	query := bus.Query{Subjects: []string{schemas.LogSubject("*", schemas.TopicSpec)}}
	require.NoError(w.t, w.Log().Read(w.t.Context(), query, func(m bus.Message) error {
		specs = append(specs, m.Record().Data.(*schemas.Spec))
		return nil
	}))
	return specs
}

func TestApplyingTheSameFileAgainLogsNothing(t *testing.T) {
	w := start(t)
	// Empty blocks and zeros must survive the trip through the log.
	file := `{name: web, autoscalingPolicy: {minNumReplicas: 0, maxNumReplicas: 3, cpuUtilization: {}, loadBalancingUtilization: {}},
	  zones: [], drain: {}}`

	assert.Equal(t, api.Created, w.apply(file).Outcome)
	assert.Equal(t, api.Unchanged, w.apply(file).Outcome)

	require.Len(t, w.specs(), 1)
	assert.Equal(t, "ops", w.specs()[0].By)
}

func TestANewGroupsSize(t *testing.T) {
	queue := "customMetricUtilizations: [{metric: q, singleInstanceAssignment: 5}]"
	for policy, size := range map[string]*int{
		"minNumReplicas: 3, maxNumReplicas: 5":            new(3),
		"minNumReplicas: 0, maxNumReplicas: 5":            new(1),
		"minNumReplicas: 0, maxNumReplicas: 0":            new(0),
		"minNumReplicas: 0, maxNumReplicas: 5, " + queue:  new(0),
		"minNumReplicas: 3, maxNumReplicas: 5, mode: OFF": nil,
	} {
		assert.Equal(t, size, api.InitialSize(parse(t, "autoscalingPolicy: {"+policy+"}")), policy)
	}
}

func TestADryRunShowsTheDifferenceAndTheSizeAndLogsNothing(t *testing.T) {
	w := start(t)
	created, err := w.try(web, true)
	require.NoError(t, err)
	assert.Equal(t, 2, created.Group.TargetSize)
	assert.Empty(t, w.specs())
	w.apply(web)

	applied, err := w.try(strings.Replace(web, "minNumReplicas: 2", "minNumReplicas: 6, coolDownPeriodSec: 0", 1), true)

	require.NoError(t, err)
	assert.Equal(t, []api.Difference{
		{Field: "autoscalingPolicy.coolDownPeriodSec", To: 0.0},
		{Field: "autoscalingPolicy.minNumReplicas", From: 2.0, To: 6.0},
	}, applied.Differences)
	assert.Equal(t, []int{2, 6}, []int{applied.PreviousTargetSize, applied.Group.TargetSize})
	assert.Contains(t, applied.Group.Reason, "the minimum is 6")
	assert.Equal(t, 2, w.get().TargetSize)
	assert.Len(t, w.specs(), 1)
}

func TestAPauseAndAPinSurviveAnApply(t *testing.T) {
	w := start(t)
	w.apply(web)
	assert.True(t, w.change(schemas.Spec{Action: schemas.ActionPause}).Changed)
	assert.False(t, w.change(schemas.Spec{Action: schemas.ActionPause}).Changed)
	w.change(schemas.Spec{Action: schemas.ActionResize, Size: new(15), ForSec: 3600})

	w.apply(strings.Replace(web, "10", "8", 1))

	detail := w.get()
	assert.True(t, detail.Paused)
	assert.Equal(t, 15, detail.TargetSize)
	assert.WithinDuration(t, time.Now().Add(time.Hour), detail.Pin.Until, time.Minute)
	assert.Nil(t, w.change(schemas.Spec{Action: schemas.ActionUnpin}).Group.Pin)
}

func TestWhatIsRefusedIsNotLogged(t *testing.T) {
	w := start(t)
	w.apply(web)
	w.addInstances(0, 2)
	limits := &schemas.Rollout{MaxSurge: 1}

	for _, c := range []struct {
		spec schemas.Spec
		code api.Code
		says string
	}{
		{schemas.Spec{Action: schemas.ActionResize, Size: new(3)}, api.Refused, "--for"},
		{schemas.Spec{Action: schemas.ActionResize, Size: new(3)}, api.Refused, "--mode"},
		{schemas.Spec{Action: schemas.ActionResize, Size: new(20_001), ForSec: 1}, api.Invalid, "from 0 to 20000"},
		{schemas.Spec{Action: schemas.ActionResize, Size: new(1), ForSec: 1 << 60}, api.Invalid, "366 days"},
		{schemas.Spec{Action: schemas.ActionResize, ForSec: 1}, api.Invalid, "size"},
		{schemas.Spec{Action: schemas.ActionProtect, Instance: "web-9", ForSec: 1}, api.NotFound, "web-9"},
		{schemas.Spec{Action: schemas.ActionReplace, Rollout: &schemas.Rollout{}}, api.Invalid, "above 0"},
		{schemas.Spec{Action: schemas.ActionRollback, Rollout: limits}, api.Refused, "no earlier"},
		{schemas.Spec{Action: schemas.ActionAdopt, Installations: []string{"x"}}, api.NotFound, `"x"`},
		{schemas.Spec{Action: schemas.ActionSeed, Seed: &schemas.Seed{Signal: "lb", StepSec: 1, Totals: []float64{1}}}, api.NotFound, "cpu"},
		{schemas.Spec{Action: schemas.ActionRestore}, api.Invalid, "does not know"},
	} {
		_, err := w.Change(t.Context(), "web", c.spec)
		assert.Equal(t, c.code, api.CodeOf(err), "%v", err)
		assert.ErrorContains(t, err, c.says)
	}
	for file, says := range map[string]string{
		"{name: web}": "no provider",
		"{name: web, provider: {exec: {command: [x], dir: /srv}}}": "from process to exec",
	} {
		_, err := w.try(file, false)
		assert.ErrorContains(t, err, says)
	}
	_, err := w.Client.Apply(t.Context(), api.ApplyRequest{Group: &schemas.Group{Name: "web", WindowSec: new(0)}})
	assert.Equal(t, api.Invalid, api.CodeOf(err))
	_, err = w.Change(t.Context(), "wed", schemas.Spec{Action: schemas.ActionPause})
	assert.ErrorContains(t, err, `did you mean "web"?`)
	assert.False(t, w.change(schemas.Spec{Action: schemas.ActionReplace, Rollout: limits}).Changed)

	assert.Len(t, w.specs(), 1)
}

func TestAGroupCanBeAppliedAgainOnlyOnceItIsGone(t *testing.T) {
	w := start(t)
	w.apply(web)
	assert.Equal(t, schemas.StatusDeleting, w.change(schemas.Spec{Action: schemas.ActionDelete}).Group.Status)

	_, err := w.try(web, false)
	assert.ErrorContains(t, err, "being deleted")

	assert.Nil(t, w.change(schemas.Spec{Action: schemas.ActionDelete, KeepInstances: true}).Group)
	assert.Equal(t, api.Created, w.apply(web).Outcome)
}

func TestTheVerbAndTheSubjectOutrankTheRequest(t *testing.T) {
	w := start(t)
	w.apply(web)

	request := api.ChangeRequest{Group: "web", Spec: schemas.Spec{Action: schemas.ActionDelete, By: "owner", Size: new(9)}}
	require.NoError(t, w.Call(t.Context(), "pause", request, nil))

	last := w.specs()[1]
	assert.Equal(t, &schemas.Spec{Action: schemas.ActionPause, By: "ops", Revision: 2, At: last.At}, last)
}

func TestARequestWithAnotherReplySubjectIsIgnored(t *testing.T) {
	w := start(t)
	w.apply(web)
	elsewhere, err := w.Conn().SubscribeSync("tideline.inbox.opsx.>")
	require.NoError(t, err)

	require.NoError(t, w.Conn().PublishRequest(api.Subject("ops", "pause"), "tideline.inbox.opsx.1", []byte(`{"group":"web"}`)))

	w.change(schemas.Spec{Action: schemas.ActionResize, Size: new(3), ForSec: 60})
	assert.False(t, w.get().Paused)
	pending, _, _ := elsewhere.Pending()
	assert.Zero(t, pending)
}

func TestConcurrentUpdatesThroughTwoServersLoseNothing(t *testing.T) {
	w := start(t)
	serve(t, stagetest.Start(t, w.Conn(), decider.NewFollower))
	w.apply(web)

	var updates sync.WaitGroup
	for range 12 {
		updates.Go(func() {
			_, err := w.Update(t.Context(), "web", false, func(file *schemas.Group) error {
				file.AutoscalingPolicy.MaxNumReplicas++
				return nil
			})
			assert.NoError(t, err)
		})
	}
	updates.Wait()

	assert.Equal(t, 22, *w.get().MaxNumReplicas)
	assert.Len(t, w.specs(), 13)
}

func TestAChangeWorksAfterTrimmingHasEmptiedItsSubject(t *testing.T) {
	w := start(t)
	w.apply(web)
	js, err := jetstream.New(w.Conn())
	require.NoError(t, err)
	stream, err := js.Stream(t.Context(), schemas.Stream)
	require.NoError(t, err)
	require.NoError(t, stream.Purge(t.Context(), jetstream.WithPurgeSequence(2)))

	assert.True(t, w.change(schemas.Spec{Action: schemas.ActionPause}).Group.Paused)
}

// A subscriber to the subject answers the append before the stream does, so the writer sees only garbage.
func TestAnAppendWithNoClearAnswerIsStoredOnce(t *testing.T) {
	w := start(t)
	w.apply(web)
	_, err := w.Log().Conn().Subscribe(schemas.LogSubject("web", schemas.TopicSpec), func(m *nats.Msg) { _ = m.Respond([]byte("?")) })
	require.NoError(t, err)

	for size := range 20 {
		assert.Equal(t, size, w.change(schemas.Spec{Action: schemas.ActionResize, Size: new(size), ForSec: 60}).Group.Pin.Size)
	}

	assert.Len(t, w.specs(), 21)
}

func TestAFullLogRefusesAChangeAndShowsInTheStatus(t *testing.T) {
	w := start(t, func(s *api.Server) { s.WriteError = func() error { return errors.New("no space left") } })
	w.apply(web)
	js, err := jetstream.New(w.Conn())
	require.NoError(t, err)
	stream, err := js.Stream(t.Context(), schemas.Stream)
	require.NoError(t, err)
	config := stream.CachedInfo().Config
	config.MaxMsgSize = 10
	_, err = js.UpdateStream(t.Context(), config)
	require.NoError(t, err)

	_, err = w.Change(t.Context(), "web", schemas.Spec{Action: schemas.ActionPause})

	assert.ErrorContains(t, err, "nothing was changed")
	detail := w.get()
	assert.Equal(t, schemas.StatusError, detail.Status)
	assert.Equal(t, schemas.LogUnavailable, detail.StatusDetails[len(detail.StatusDetails)-1].Type)
}

func TestAllowGuardsAllButThePolicyAndComesBeforeTheCheck(t *testing.T) {
	var closed atomic.Bool
	w := start(t, func(s *api.Server) {
		s.Allow = func(user string, _ *schemas.Group) error {
			if closed.Load() {
				return errors.New(user + " may not run that")
			}
			return nil
		}
		s.Check = func(context.Context, *schemas.Group) error { return errors.New("checked") }
	})
	w.apply(web)
	closed.Store(true)

	for _, dryRun := range []bool{false, true} {
		_, err := w.try(strings.Replace(web, "./server", "./other", 1), dryRun)
		assert.Equal(t, &api.Error{Code: api.Denied, Message: "ops may not run that"}, err)
	}
	assert.Equal(t, api.Updated, w.apply(strings.Replace(web, "10", "11", 1)).Outcome)
	_, err := w.try(web, true)
	assert.ErrorContains(t, err, "checked")
}

func TestASlowOrPanickingRequestHoldsUpNoOther(t *testing.T) {
	entered := make(chan struct{})
	w := start(t, func(s *api.Server) {
		s.Handle("slow", func(ctx context.Context, _ string, _ []byte) (any, error) {
			close(entered)
			<-ctx.Done()
			return nil, ctx.Err()
		})
		s.Handle("fault", func(context.Context, string, []byte) (any, error) { panic("fault") })
	})
	go func() { _ = w.Call(t.Context(), "slow", nil, nil) }()
	<-entered

	assert.Equal(t, api.Failed, api.CodeOf(w.Call(t.Context(), "fault", nil, nil)))
	assert.Equal(t, api.Created, w.apply(web).Outcome)
}

func TestTheLargestGroupFitsAnAnswer(t *testing.T) {
	w := start(t)
	w.apply(web)
	w.addInstances(0, schemas.MaxGroupSize/2)
	w.addInstances(schemas.MaxGroupSize/2, schemas.MaxGroupSize)

	assert.Len(t, w.get().Instances, schemas.MaxGroupSize)
}

func TestNewsOfAnEarlierIncarnationIsLeftOut(t *testing.T) {
	detail := &api.Detail{Summary: api.Summary{Provider: "process"}, Instances: []api.Instance{{Name: "a", Incarnation: "1"}, {Name: "b", Incarnation: "2"}}}
	live := &schemas.Live{Instances: map[string]schemas.LiveInstance{
		"a": {Incarnation: "1", Reporting: true, Busy: true}, "b": {Incarnation: "1", Reporting: true, Busy: true}, "c": {},
	}}
	shadow := new(api.Detail)

	detail.Merge(live)
	shadow.Merge(live)

	assert.Equal(t, []api.Instance{{Name: "a", Incarnation: "1", Reporting: true, Busy: true}, {Name: "b", Incarnation: "2"}}, detail.Instances)
	assert.Len(t, shadow.Instances, 2)
}

func TestExplainAtAPastTime(t *testing.T) {
	w := start(t)
	before := time.Now()
	w.apply(web)
	between := time.Now()
	w.apply(strings.Replace(web, "minNumReplicas: 2", "minNumReplicas: 7", 1))

	for at, size := range map[time.Time]int{between: 2, time.Now(): 7, {}: 7} {
		explanation, err := w.Explain(t.Context(), "web", at)
		require.NoError(t, err)
		assert.Equal(t, size, explanation.TargetSize)
	}
	_, err := w.Explain(t.Context(), "web", before)
	assert.ErrorContains(t, err, "the log of web starts at")
	_, err = w.Explain(t.Context(), "web", time.Now().Add(time.Hour))
	assert.ErrorContains(t, err, "future")
}

func TestABusWithNoServerSaysSo(t *testing.T) {
	client := api.NewClient(bustest.Connect(t, bustest.Server(t)), "ops")

	_, err := client.List(t.Context())

	assert.ErrorIs(t, err, api.ErrNoServer)
}

package e2e

import (
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/e2e/harness"
	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/serve"
	"github.com/tideline/tideline/internal/stage"
	"github.com/tideline/tideline/schemas"
)

func targetIs(size int) func(*api.Detail) bool {
	return func(d *api.Detail) bool { return d.TargetSize == size }
}

// serveInTest runs the server inside the test, which can so send what no credential may.
func serveInTest(t *testing.T) (*harness.Server, *serve.Server) {
	s := harness.New(t, harness.Options{})
	server, err := serve.Start(t.Context(), serve.Config{Data: s.Data, Network: serve.Network{Listen: "127.0.0.1:0"}, Logger: zerolog.Nop()})
	require.NoError(t, err)
	t.Cleanup(func() { _ = server.Close() })
	return s, server
}

func TestAnInvalidFileIsRefusedAndTheLastGoodOneStays(t *testing.T) {
	t.Parallel()
	s := recommendOnly(t, harness.Options{})
	before := s.Get("web")
	s.Write("web.yaml", "name: web\nautoscalingPolicy:\n  maxNumReplicas: 5\n  cpuUtilization:\n    utilizationTarget: 60\n")

	for _, args := range [][]string{{"validate", "web.yaml"}, {"apply", "-f", "web.yaml"}} {
		result := s.Run(args...)
		assert.Equal(t, 2, result.Code)
		assert.Regexp(t, `web.yaml:5: autoscalingPolicy.cpuUtilization.utilizationTarget: .*60.* 1`, result.Stderr)
	}

	after := s.Get("web")
	assert.Equal(t, before.Spec, after.Spec)
	assert.Equal(t, before.Revision, after.Revision)
}

func TestBadSamplesAreCountedAndDropped(t *testing.T) {
	t.Parallel()
	s, server := serveInTest(t)
	s.Apply("{name: web, windowSec: 1, provider: {process: {command: [sleep, '60']}}, autoscalingPolicy: {minNumReplicas: 0, maxNumReplicas: 3, mode: OFF}}")
	conn := server.Mirror.Log().Conn()
	s.Until("web", "the collector", func(*api.Detail) bool { _, err := stage.AskLive(t.Context(), conn, "web"); return err == nil })
	sample := func(sample *schemas.Sample) []byte {
		data, err := schemas.Event{ID: "1", Group: "web", Data: sample}.Encode()
		require.NoError(t, err)
		return data
	}

	require.NoError(t, conn.Publish(schemas.SampleSubject("web", "push_owner"), []byte("{not JSON")))
	require.NoError(t, conn.Publish(schemas.SampleSubject("web", "push_owner"), sample(&schemas.Sample{Run: strings.Repeat("x", schemas.MaxSampleBytes)})))
	require.NoError(t, conn.Publish(schemas.SampleSubject("web", "stranger"), sample(&schemas.Sample{Run: "x", Clock: 1, CPU: new(1e6)})))

	detail := s.Until("web", "three dropped samples", func(*api.Detail) bool {
		dropped := 0
		for _, event := range s.Events("web") {
			if window, ok := event.Data.(*schemas.Window); ok {
				dropped += window.Dropped
			}
		}
		return dropped >= 3
	})
	assert.Equal(t, new(0), detail.RecommendedSize)
	assert.Empty(t, detail.Instances)
}

func TestBadEventsInTheLogAreSetAsideAndStopNoGroup(t *testing.T) {
	t.Parallel()
	s, first := serveInTest(t)
	applyRecommendOnly(s)
	watch := s.Background("watch", "web")
	watch.Await("Watching")
	js, err := jetstream.New(first.Mirror.Log().Conn())
	require.NoError(t, err)

	for _, topic := range []schemas.Topic{schemas.TopicSpec, schemas.TopicWindow, schemas.TopicDecision, schemas.TopicCheckpoint} {
		_, err := js.PublishMsg(t.Context(), &nats.Msg{Subject: schemas.LogSubject("web", topic), Data: []byte("\x1b[2Jgarbage")})
		require.NoError(t, err)
	}

	pin(s, 4)
	watch.Await("2 -> 4")
	watch.Await("skipped the bad event")
	require.NoError(t, first.Close())
	s.Restart()
	pin(s, 5)
	assert.True(t, harness.HasStatus(s.Get("web"), schemas.EventsSetAside))
	export := s.Run("export", "web")
	assert.Equal(t, 4, strings.Count(export.Stderr, "skipped the bad event at sequence"))
	assert.NotContains(t, export.Stdout+export.Stderr+s.Must("get", "web")+watch.Log(), "\x1b")
	s.Verify("web")
}

func TestAClientSaysWhenThereIsNoServerAndHowToStartOne(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{})
	viewer := filepath.Join(s.Data, "viewer.json")
	check := func(says string, flags ...string) {
		var clients []*harness.Process
		for _, args := range [][]string{{"get"}, {"watch"}, {"push", "web", "q", "1"}} {
			// The harness's own patience is left out, as the default is what is tested.
			cmd := s.Command()
			client := exec.Command(cmd.Path, append(args, flags...)...)
			client.Env = cmd.Env
			clients = append(clients, harness.Spawn(t, client))
		}
		for _, client := range clients {
			result := client.Wait()
			assert.Equal(t, 1, result.Code)
			assert.Regexp(t, `(?s)`+says+`.*start one with: tideline serve`, result.Stderr)
		}
	}

	check("no server is running")
	s.Restart()
	second := s.Run("serve", "--listen", "127.0.0.1:0")
	assert.Equal(t, 1, second.Code)
	assert.Contains(t, second.Stderr, "another tideline serve")
	s.Serve.Signal(syscall.SIGSTOP)
	check("no server answered .* within 1.7s")
	s.Kill()
	check("no server is running")
	check("no server answers at", "--creds", viewer)
}

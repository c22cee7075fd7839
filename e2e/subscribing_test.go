package e2e

import (
	"fmt"
	"go/build"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/e2e/harness"
	"github.com/tideline/tideline/internal/testenv"
	"github.com/tideline/tideline/schemas"
)

// recommendOnly starts a server with the group web, of size 2, which has no instances.
func recommendOnly(t *testing.T, options harness.Options) *harness.Server {
	s := harness.Start(t, options)
	applyRecommendOnly(s)
	return s
}

func applyRecommendOnly(s *harness.Server) {
	s.Apply("{name: web, windowSec: 1, autoscalingPolicy: {minNumReplicas: 2, maxNumReplicas: 9}}")
	s.Until("web", "the first decision", targetIs(2))
}

// overTLS starts such a server with TLS, and returns a folder whose viewer.json is a credential for other machines.
func overTLS(t *testing.T) (s *harness.Server, remote string) {
	s = recommendOnly(t, harness.Options{Flags: []string{"--advertise", "localhost"}})
	s.Must("creds", "viewer", "remote", "--out", "viewer.json")
	return s, s.Dir
}

func pin(s *harness.Server, size int) {
	s.Must("resize", "web", fmt.Sprint(size), "--for", "1h")
	s.Until("web", "the pinned size", targetIs(size))
}

// documented runs, from the top of the checkout, the line of the manual that starts with some words.
func documented(t *testing.T, data, start string) *harness.Process {
	page, err := os.ReadFile("../docs/subscribing.md")
	require.NoError(t, err)
	line := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(start) + `.*$`).Find(page)
	require.NotNil(t, line, "the manual has no command %s", start)
	cmd := exec.Command("sh", "-c", string(line))
	cmd.Dir, cmd.Env = "..", append(os.Environ(), "TIDELINE_DATA="+data)
	if strings.HasPrefix(start, "nats") {
		cmd.Env = append(cmd.Env, "XDG_CONFIG_HOME="+t.TempDir())
	}
	return harness.Spawn(t, cmd)
}

func TestTheNATSCommandReadsDecisions(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "nats")
	s := recommendOnly(t, harness.Options{})

	subscriber := documented(t, s.Data, "nats ")
	subscriber.Await(`"targetSize":2`)
	pin(s, 7)
	subscriber.Await(`"targetSize":7`)

	for _, event := range harness.DecodeEvents(t, subscriber.Output()) {
		assert.Equal(t, schemas.TopicDecision, event.Data.Topic())
	}
}

func TestTheJavaScriptClientMissesNoDecisionWhileItIsAway(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "node")
	if _, err := os.Stat("../examples/subscriber-js/node_modules"); err != nil {
		testenv.Missing(t, "npm ci --prefix examples/subscriber-js")
	}
	s, remote := overTLS(t)
	first := documented(t, s.Data, "node ")
	pin(s, 5)
	first.Await("web tideline.resize.v1 size 5")
	first.Kill()

	pin(s, 6)
	pin(s, 7)
	second := documented(t, remote, "node ")

	second.Await("size 7")
	assert.Contains(t, second.Output(), "size 6")
	assert.NotContains(t, second.Output(), "size 2")
}

func TestTheGoExamplesReadDecisions(t *testing.T) {
	t.Parallel()
	plain, err := build.ImportDir("../examples/subscriber-cloudevents", 0)
	require.NoError(t, err)
	assert.NotContains(t, strings.Join(plain.Imports, " "), "tideline")
	s, remote := overTLS(t)

	size := 2
	for _, example := range []string{"cloudevents", "go"} {
		for _, data := range []string{s.Data, remote} {
			subscriber := documented(t, data, "go run ./examples/subscriber-"+example)
			subscriber.Await(fmt.Sprint("size ", size))
			size++
			pin(s, size)
			subscriber.Await(fmt.Sprint("web tideline.resize.v1 size ", size))
		}
	}
}

func TestWatchMissesNoDecisionAcrossRestarts(t *testing.T) {
	t.Parallel()
	s := recommendOnly(t, harness.Options{})
	viewer := filepath.Join(s.Data, "viewer.json")
	durable := func() *harness.Process {
		return s.Background("watch", "web", "--durable", "audit", "-o", "json", "--creds", viewer)
	}
	plain, fresh, first := s.Background("watch", "--since", "1h", "-o", "json"), s.Background("watch", "web"), durable()
	fresh.Await("Watching")
	plain.Await(`"targetSize":2`)
	first.Await(`"targetSize":2`)

	s.Restart()
	pin(s, 3)
	first.Await(`"targetSize":3`)
	first.Signal(syscall.SIGTERM)
	assert.Zero(t, first.Wait().Code)
	pin(s, 4)
	second := durable()
	second.Await(`"targetSize":4`)
	second.Kill()
	pin(s, 5)
	third := durable()
	third.Await(`"targetSize":5`)
	plain.Await(`"targetSize":5`)
	fresh.Await("4 -> 5")

	var logged []schemas.Event
	for _, event := range s.Events("web") {
		if d, ok := event.Data.(*schemas.Decision); ok {
			if logged = append(logged, event); d.TargetSize == 5 {
				break
			}
		}
	}
	assert.Equal(t, logged, harness.DecodeEvents(t, plain.Output())[:len(logged)])
	// Only a kill may repeat a decision, and its sequence shows that.
	seen := harness.DecodeEvents(t, first.Output()+second.Output())
	for _, event := range harness.DecodeEvents(t, third.Output()) {
		if event.Sequence > seen[len(seen)-1].Sequence {
			seen = append(seen, event)
		}
	}
	assert.Equal(t, logged, seen[:len(logged)])
	assert.NotContains(t, fresh.Output(), "0 -> 2")
	assert.Contains(t, s.Run("watch", "--durable", "audit", "--creds", viewer).Stderr, "choose another name")
}

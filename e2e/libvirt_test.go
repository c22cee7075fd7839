package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/actuator/provider/libvirt/libvirttest"
	"github.com/tideline/tideline/e2e/harness"
	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/schemas"
)

// guestScript is the user's own user data. It reports the guest's credential
// and its clean shutdown, and spins between the answers to /work and /rest.
const guestScript = `#!/bin/sh
test=http://10.0.2.2:%d
wget -qO- --post-file /etc/tideline/agent.json $test/config
echo "wget -qO- $test/goodbye" >/on-shutdown
(wget -qO- $test/work; (while :; do :; done) & wget -qO- $test/rest; kill $!) &
`

func TestRealGuestsGrowShrinkAndHeal(t *testing.T) {
	t.Parallel()
	daemon := libvirttest.Start(t)
	template := daemon.Guest()
	images := daemon.Files()

	configs, goodbyes := make(chan schemas.AgentConfig, 16), make(chan struct{}, 16)
	work, rest := make(chan struct{}, 1), make(chan struct{}, 1)
	steering := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/config":
			var config schemas.AgentConfig
			assert.NoError(t, json.NewDecoder(r.Body).Decode(&config))
			configs <- config
		case "/goodbye":
			goodbyes <- struct{}{}
		default:
			select {
			case <-map[string]chan struct{}{"/work": work, "/rest": rest}[r.URL.Path]:
			case <-t.Context().Done():
			}
		}
	}))
	t.Cleanup(steering.Close)
	template.UserData = fmt.Sprintf(guestScript, steering.Listener.Addr().(*net.TCPAddr).Port)
	block, err := json.Marshal(template)
	require.NoError(t, err)

	// A guest reaches this machine's loopback as 10.0.2.2.
	s := harness.Start(t, harness.Options{Env: []string{"XDG_RUNTIME_DIR=" + daemon.RuntimeDir}, Flags: []string{"--advertise", "10.0.2.2"}})
	s.Apply(`
name: web
provider: {libvirt: %s}
windowSec: 1
autoscalingPolicy:
  minNumReplicas: 1
  maxNumReplicas: 2
  coolDownPeriodSec: 3
  stabilizationPeriodSec: 3
  cpuUtilization: {utilizationTarget: 0.8}
`, block)
	s.Settled("web", 1)

	work <- struct{}{}
	grown := s.Settled("web", 2)
	assert.ElementsMatch(t, []string{grown.Instances[0].Name, grown.Instances[1].Name}, daemon.Domains())
	first, second := <-configs, <-configs
	assert.Contains(t, first.URL, "tls://10.0.2.2:")
	assert.NotEqual(t, first.User, second.User)
	assert.NotEqual(t, first.Password, second.Password)

	rest <- struct{}{}
	victim := s.Settled("web", 1).Instances[0]
	assert.Len(t, goodbyes, 1, "the guest that left shut down cleanly")
	assert.Len(t, daemon.Files(), len(images)+2)

	daemon.KillGuest(victim.Name)
	s.Until("web", "a new guest to serve", func(d *api.Detail) bool {
		return d.ServingSize == 1 && !slices.ContainsFunc(d.Instances, func(i api.Instance) bool { return i.ID == victim.ID })
	})

	s.Verify("web")
	s.Must("delete", "web", "--yes")
	harness.Eventually(t, "every domain and volume to go", func() error {
		if domains, files := daemon.Domains(), daemon.Files(); len(domains) > 0 || !slices.Equal(files, images) {
			return fmt.Errorf("left: %v and %v", domains, files)
		}
		return nil
	})
}

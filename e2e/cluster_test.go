//go:build linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/e2e/harness"
	"github.com/tideline/tideline/e2e/rig"
	"github.com/tideline/tideline/internal/testenv"
	"github.com/tideline/tideline/schemas"
)

// A site is a rig for one test, with the group web in its cloud.
type site struct {
	*rig.Rig
	t *testing.T
}

func newSite(t *testing.T) site {
	t.Parallel()
	testenv.Need(t, "bash")
	dir, err := os.MkdirTemp("", "site")
	require.NoError(t, err)
	r, err := rig.New(dir)
	require.NoError(t, err)
	t.Cleanup(func() {
		r.Close()
		logs, _ := filepath.Glob(r.Path("logs", "*.log"))
		for _, path := range logs {
			if text, _ := os.ReadFile(path); t.Failed() {
				t.Logf("%s ends:\n%s", path, text[max(0, len(text)-3000):])
			}
		}
		assert.NoError(t, os.RemoveAll(dir))
	})
	return site{r, t}
}

func (s site) await(check func(context.Context) error) {
	s.t.Helper()
	require.NoError(s.t, rig.Await(s.t.Context(), harness.Patience, check))
}

func (s site) must(c rig.Client, stdin string, args ...string) string {
	s.t.Helper()
	out, err := c.Run(s.t.Context(), stdin, args...)
	require.NoError(s.t, err)
	return out
}

func (s site) folder(name string) rig.Client {
	return rig.Client{Rig: s.Rig, Flags: []string{"--data", s.Path(name), "--connect-timeout=20s"}}
}

// embedded starts a server with a bus of its own on a data folder.
func (s site) embedded(name string, flags ...string) (*rig.Service, rig.Client) {
	serve := s.Service(filepath.Base(name), append([]string{"serve", "--data", s.Path(name), "--listen", "127.0.0.1:0", "--http", "off"}, flags...)...)
	require.NoError(s.t, serve.Start())
	s.await(func(ctx context.Context) error {
		_, err := s.folder(name).Run(ctx, "", "get")
		return err
	})
	return serve, s.folder(name)
}

func (s site) web(least, most int) string {
	return fmt.Sprintf("{name: web, provider: %s, windowSec: 1, autoscalingPolicy: {minNumReplicas: %d, maxNumReplicas: %d, coolDownPeriodSec: 1}}",
		s.Provider(), least, most)
}

func (s site) grow(c rig.Client, size int) {
	s.t.Helper()
	s.must(c, s.web(size, size), "apply", "-f", "-")
	s.settled(c, size)
}

func (s site) settled(c rig.Client, size int) {
	s.t.Helper()
	s.await(func(ctx context.Context) error { return c.Settled(ctx, "web", size) })
}

func (s site) status(c rig.Client, kind schemas.StatusType, present bool) {
	s.t.Helper()
	s.await(func(ctx context.Context) error {
		detail, err := c.Get(ctx, "web")
		if err == nil && harness.HasStatus(detail, kind) != present {
			err = fmt.Errorf("the status is %v", detail.StatusDetails)
		}
		return err
	})
}

// reporting waits for a window, later than the call, in which that many instances report.
func (s site) reporting(c rig.Client, size int) {
	s.t.Helper()
	seen := len(harness.DecodeEvents(s.t, s.must(c, "", "export", "web")))
	s.await(func(context.Context) error {
		for _, event := range harness.DecodeEvents(s.t, s.must(c, "", "export", "web"))[seen:] {
			if window, ok := event.Data.(*schemas.Window); ok && window.Loads[0].Reporting == size {
				return nil
			}
		}
		return errors.New("not all report")
	})
}

// holds checks that a file has a text.
func holds(path, text string) func(context.Context) error {
	return func(context.Context) error {
		if out, _ := os.ReadFile(path); !strings.Contains(string(out), text) {
			return fmt.Errorf("%s has %q", filepath.Base(path), out)
		}
		return nil
	}
}

func TestAnOldBackupDeletesNoVMAndAnEmptyFolderDoublesNone(t *testing.T) {
	s := newSite(t)
	first, old := s.embedded("first")
	s.grow(old, 2)
	s.must(old, "", "backup", "old.zip")
	info, err := os.Stat(s.Path("old.zip"))
	require.NoError(t, err)
	assert.EqualValues(t, 0o600, info.Mode().Perm())
	_, err = old.Run(t.Context(), "", "backup", "old.zip")
	assert.ErrorContains(t, err, "nothing is overwritten")
	s.grow(old, 5)
	first.Stop(syscall.SIGKILL)
	fleet := s.Cloud.VMs("web")

	// The backup's policy allows only 2.
	s.must(s.folder("second"), "", "restore", "old.zip")
	second, restored := s.embedded("second")
	s.settled(restored, 5)
	s.reporting(restored, 5)
	s.settled(restored, 5)
	require.NoError(t, restored.Verify(t.Context(), "web"))
	second.Stop(syscall.SIGKILL)

	_, empty := s.embedded("third")
	s.must(empty, s.web(2, 9), "apply", "-f", "-")
	s.status(empty, schemas.ForeignInstances, true)
	assert.Equal(t, fleet, s.Cloud.VMs("web"))
	s.must(empty, "", "adopt", "web")
	s.settled(empty, 5)
	assert.Equal(t, fleet, s.Cloud.VMs("web"))
}

func TestAnEmbeddedServerMovesToAClusterWithItsFleet(t *testing.T) {
	s := newSite(t)
	require.NoError(t, s.Configure(t.Context(), s.Path("single")))
	// The first node takes this address over, so agents find it.
	single, before := s.embedded("single", "--listen", s.Nodes[0].Address(), "--advertise", "127.0.0.1", "--download-listen", "127.0.0.1:0")
	s.grow(before, 2)
	s.must(before, "", "creds", "viewer", "vera", "--out", "vera.json")
	vera := rig.Client{Rig: s.Rig, Flags: []string{"--creds", "vera.json", "--connect-timeout=20s"}}
	watch := s.Service("watch", append([]string{"watch", "--durable", "audit"}, vera.Flags...)...)
	require.NoError(t, watch.Start())
	s.await(holds(watch.Output, "-> 2"))
	watch.Stop(syscall.SIGTERM)
	single.Stop(syscall.SIGTERM)
	s.must(before, "", "backup", "move.zip")

	// Two nodes elect a leader, but cannot hold three replicas.
	require.NoError(t, errors.Join(s.Nodes[0].Start(), s.Nodes[1].Start()))
	restore := harness.Spawn(t, exec.Command(s.Path("bin", "tideline"), "restore", s.Path("move.zip"), "--data", s.Path("copy1"), "--nats", s.URL))
	restore.Await("no suitable peers")
	require.NoError(t, s.StartNodes())
	restored := restore.Wait()
	require.Zero(t, restored.Code, restored.Stderr)
	assert.Contains(t, restored.Stdout, "with the groups: web")
	_, err := s.folder("again").Run(t.Context(), "", "restore", "move.zip", "--nats", s.URL)
	assert.ErrorContains(t, err, "there is a log already")
	_, err = s.StartCopy("copy2", "api,auth,collector")
	require.NoError(t, err)
	require.NoError(t, watch.Start())
	after := s.folder("copy2")
	s.status(after, schemas.RoleVacant, true)
	_, err = s.StartCopy("copy1", "")
	require.NoError(t, err)
	s.status(after, schemas.RoleVacant, false)
	s.settled(after, 2)
	s.reporting(after, 2)
	s.grow(after, 3)
	s.settled(vera, 3)
	s.await(holds(watch.Output, "2 -> 3"))
	out, _ := os.ReadFile(watch.Output)
	assert.Equal(t, 1, strings.Count(string(out), "-> 2"), "the durable consumer keeps its place")
	require.NoError(t, vera.Verify(t.Context(), "web"))
	assert.Empty(t, s.Cloud.Deletions())
	_, err = after.Run(t.Context(), "{name: local, provider: {process: {command: [sleep, '1']}}}", "apply", "-f", "-")
	assert.ErrorContains(t, err, "does not work on a cluster")

	conn, err := s.Connect()
	require.NoError(t, err)
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	replicas := map[string]int{}
	for stream := range js.ListStreams(t.Context()).Info() {
		replicas[stream.Config.Name] = stream.Config.Replicas
		assert.Equal(t, jetstream.NoCompression, stream.Config.Compression, "restarts can corrupt a compressed replica")
	}
	assert.Equal(t, map[string]int{"TIDELINE": 3, "KV_TIDELINE_CREDENTIALS": 3, "KV_TIDELINE_LEASES": 3}, replicas)

	// And back.
	s.must(after, "", "backup", "back.zip")
	assert.Contains(t, s.must(s.folder("back"), "", "restore", "back.zip"), "web")
}

func TestAnUnsafeClusterIsNamedAtStart(t *testing.T) {
	t.Parallel()
	const alone = `(?ms)^cluster \{.*`
	for want, cuts := range map[string][]string{
		"lacks jetstream { sync_interval: always }": {"sync_interval: always"},
		"has a max_payload of 1.0 MiB":              {"max_payload: 8MB"},
		"has 1 of the 3 nodes":                      {alone, `ROUTE.*`},
		"lets clients in without a credential":      {`include "accounts.conf"`, alone, `ROUTE.*`},
		"offers no TLS":                             {`(?ms)^tls \{.*?^\}`},
		"has no auth callout":                       {"auth_callout .*", alone, `ROUTE.*`},
	} {
		t.Run(want, func(t *testing.T) {
			s := newSite(t)
			require.NoError(t, s.Configure(t.Context(), s.Path("data")))
			node := s.Nodes[0]
			for _, name := range []string{"nats-server.conf", "node.conf", "accounts.conf"} {
				text, err := os.ReadFile(filepath.Join(node.Folder, name))
				require.NoError(t, err)
				for _, cut := range cuts {
					text = regexp.MustCompile(cut).ReplaceAll(text, nil)
				}
				require.NoError(t, os.WriteFile(filepath.Join(node.Folder, name), text, 0o600))
			}
			require.NoError(t, s.Program("node", filepath.Join(node.Folder, "run.sh")).Start())
			ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
			defer cancel()
			lenient := fmt.Sprint("--allow-unsafe-cluster=", strings.Contains(want, "callout"))
			_, err := s.folder("data").Run(ctx, "", "serve", "--nats", "tls://"+node.Address(), "--roles", "auth", lenient)
			assert.ErrorContains(t, err, "exit status 2")
			assert.ErrorContains(t, err, want)
		})
	}
}

func TestTheEmbeddedServerOutlivesAFullDisk(t *testing.T) {
	if !rig.HasPrivateMounts() {
		t.Parallel()
		again, err := rig.WithPrivateMounts("-test.run", "^"+t.Name()+"$")
		if err != nil {
			testenv.Missing(t, "a mount namespace of its own: "+err.Error())
		}
		out, err := again.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return
	}
	s := newSite(t)
	require.NoError(t, s.Mount(s.Path("volume"), 32))
	serve, c := s.embedded("volume/data")
	s.grow(c, 2)
	for size, restart := range []bool{false, true} {
		size += 2
		free, err := rig.Fill(s.Path("volume"))
		require.NoError(t, err)
		s.status(c, schemas.LogUnavailable, true)
		if restart {
			serve.Stop(syscall.SIGKILL)
			require.NoError(t, serve.Start())
			s.status(c, schemas.LogUnavailable, true)
		}
		_, err = c.Run(t.Context(), s.web(9, 9), "apply", "-f", "-")
		assert.ErrorContains(t, err, "nothing was changed, as the log cannot be written: the server's disk is full")
		free()
		s.status(c, schemas.LogUnavailable, false)
		s.settled(c, size)
		s.grow(c, size+1)
	}
	require.NoError(t, c.Verify(t.Context(), "web"))
	assert.Empty(t, s.Cloud.Deletions())
	assert.Zero(t, serve.Exits(), "it needs no service manager")
}

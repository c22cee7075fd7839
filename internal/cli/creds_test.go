package cli_test

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/agents/uplink"
	"github.com/tideline/tideline/internal/cli"
	"github.com/tideline/tideline/internal/datadir"
)

// serveInBackground runs tideline serve until the test ends. Its function runs
// a command line on the same data folder, checks the exit code and returns both streams.
func serveInBackground(t *testing.T, flags ...string) func(code int, line string) (stdout, stderr string) {
	data := t.TempDir()
	ctx, stop := context.WithCancel(context.Background())
	exit := make(chan int)
	go func() {
		exit <- cli.Run(ctx, append([]string{"serve", "--data", data, "--listen", "127.0.0.1:0"}, flags...), nil, io.Discard, t.Output())
	}()
	t.Cleanup(func() {
		stop()
		assert.Zero(t, <-exit)
	})
	require.Eventually(t, func() bool {
		_, err := datadir.OwnerCredential(data)
		return err == nil
	}, time.Minute, 10*time.Millisecond)
	return func(code int, line string) (string, string) {
		t.Helper()
		var stdout, stderr strings.Builder
		args := append(strings.Fields(line), "--data", data, "--connect-timeout", "1m")
		assert.Equal(t, code, cli.Run(t.Context(), args, nil, &stdout, &stderr), "%s: %s", line, &stderr)
		return stdout.String(), stderr.String()
	}
}

func TestCredsCarriesACredentialThroughItsLife(t *testing.T) {
	t.Parallel()
	run := serveInBackground(t)
	failure := func(code int, line string) string {
		t.Helper()
		_, stderr := run(code, line)
		return stderr
	}
	file, other := filepath.Join(t.TempDir(), "ci.json"), filepath.Join(t.TempDir(), "other.json")

	run(0, "creds operator ci --out "+file)
	info, err := os.Stat(file)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())
	run(0, "get --creds "+file)

	assert.Contains(t, failure(2, "creds viewer second --out "+file), "file exists")
	assert.Contains(t, failure(1, "creds viewer ci --out "+other), "tideline creds revoke ci")
	assert.NoFileExists(t, other)
	assert.Contains(t, failure(2, "creds viewer Vera"), "lower-case")
	assert.Contains(t, failure(2, "creds pusher cron"), "group")
	assert.Contains(t, failure(1, "creds viewer vera --creds "+file), "only the owner")

	text, _ := run(0, "creds list -o json")
	var listed []struct{ User, Kind string }
	require.NoError(t, json.Unmarshal([]byte(text), &listed))
	assert.Equal(t, []struct{ User, Kind string }{{"ci", "operator"}, {"viewer", "viewer"}}, listed)

	run(0, "creds revoke ci")
	assert.Contains(t, failure(1, "get --creds "+file), "refused the credential of ci")
	assert.Contains(t, failure(1, "serve"), "another tideline serve")
	assert.Contains(t, failure(2, "serve --retention-size 16"), "at least")
}

func TestCredsAgentPrintsOneCommandOrWritesAnAgentsFile(t *testing.T) {
	t.Parallel()
	run := serveInBackground(t, "--advertise", "bus.example")

	command, notes := run(0, "creds agent old-1 --group shadow")
	assert.Contains(t, notes, "tideline-agent must be installed")
	// The command, with a program in the place of its shell that shows what it is given.
	first, rest, _ := strings.Cut(command, " sh <<")
	assert.Contains(t, first, "sudo")
	script, err := exec.Command("sh", "-c", "cat <<"+rest).Output()
	require.NoError(t, err)
	assert.Contains(t, string(script), `"user":"shadow.old-1"`)
	assert.True(t, strings.HasSuffix(string(script), "restart tideline-agent.service\n"))

	file := filepath.Join(t.TempDir(), "lb.json")
	run(0, "creds lb edge --group shadow --out "+file)
	config, err := uplink.LoadConfig(file)
	require.NoError(t, err)
	assert.Equal(t, "lb_edge", config.Source)
	assert.Contains(t, config.URL, "tls://bus.example:")
}

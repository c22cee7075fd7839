//go:build linux

package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/agents/uplink/uplinktest"
	"github.com/tideline/tideline/agents/vm"
	"github.com/tideline/tideline/internal/testenv"
	"github.com/tideline/tideline/schemas"
)

func TestAShellScriptsView(t *testing.T) {
	dir, err := os.MkdirTemp("", "agent") // short enough for a socket
	require.NoError(t, err)
	defer os.RemoveAll(dir)
	command := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), testenv.Binary(t, "tideline-agent"), args...)
		cmd.Env = []string{vm.SocketEnv + "=" + dir + "/agent.sock"}
		return cmd
	}
	expect := func(code int, text string, args ...string) {
		t.Helper()
		cmd := command(args...)
		out, _ := cmd.CombinedOutput()
		assert.Equal(t, code, cmd.ProcessState.ExitCode(), "%v: %s", args, out)
		assert.Contains(t, string(out), text)
	}
	peer := uplinktest.New(t, "a")
	config, _ := json.Marshal(peer.Config)
	require.NoError(t, os.WriteFile(dir+"/agent.json", config, 0o600))

	expect(0, "tideline-agent ", "version")
	expect(0, "-haproxy-socket", "lb", "-h")
	expect(1, "no agent answers", "busy")
	expect(2, "unknown command", "bussy")
	expect(2, "--for", "protect", "--for", "100h")
	expect(2, "no such file", "--config", dir+"/missing.json")
	expect(2, "not a balancer node's", "lb", "--config", dir+"/agent.json")

	agent := command("--config", dir+"/agent.json")
	require.NoError(t, agent.Start())
	peer.Next()
	expect(3, `"draining":false`, "draining")
	expect(0, `"busy":true`, "busy")
	expect(0, "", "protect", "--for", "2h")
	peer.Until(func(s *schemas.Sample) bool { return s.Busy && s.ProtectSec > 7000 })
	expect(0, `"protectSec":0`, "unprotect")
	expect(0, `"busy":false`, "idle")

	waiter := command("wait-drain")
	require.NoError(t, waiter.Start())
	peer.Direct(schemas.Directive{Draining: true, DrainSec: 600})
	assert.NoError(t, waiter.Wait())
	expect(0, `"deadline":`, "draining")

	require.NoError(t, agent.Process.Signal(syscall.SIGTERM))
	assert.NoError(t, agent.Wait())
	peer.Until(func(s *schemas.Sample) bool { return s.Leaving })
}

// What a package builds as it starts stays in the memory of every VM.
func TestImportsAllocateLittle(t *testing.T) {
	cmd := exec.Command(testenv.Binary(t, "tideline-agent"), "version")
	cmd.Env = []string{"GODEBUG=inittrace=1"}
	trace, err := cmd.CombinedOutput()
	require.NoError(t, err)
	total := 0
	for _, match := range regexp.MustCompile(`(\d+) bytes`).FindAllSubmatch(trace, -1) {
		bytes, _ := strconv.Atoi(string(match[1]))
		total += bytes
	}
	assert.Positive(t, total)
	assert.Less(t, total, 512<<10, "%s", trace)
}

// Package harness drives Tideline's built binaries as an operator would: a real
// tideline serve on a folder and a port of the test's own, the command line,
// and worker processes that a test can steer. It leaves no process behind.
package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/proc"
	"github.com/tideline/tideline/internal/testenv"
	"github.com/tideline/tideline/schemas"
)

// Options are added to each start of tideline serve.
type Options struct {
	// Env has NAME=value entries.
	Env []string
	// Flags come last, so they override the harness's own.
	Flags []string
}

// Server is a data folder, and the tideline serve that runs on it.
type Server struct {
	Options
	// Dir is the working directory of every command, and Data the data folder in it.
	Dir, Data string
	// Serve is the latest start.
	Serve *Process
	t     testing.TB
}

// Start runs tideline serve until the test ends, and returns once it answers.
func Start(t testing.TB, options Options) *Server {
	t.Helper()
	s := New(t, options)
	s.Restart()
	return s
}

// New makes the folders, and starts nothing.
func New(t testing.TB, options Options) *Server {
	t.Helper()
	dir, err := os.MkdirTemp("", "e2e") // t.TempDir may be too long for a socket's path
	require.NoError(t, err)
	t.Cleanup(func() {
		// Every serve has been killed by now, so nothing replaces the instances.
		Eventually(t, "the instances to end", func() error {
			left := InstanceProcesses(t, dir)
			for _, pid := range left {
				_ = syscall.Kill(pid, syscall.SIGKILL) // it may have just ended
			}
			if len(left) > 0 {
				return fmt.Errorf("left: %v", left)
			}
			return os.RemoveAll(dir)
		})
	})
	return &Server{Options: options, Dir: dir, Data: filepath.Join(dir, "data"), t: t}
}

// Restart starts serve, after killing the one that runs, if any. It keeps its port.
func (s *Server) Restart() {
	s.t.Helper()
	if s.Serve != nil {
		s.Kill()
	}
	cmd := s.Command(slices.Concat([]string{"serve", "--listen", "127.0.0.1:0"}, s.Flags)...)
	cmd.Env = append(cmd.Env, s.Env...)
	serve := Spawn(s.t, cmd)
	s.t.Cleanup(func() {
		if s.t.Failed() {
			s.t.Logf("the log of serve:\n%s", serve.Log())
		}
	})
	s.Serve = serve
	Eventually(s.t, "serve to answer", func() error {
		require.False(s.t, serve.Ended(), "serve has ended")
		if result := s.Run("get"); result.Code != 0 {
			return errors.New(result.Stderr)
		}
		return nil
	})
}

// Kill ends serve with SIGKILL.
func (s *Server) Kill() { s.Serve.Kill() }

// Stop ends serve with SIGTERM, and requires exit code 0.
func (s *Server) Stop() {
	s.t.Helper()
	s.Serve.Signal(syscall.SIGTERM)
	require.Zero(s.t, s.Serve.Wait().Code)
}

// Command is a tideline command that finds this server, and waits long for it.
func (s *Server) Command(args ...string) *exec.Cmd {
	s.t.Helper()
	cmd := exec.Command(testenv.Binary(s.t, "tideline"), append([]string{"--connect-timeout=1m"}, args...)...)
	cmd.Dir, cmd.Env = s.Dir, append(os.Environ(), "TIDELINE_DATA="+s.Data, "TIDELINE_CREDS=")
	return cmd
}

// Background starts a command that lasts, such as watch.
func (s *Server) Background(args ...string) *Process {
	s.t.Helper()
	return Spawn(s.t, s.Command(args...))
}

// Run runs a command to its end.
func (s *Server) Run(args ...string) Result {
	s.t.Helper()
	return s.Pipe("", args...)
}

// Pipe is Run with text on stdin.
func (s *Server) Pipe(stdin string, args ...string) Result {
	s.t.Helper()
	cmd := s.Command(args...)
	cmd.Stdin = strings.NewReader(stdin)
	return Spawn(s.t, cmd).Wait()
}

// Must runs a command, requires exit code 0 and returns its stdout.
func (s *Server) Must(args ...string) string {
	s.t.Helper()
	result := s.Run(args...)
	require.Zero(s.t, result.Code, "tideline %s: %s", strings.Join(args, " "), result.Stderr)
	return result.Stdout
}

// Apply applies the text of a group file, formatted with args.
func (s *Server) Apply(file string, args ...any) {
	s.t.Helper()
	result := s.Pipe(fmt.Sprintf(file, args...), "apply", "-f", "-")
	require.Zero(s.t, result.Code, result.Stderr)
}

// Write makes a file in Dir, and returns its path.
func (s *Server) Write(name, text string) string {
	s.t.Helper()
	path := filepath.Join(s.Dir, name)
	require.NoError(s.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// Get is the output of get -o json.
func (s *Server) Get(group string) *api.Detail {
	s.t.Helper()
	return s.Until(group, "the group", func(*api.Detail) bool { return true })
}

// Until returns the first output of get -o json for which the condition holds.
func (s *Server) Until(group, what string, holds func(*api.Detail) bool) (detail *api.Detail) {
	s.t.Helper()
	Eventually(s.t, what, func() error {
		result := s.Run("get", group, "-o", "json")
		if detail = new(api.Detail); result.Code != 0 {
			return errors.New(result.Stderr)
		}
		require.NoError(s.t, json.Unmarshal([]byte(result.Stdout), detail))
		if !holds(detail) {
			return errors.New(result.Stdout)
		}
		return nil
	})
	return detail
}

// Settled waits until a group has a target size, and just that many instances, all serving.
func (s *Server) Settled(group string, size int) *api.Detail {
	s.t.Helper()
	return s.Until(group, fmt.Sprintf("%s to settle at %d", group, size), func(d *api.Detail) bool {
		return d.Status != schemas.StatusPending && d.TargetSize == size && d.CurrentSize == size && d.ServingSize == size
	})
}

// Events is the output of export.
func (s *Server) Events(group string) []schemas.Event {
	s.t.Helper()
	return DecodeEvents(s.t, s.Must("export", group))
}

// Verify requires that a group's export replays to the same decisions.
func (s *Server) Verify(group string) {
	s.t.Helper()
	result := s.Pipe(s.Must("export", group), "replay", "--verify", "-")
	require.Zero(s.t, result.Code, result.Stderr)
}

// DecodeEvents reads one CloudEvent a line, and ignores a last line that is not finished.
func DecodeEvents(t testing.TB, text string) (events []schemas.Event) {
	t.Helper()
	for line := range strings.Lines(text[:strings.LastIndexByte(text, '\n')+1]) {
		event, err := schemas.Decode([]byte(line))
		require.NoError(t, err, line)
		events = append(events, event)
	}
	return events
}

// HasStatus says whether a group has a status detail of that type.
func HasStatus(d *api.Detail, kind schemas.StatusType) bool {
	return slices.ContainsFunc(d.StatusDetails, func(detail schemas.StatusDetail) bool { return detail.Type == kind })
}

// InstanceProcesses are the ids of the processes, supervisors included, that the
// process provider has started with its state anywhere under a folder.
func InstanceProcesses(t testing.TB, folder string) (pids []int) {
	t.Helper()
	if proc.Supported() != nil {
		return nil
	}
	all, err := proc.List("/proc")
	require.NoError(t, err)
	for _, pid := range all {
		environment, _ := os.ReadFile(proc.Path(pid, "environ")) // one that cannot be read is not ours
		if strings.Contains("\x00"+string(environment), "\x00TIDELINE_INSTANCE_DIR="+folder+"/") {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	return pids
}

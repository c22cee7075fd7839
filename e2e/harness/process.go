package harness

import (
	"bytes"
	"errors"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Patience bounds every wait. It is generous, as the machine may be busy.
const Patience = 2 * time.Minute

// Process is a program that a test has started. It is killed, with its process group, when the test ends.
type Process struct {
	*exec.Cmd
	t              testing.TB
	stdout, stderr transcript
	done           chan struct{}
}

// Result is how a process ended. Code is -1 after a signal.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Spawn starts a command in a process group of its own, and records its output.
func Spawn(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{Cmd: cmd, t: t, done: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr, cmd.WaitDelay = &p.stdout, &p.stderr, attributes(), time.Second
	require.NoError(t, cmd.Start())
	go func() {
		defer close(p.done)
		_ = cmd.Wait() // Result has the exit code
	}()
	t.Cleanup(p.Kill)
	return p
}

// Output is what the process has written to stdout so far.
func (p *Process) Output() string { return p.stdout.String() }

// Log is what the process has written to stderr so far.
func (p *Process) Log() string { return p.stderr.String() }

// Ended says whether the process has exited.
func (p *Process) Ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Signal sends a signal to the process alone.
func (p *Process) Signal(signal syscall.Signal) {
	p.t.Helper()
	require.NoError(p.t, p.Process.Signal(signal))
}

// Kill sends SIGKILL to the process group, and waits.
func (p *Process) Kill() {
	if !p.Ended() {
		_ = syscall.Kill(-p.Process.Pid, syscall.SIGKILL) // it may have just ended
		<-p.done
	}
}

// Wait returns once the process has exited by itself.
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(Patience):
		p.t.Fatalf("%s did not end:\n%s%s", p.Cmd, p.Output(), p.Log())
	}
	return Result{Stdout: p.Output(), Stderr: p.Log(), Code: p.ProcessState.ExitCode()}
}

// Await waits until stdout or stderr holds the text.
func (p *Process) Await(text string) {
	p.t.Helper()
	Eventually(p.t, "the output "+text, func() error {
		ended := p.Ended()
		if all := p.Output() + p.Log(); ended {
			require.Contains(p.t, all, text, "%s has ended", p.Cmd)
		} else if !strings.Contains(all, text) {
			return errors.New(all)
		}
		return nil
	})
}

// Eventually calls check on the test's goroutine until it returns nil, and fails the test with its last error.
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 400*time.Millisecond) {
		err := check()
		if err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s: %v", what, err)
		}
		time.Sleep(pause)
	}
}

type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(data)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

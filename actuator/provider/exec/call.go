package exec

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/tideline/tideline/actuator/provider"
)

const (
	// killDelay is the time from SIGTERM to SIGKILL. It also bounds the wait for
	// a stdout that the program left open in something that it started.
	killDelay = 2 * time.Second
	// maxStderr is how much of the end of stderr is kept.
	maxStderr = 64 << 10
	// maxRetryAfter keeps a mistaken unit from stopping a group for days.
	maxRetryAfter = time.Hour
)

// call runs the program once.
func (p *program) call(ctx context.Context, timeout time.Duration, ask request) (reply, error) {
	leave, err := p.enter(ctx, ask.Operation)
	if err != nil {
		return reply{}, p.failed(ask.Operation, err)
	}
	defer leave()
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no reply within %s: %w", timeout, context.DeadlineExceeded))
	defer cancel()
	deadline, _ := ctx.Deadline()
	ask.Protocol, ask.TimeoutSec = Protocol, time.Until(deadline).Round(time.Millisecond).Seconds()
	ask.Group, ask.Zones = p.options.Group, p.options.Zones
	if p.sibling {
		ask.Provider = p.options.Template
	} else if ask.Config = p.block.Config; ask.Config == nil {
		ask.Config = map[string]any{}
	}
	if ask.StateDir, err = filepath.Abs(p.options.Dir); err != nil {
		return reply{}, p.failed(ask.Operation, err)
	}
	answer, err := p.exchange(ctx, ask)
	if err != nil {
		return reply{}, p.failed(ask.Operation, err)
	}
	return answer, nil
}

func (p *program) failed(operation string, err error) error {
	return fmt.Errorf("%s %s: %w", filepath.Base(p.block.Command[0]), operation, err)
}

func (p *program) exchange(ctx context.Context, ask request) (reply, error) {
	input, err := json.Marshal(ask)
	if err != nil {
		return reply{}, &provider.Error{Kind: provider.Invalid, Err: err}
	}
	path := p.block.Command[0]
	if p.sibling {
		if path, err = findSibling(path); err != nil {
			return reply{}, &provider.Error{Kind: provider.Invalid, Err: err}
		}
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	stdout, stderr := &cappedBuffer{overflow: stop}, &tailBuffer{}
	cmd := exec.CommandContext(ctx, path, p.block.Command[1:]...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = p.block.Dir, bytes.NewReader(append(input, '\n')), thrifty{stdout}, thrifty{stderr}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = killDelay
	if err := cmd.Start(); err != nil {
		if ctx.Err() != nil {
			return reply{}, context.Cause(ctx)
		}
		return reply{}, &provider.Error{Kind: provider.Invalid, Err: err}
	}
	exit := cmd.Wait()
	secrets := secretsOf(ask)
	if ctx.Err() != nil {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // fails only if nothing is left to kill
		return reply{}, fmt.Errorf("%w%s", context.Cause(ctx), secrets.lastWords(stderr.data))
	}
	if errors.Is(exit, exec.ErrWaitDelay) {
		exit = nil
	}
	return interpret(stdout.data, stderr.data, exit, secrets)
}

// interpret turns what a program left behind into a reply or an error.
func interpret(stdout, stderr []byte, exit error, secrets secrets) (reply, error) {
	var answer reply
	var err error
	if len(bytes.TrimSpace(stdout)) == 0 {
		err = errors.New("it is empty")
	} else {
		err = decode(stdout, &answer)
	}
	switch {
	case err == nil && answer.Error != nil:
		return reply{}, answer.Error.asError(secrets)
	case exit != nil:
		return reply{}, fmt.Errorf("%w%s", exit, secrets.lastWords(stderr))
	case err != nil:
		return reply{}, fmt.Errorf("stdout must be one JSON reply: %s%s", secrets.clean(err.Error()), secrets.lastWords(stderr))
	}
	return answer, nil
}

func (f *failure) asError(secrets secrets) error {
	err := errors.New(secrets.clean(cmp.Or(f.Message, string(f.Kind), "failed without a message")))
	switch f.Kind {
	case provider.Quota, provider.SoldOut, provider.RateLimit, provider.Invalid, provider.NoTarget, "":
		wait := min(max(f.RetryAfterSec, 0), maxRetryAfter.Seconds())
		return &provider.Error{Kind: f.Kind, RetryAfter: duration(wait), Err: err}
	case unsupported:
		return errors.ErrUnsupported
	}
	return fmt.Errorf("%w (of the unknown kind %q)", err, secrets.clean(string(f.Kind)))
}

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

// thrifty copies through a small buffer: io.Copy's own would be most of a call's garbage.
type thrifty struct{ io.Writer }

func (t thrifty) ReadFrom(from io.Reader) (int64, error) {
	return io.CopyBuffer(t.Writer, from, make([]byte, 2048))
}

// cappedBuffer calls overflow when it would grow past maxMessage.
type cappedBuffer struct {
	data     []byte
	overflow func(error)
}

func (b *cappedBuffer) Write(data []byte) (int, error) {
	if len(b.data)+len(data) > maxMessage {
		err := fmt.Errorf("it wrote more than %d MiB to stdout", maxMessage>>20)
		b.overflow(err)
		return 0, err
	}
	b.data = append(b.data, data...)
	return len(data), nil
}

// tailBuffer keeps at least the last maxStderr bytes.
type tailBuffer struct{ data []byte }

func (b *tailBuffer) Write(data []byte) (int, error) {
	if b.data = append(b.data, data...); len(b.data) > 2*maxStderr {
		b.data = append(b.data[:0], b.data[len(b.data)-maxStderr:]...)
	}
	return len(data), nil
}

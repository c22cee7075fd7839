// Package process runs each instance as a process on the actuator's host.
//
// An instance is a supervisor in a session of its own, which starts the command
// and is its agent. All that is known of it lies in one folder, so any later
// control plane adopts it by reading that folder.
package process

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/internal/proc"
	"github.com/tideline/tideline/schemas"
)

const address = "127.0.0.1"

type processes struct {
	options  provider.Options
	template schemas.ProcessProvider
}

// Open makes the provider. The program must have called RunIfSupervisor.
func Open(options provider.Options) (provider.Provider, error) {
	if err := proc.Supported(); err != nil {
		return nil, invalid(fmt.Errorf("the process provider: %w", err))
	}
	if options.Template == nil || options.Template.Process == nil || len(options.Template.Process.Command) == 0 {
		return nil, invalid(errors.New("provider.process.command is empty"))
	}
	if options.Dir == "" {
		return nil, errors.New("the process provider needs a folder for its state")
	}
	var err error
	if options.Dir, err = filepath.Abs(options.Dir); err != nil {
		return nil, err
	}
	return &processes{options: options, template: *options.Template.Process}, nil
}

func invalid(err error) error { return &provider.Error{Kind: provider.Invalid, Err: err} }

func (p *processes) Traits() provider.Traits {
	return provider.Traits{ListInterval: time.Second, CreateTimeout: time.Minute}
}

// Check finds the command and its working directory.
func (p *processes) Check(context.Context) error {
	_, err := p.plan(provider.CreateRequest{})
	return err
}

func (p *processes) List(ctx context.Context) ([]provider.Instance, error) {
	entries, err := os.ReadDir(filepath.Join(p.options.Dir, instancesDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var instances []provider.Instance
	for _, entry := range entries {
		identity, ok := parseKey(entry.Name())
		if !ok || !entry.IsDir() {
			continue
		}
		instance, err := p.folder(identity).describe(identity)
		if err == nil {
			instances = append(instances, instance)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("read instance %s: %w", identity.Name, err)
		}
	}
	return instances, ctx.Err()
}

func (p *processes) Create(ctx context.Context, request provider.CreateRequest) (provider.Instance, error) {
	if !supervisable.Load() {
		return provider.Instance{}, invalid(errors.New("this program cannot supervise instances: its main does not call process.RunIfSupervisor"))
	}
	if !request.Valid() {
		return provider.Instance{}, invalid(fmt.Errorf("%q is not an instance's name, incarnation and installation", key(request.Identity)))
	}
	f := p.folder(request.Identity)
	release, err := f.acquire(ctx)
	if err != nil {
		return provider.Instance{}, err
	}
	defer release()
	if err := p.start(ctx, f, request); err != nil {
		if kind, _ := provider.Classify(err); kind == provider.Invalid {
			// That kind promises that nothing is left.
			if err := p.remove(ctx, f, 0); err != nil {
				return provider.Instance{}, err
			}
		}
		return provider.Instance{}, err
	}
	return f.describe(request.Identity)
}

// start returns once the command has been started, by this call or an earlier one.
func (p *processes) start(ctx context.Context, f folder, request provider.CreateRequest) error {
	spawned := false
	return poll(ctx, func() (bool, error) {
		supervised, state, err := f.inspect()
		switch {
		case err != nil:
			return false, err
		case state.started():
			return true, nil
		case supervised:
			return false, nil
		case state.Invalid && spawned:
			return false, invalid(errors.New(state.Ended))
		case spawned:
			return false, fmt.Errorf("the instance did not start: %s", f.why(state))
		}
		// A supervisor may have died between starting the command and saying so.
		if err := f.kill(ctx, state); err != nil {
			return false, err
		}
		spawned = true
		return false, p.spawn(ctx, f, request)
	})
}

// spawn starts a supervisor. It takes the supervisor's lock first and hands it
// down, so there is no moment at which one runs and cannot be seen.
func (p *processes) spawn(ctx context.Context, f folder, request provider.CreateRequest) error {
	plan, err := p.plan(request)
	if err != nil {
		return err
	}
	alive, err := os.OpenFile(f.path(aliveFile), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	defer alive.Close()
	if err := lock(ctx, alive); err != nil {
		return err
	}
	if err := os.RemoveAll(f.path(stateFile)); err != nil {
		return err
	}
	if err := f.write(planFile, plan); err != nil {
		return err
	}
	log, err := f.openLog()
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := &exec.Cmd{
		// This path works also after the executable was replaced or deleted.
		Path: "/proc/self/exe", Args: []string{"tideline", superviseArg, string(f)},
		Dir: string(f), Env: []string{f.marker(), "GOMAXPROCS=1"},
		Stdout: log, Stderr: log, ExtraFiles: []*os.File{alive},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start the supervisor: %w", err)
	}
	go func() { _ = cmd.Wait() }() // only to reap it: List tells how it ended
	return nil
}

func (p *processes) Delete(ctx context.Context, request provider.DeleteRequest) error {
	if !request.Valid() {
		return nil // Create would have refused it
	}
	f := p.folder(request.Identity)
	if _, err := os.Stat(string(f)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	release, err := f.acquire(ctx)
	if err != nil {
		return err
	}
	defer release()
	return p.remove(ctx, f, request.Grace)
}

func (p *processes) remove(ctx context.Context, f folder, grace time.Duration) error {
	if err := f.stop(ctx, grace); err != nil {
		return fmt.Errorf("stop the instance's processes: %w", err)
	}
	// Without its plan the folder is no instance, so a crash cannot leave half of one.
	if err := errors.Join(os.RemoveAll(f.path(planFile)), os.RemoveAll(string(f))); err != nil {
		return err
	}
	if err := f.retireLog(); err != nil {
		p.options.Log.Warn().Err(err).Msg("cannot remove the logs of old instances")
	}
	return nil
}

// poll calls check, soon at first and then less often, until it is done or fails.
func poll(ctx context.Context, check func() (done bool, err error)) error {
	for wait := 2 * time.Millisecond; ctx.Err() == nil; wait = min(wait*3/2, 100*time.Millisecond) {
		if done, err := check(); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
	return ctx.Err()
}

package process

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/internal/proc"
)

const (
	instancesDir = "instances"
	// planFile is written by Create, and stateFile by the supervisor.
	planFile  = "plan.json"
	stateFile = "state.json"
	// aliveFile is locked for as long as a supervisor lives, whatever becomes of its pid.
	aliveFile  = "alive.lock"
	socketFile = "agent.sock"
)

// folder is the path of one incarnation's state. Create and Delete lock it.
type folder string

// state is what a supervisor has done so far.
type state struct {
	// Boot is the boot that the process ids belong to.
	Boot       string  `json:"boot"`
	Supervisor proc.ID `json:"supervisor"`
	Command    proc.ID `json:"command,omitzero"`
	Port       int     `json:"port,omitzero"`
	// Ended says how the command ended, or why it did not start.
	Ended string `json:"ended,omitempty"`
	// Invalid says that the template is to blame for that.
	Invalid bool `json:"invalid,omitzero"`
}

func (s state) started() bool { return s.Command.PID != 0 }

func key(id provider.Identity) string { return id.Name + "." + id.Incarnation + "." + id.Installation }

func parseKey(key string) (provider.Identity, bool) {
	var id provider.Identity
	if parts := strings.Split(key, "."); len(parts) == 3 {
		id = provider.Identity{Name: parts[0], Incarnation: parts[1], Installation: parts[2]}
	}
	return id, id.Valid()
}

func (p *processes) folder(id provider.Identity) folder {
	return folder(filepath.Join(p.options.Dir, instancesDir, key(id)))
}

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

func (f folder) write(name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return renameio.WriteFile(f.path(name), data, 0o600, renameio.WithTempDir(string(f)))
}

// read leaves value as it is if the file is damaged, so that the instance can still be listed and deleted.
func (f folder) read(name string, value any) error {
	data, err := os.ReadFile(f.path(name))
	if err != nil || !json.Valid(data) {
		return err
	}
	return json.Unmarshal(data, value)
}

// inspect asks about the supervisor first, so that a dead one's state is its last.
func (f folder) inspect() (supervised bool, s state, err error) {
	if supervised, err = locked(f.path(aliveFile)); err != nil {
		return false, s, err
	}
	if err := f.read(stateFile, &s); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, s, err
	}
	return supervised, s, nil
}

// describe returns fs.ErrNotExist for a folder in which nothing was ever started.
func (f folder) describe(identity provider.Identity) (provider.Instance, error) {
	var p plan
	if err := f.read(planFile, &p); err != nil {
		return provider.Instance{}, err
	}
	changing, err := locked(string(f))
	if err != nil {
		return provider.Instance{}, err
	}
	supervised, s, err := f.inspect()
	if err != nil {
		return provider.Instance{}, err
	}
	instance := provider.Instance{Identity: identity, Template: p.Template, Zone: p.Zone}
	if s.started() {
		instance.ID, instance.Address, instance.Port = strconv.Itoa(s.Command.PID), address, s.Port
	}
	if starting := changing && !s.started(); s.Ended != "" || (!supervised && !starting) {
		instance.Stopped, instance.Detail = true, f.why(s)
	}
	return instance, nil
}

// why explains an instance that has stopped.
func (f folder) why(s state) string {
	reason := "its supervisor is gone"
	if boot, err := proc.BootID(); err == nil && s.Boot != "" && s.Boot != boot {
		reason = "the host was restarted"
	}
	return fmt.Sprintf("%s; its log is %s", cmp.Or(s.Ended, reason), f.logPath())
}

// acquire makes the folder if need be, and locks it against other calls in any process.
func (f folder) acquire(ctx context.Context) (release func(), err error) {
	err = poll(ctx, func() (bool, error) {
		if err := os.MkdirAll(string(f), 0o700); err != nil {
			return false, err
		}
		dir, err := os.Open(string(f))
		if errors.Is(err, fs.ErrNotExist) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		if err = lock(ctx, dir); err != nil || !f.is(dir) { // the last holder may have removed it
			dir.Close()
			return false, err
		}
		release = func() { unlock(dir) }
		return true, nil
	})
	return release, err
}

func (f folder) is(dir *os.File) bool {
	held, _ := dir.Stat()
	current, _ := os.Stat(string(f))
	return os.SameFile(held, current)
}

func tryLock(file *os.File, how int) (bool, error) {
	err := syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return false, nil
	}
	return err == nil, os.NewSyscallError("flock", err)
}

func lock(ctx context.Context, file *os.File) error {
	return poll(ctx, func() (bool, error) { return tryLock(file, syscall.LOCK_EX) })
}

// unlock does not rely on closing: a child that is being forked shares the lock until it executes.
func unlock(file *os.File) {
	_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
	file.Close()
}

func locked(path string) (bool, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer unlock(file)
	free, err := tryLock(file, syscall.LOCK_SH)
	return !free, err
}

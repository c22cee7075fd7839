package process

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tideline/tideline/internal/proc"
)

// marker is in the environment of all of an instance's processes. It finds
// those that have lost their parent and their supervisor.
func (f folder) marker() string { return "TIDELINE_INSTANCE_DIR=" + string(f) }

func (f folder) marks(pid int) bool {
	environment, _ := os.ReadFile(proc.Path(pid, "environ")) // another user's is not ours
	return slices.Contains(strings.Split(string(environment), "\x00"), f.marker())
}

// family returns the instance's live processes, other than the caller. A
// recorded pid counts only with its start time and in its boot.
func (f folder) family(s state) ([]proc.Stat, error) {
	boot, err := proc.BootID()
	if err != nil {
		return nil, err
	}
	if s.Boot != boot {
		s = state{}
	}
	all, err := proc.All()
	if err != nil {
		return nil, err
	}
	var ours, others []proc.Stat
	sift := func(from []proc.Stat, isOurs func(proc.Stat) bool) {
		others = nil
		for _, p := range from {
			if isOurs(p) {
				ours = append(ours, p)
			} else {
				others = append(others, p)
			}
		}
	}
	sift(all, func(p proc.Stat) bool {
		return p.ID == s.Supervisor || p.ID == s.Command || (p.Start >= s.Supervisor.Start && f.marks(p.PID))
	})
	// The session's number may be another's by now, unless a process known to be ours is in it.
	inSession := func(p proc.Stat) bool { return s.Supervisor.PID != 0 && p.Session == s.Supervisor.PID }
	if slices.ContainsFunc(ours, inSession) {
		sift(others, inSession)
	}
	ours = append(ours, proc.Descendants(ours, others)...)
	return slices.DeleteFunc(ours, func(p proc.Stat) bool { return p.Ended || p.PID == os.Getpid() }), nil
}

// signal reaches each of the instance's processes once, and says how many there were.
func (f folder) signal(s state, sig syscall.Signal) (int, error) {
	family, err := f.family(s)
	leaders := map[int]bool{}
	for _, p := range family {
		leaders[p.PID] = p.PID == p.Group
	}
	for _, p := range family {
		// A whole group is signalled at once, which covers a child that is being forked.
		if leaders[p.PID] || !leaders[p.Group] {
			err = errors.Join(err, send(p.ID, leaders[p.PID], sig))
		}
	}
	return len(family), err
}

func send(id proc.ID, toGroup bool, sig syscall.Signal) error {
	stat, err := proc.Read(id.PID)
	if proc.Gone(err) || (err == nil && stat.ID != id) {
		return nil
	} else if err != nil {
		return err
	}
	target := id.PID
	if toGroup {
		target = -target
	}
	if err := syscall.Kill(target, sig); !errors.Is(err, syscall.ESRCH) {
		return os.NewSyscallError("kill", err)
	}
	return nil
}

// stop asks the instance's processes to end, and kills those that outlast the grace period.
func (f folder) stop(ctx context.Context, grace time.Duration) error {
	var last state
	asked, deadline := false, time.Now().Add(grace)
	err := poll(ctx, func() (bool, error) {
		supervised, s, err := f.inspect()
		if last = s; err != nil || !time.Now().Before(deadline) {
			return true, err
		}
		if supervised {
			// It passes the signal on, and lives until it has no descendant.
			if !asked && s.Supervisor.PID != 0 {
				asked = true
				return false, send(s.Supervisor, false, syscall.SIGTERM)
			}
			return false, nil
		}
		sig := syscall.SIGTERM
		if asked {
			sig = 0
		}
		asked = true
		left, err := f.signal(s, sig)
		return left == 0, err
	})
	if err != nil {
		return err
	}
	return f.kill(ctx, last)
}

// kill returns once the instance has no process. The supervisor is spared while
// there are others, so that it reaps them and none escapes it.
func (f folder) kill(ctx context.Context, s state) error {
	if _, err := os.Stat(f.path(aliveFile)); errors.Is(err, os.ErrNotExist) {
		return nil // nothing was ever started
	}
	patience := time.Now().Add(time.Second)
	return poll(ctx, func() (bool, error) {
		supervised, err := locked(f.path(aliveFile))
		if err != nil {
			return false, err
		}
		family, err := f.family(s)
		for _, p := range family {
			if p.ID != s.Supervisor || time.Now().After(patience) {
				err = errors.Join(err, send(p.ID, false, syscall.SIGKILL))
			}
		}
		return len(family) == 0 && !supervised, err
	})
}

//go:build linux

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/tideline/tideline/internal/datadir"
	"github.com/tideline/tideline/schemas"
)

const (
	week = 7 * day
	// waveGroup only recommends, and forecasts its load.
	waveGroup = "name: wave\nautoscalingPolicy:\n  maxNumReplicas: 200\n  cpuUtilization: {utilizationTarget: 0.6, predictiveMethod: OPTIMIZE_AVAILABILITY}\n"
)

func (p *plane) quietPasts(groups int, length time.Duration) []past {
	pasts := make([]past, groups)
	for i := range pasts {
		pasts[i] = past{file: p.groupFile(groupName(i), 1), size: groupSize, length: length}
	}
	return pasts
}

func measureRestart(r *run) error {
	groups, length := r.count(manyGroups), r.period(day)
	p, err := r.newPlane(setting{})
	if err != nil {
		return err
	}
	if err := p.writeHistory(p.quietPasts(groups, length)); err != nil {
		return err
	}
	stored, err := diskUse(filepath.Join(p.data, datadir.StoreFolder))
	if err != nil {
		return err
	}
	if err := p.start(); err != nil {
		return err
	}
	state, err := p.log.State(p.ctx)
	if err != nil {
		return err
	}
	groupDays := float64(groups) * float64(length) / float64(day)
	r.figure(fmt.Sprintf("events of %d groups in %s", groups, length), float64(state.Msgs), "")
	r.figure("a quiet group's log for a day, before compression", float64(state.Bytes)/1e6/groupDays, "MB")
	r.target("a quiet group's log for a day, on disk", float64(stored)/1e6/groupDays, "MB", 3)
	for i, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		if err := p.restart(groups, signal, groupSize+1+i); err != nil {
			return err
		}
	}
	began := time.Now()
	if err := p.verify(groupName(groups - 1)); err != nil {
		return err
	}
	r.figure("export of one group from that log, and its replay", time.Since(began).Seconds(), "s")
	return nil
}

// restart ends when each group's decider has taken it over, and a new size asked of one has been decided.
func (p *plane) restart(groups int, signal syscall.Signal, size int) error {
	if err := p.sleep(p.period(5 * time.Second)); err != nil {
		return err
	}
	after, err := p.position()
	if err != nil {
		return err
	}
	p.serve.stop(signal)
	began := time.Now()
	if err := p.start(); err != nil {
		return err
	}
	answers := time.Since(began)
	if err := p.apply(p.groupFile(groupName(groups-1), size)); err != nil {
		return err
	}
	decided, err := p.whenAll(1, schemas.TopicDecision, after, func(event schemas.Event) bool {
		return event.Group == groupName(groups-1) && event.Data.(*schemas.Decision).TargetSize == size
	})
	if err != nil {
		return err
	}
	claimed, err := p.whenAll(groups, schemas.ClaimTopic(schemas.RoleDecider), after, func(event schemas.Event) bool { return event.Time.After(began) })
	what := map[syscall.Signal]string{syscall.SIGTERM: "after SIGTERM: ", syscall.SIGKILL: "after SIGKILL: "}[signal]
	p.figure(what+"serve answers", answers.Seconds(), "s")
	p.target(what+"every group is deciding", max(decided.Sub(began), claimed.Sub(began)).Seconds(), "s", 5)
	p.figure(what+"peak memory", p.serve.memory("VmHWM"), "MiB")
	return err
}

func diskUse(dir string) (total int64, err error) {
	err = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			total += info.Size()
		}
		return err
	})
	return total, err
}

func measureReplay(r *run) error {
	const tries = 5
	p, err := r.newPlane(setting{})
	if err != nil {
		return err
	}
	length := r.period(week)
	if err := p.writeHistory([]past{{file: waveGroup, size: 40, wave: true, length: length}}); err != nil {
		return err
	}
	if err := p.start(); err != nil {
		return err
	}
	export, err := p.export("wave")
	if err != nil {
		return err
	}
	verdict, err := p.tideline("replay", "--verify", export).CombinedOutput()
	info, missing := os.Stat(export)
	if err := errors.Join(err, missing); err != nil {
		return fmt.Errorf("replay: %w: %s", err, verdict)
	}
	r.note("%.1f MB; %s", float64(info.Size())/1e6, verdict[:len(verdict)-1])
	times, err := repeat(tries, func(int) (time.Duration, error) { return timed(p.tideline("replay", "--verify", export)) })
	if err != nil {
		return err
	}
	r.target(fmt.Sprintf("replay --verify of %s, median of %d", length, tries), quantile(times, 0.5).Seconds(), "s", 1)
	return nil
}

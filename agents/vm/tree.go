package vm

import (
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"time"

	"github.com/tideline/tideline/internal/proc"
	"github.com/tideline/tideline/schemas"
)

const (
	// maxProbes is the most new pids that are tried one by one before listing /proc is cheaper.
	maxProbes = 8192
	// maxPause is the time between readings from which pids may have gone full circle unseen.
	maxPause = 5 * time.Second
)

// tree measures a process and its descendants.
type tree struct {
	root   proc.ID
	cpus   float64
	buffer [512]byte
	// members are in the order found, which puts parents first.
	members []member
	// newest holds the kernel's newest pid at the last two readings.
	newest [2]int
	ledger ledger
	// waits is how long each thread has waited for a CPU.
	waits    map[int]time.Duration
	pressure time.Duration
	clock    int64
}

type member struct {
	proc.Stat
	own time.Duration
}

// Tree measures a process and its descendants, with cpus cores counting as
// 100%. If the process is this one, its own work is left out.
func Tree(pid int, cpus float64) (Meter, error) {
	if err := proc.Supported(); err != nil {
		return nil, err
	}
	if !(cpus > 0) || math.IsInf(cpus, 0) {
		return nil, fmt.Errorf("cpus is %v, and must be above 0", cpus)
	}
	root, err := proc.Read(pid)
	if err != nil {
		return nil, fmt.Errorf("find process %d: %w", pid, err)
	}
	return &tree{root: root.ID, cpus: cpus, members: []member{{Stat: root}}}, nil
}

func (t *tree) Measure(sample *schemas.Sample) error {
	if elapsed(t.clock, sample.Clock) > maxPause {
		t.newest = [2]int{}
	}
	if err := errors.Join(t.refresh(), t.discover()); err != nil {
		return err
	}
	members := t.members
	// An ended tree is unknown, not idle.
	if len(members) == 0 || members[0].ID != t.root || members[0].Ended {
		return fmt.Errorf("process %d has ended", t.root.PID)
	}
	if t.root.PID == os.Getpid() {
		members[0].own, members[0].Resident = 0, 0
	}
	sample.CPU = new(t.ledger.update(members).Seconds() / t.cpus)
	t.measurePressure(sample)

	total, _, err := memory("/proc", t.buffer[:])
	if err != nil {
		return err
	}
	var resident int64
	for _, m := range members {
		resident += m.Resident
	}
	sample.Memory = new(min(float64(resident)/total, 1))
	return nil
}

// refresh reads the members again, and drops those that are gone.
func (t *tree) refresh() error {
	members := make([]member, 0, len(t.members))
	for _, known := range t.members {
		stat, err := proc.Read(known.PID)
		if err != nil && !proc.Gone(err) {
			return err
		}
		if own, ok := proc.CPUTime(known.PID); ok && stat.ID == known.ID {
			members = append(members, member{stat, own})
		}
	}
	t.members = members
	return nil
}

// discover adds the descendants among the processes started since the last readings.
func (t *tree) discover() error {
	pids, err := t.candidates()
	if err != nil {
		return err
	}
	known := make(map[proc.ID]bool, len(t.members))
	roots := make([]proc.Stat, len(t.members))
	for i, m := range t.members {
		known[m.ID], roots[i] = true, m.Stat
	}
	var others []proc.Stat
	for _, pid := range pids {
		if stat, err := proc.Read(pid); err == nil && !known[stat.ID] {
			others = append(others, stat)
		}
	}
	for _, stat := range proc.Descendants(roots, others) {
		if own, ok := proc.CPUTime(stat.PID); ok {
			t.members = append(t.members, member{stat, own})
		}
	}
	return nil
}

// candidates uses the fact that pids are given out in order. It covers each
// range twice, because a process has its pid a moment before it can be seen.
func (t *tree) candidates() ([]int, error) {
	text, err := proc.Head("/proc/loadavg", t.buffer[:])
	if err != nil {
		return nil, err
	}
	var fields [5]int64
	proc.Numbers(text, fields[:])
	from, last, to := t.newest[0], t.newest[1], int(fields[4])
	t.newest = [2]int{last, to}
	if from == 0 || from > last || last > to || to-from > maxProbes {
		return proc.List("/proc")
	}
	var pids []int
	for pid := from + 1; pid <= to; pid++ {
		if _, isProcess := proc.CPUTime(pid); isProcess {
			pids = append(pids, pid)
		}
	}
	return pids, nil
}

// measurePressure adds up the threads' waits for a CPU. They may overlap, so
// the sum is held to the time that passed.
func (t *tree) measurePressure(sample *schemas.Sample) {
	waits := make(map[int]time.Duration, len(t.waits))
	var waited time.Duration
	for _, m := range t.members {
		if m.PID == os.Getpid() {
			continue
		}
		tasks := proc.Path(m.PID, "task/")
		threads, _ := proc.List(tasks) // a process that has just ended has none
		for _, thread := range threads {
			var fields [2]int64
			if text, err := proc.Head(tasks+strconv.Itoa(thread)+"/schedstat", t.buffer[:]); err == nil && proc.Numbers(text, fields[:]) {
				waits[thread] = time.Duration(fields[1])
				waited += max(waits[thread]-t.waits[thread], 0)
			}
		}
	}
	if t.clock != 0 {
		t.pressure += min(waited, elapsed(t.clock, sample.Clock))
	}
	t.waits, t.clock = waits, sample.Clock
	if len(waits) > 0 {
		sample.CPUPressure = new(t.pressure.Seconds())
	}
}

// ledger counts a tree's CPU time once, and never takes any back, however its
// processes end. The time of one that is reaped shows up again at its parent.
type ledger struct {
	total time.Duration
	last  map[proc.ID]member
	// owed is the counted time of processes that vanished at the last update
	// and has not shown up at a parent. Parents are read first, so it may do so
	// one update late. After that it never will: nobody in the tree waited.
	owed time.Duration
}

func (l *ledger) update(members []member) time.Duration {
	next := make(map[proc.ID]member, len(members))
	var reaped, vanished time.Duration
	for _, m := range members {
		before := l.last[m.ID]
		l.total += max(m.own-before.own, 0)
		reaped += max(m.Reaped-before.Reaped, 0)
		next[m.ID] = m
		delete(l.last, m.ID)
	}
	for _, m := range l.last {
		vanished += m.own + m.Reaped
	}
	reaped = max(reaped-l.owed, 0)
	l.total += max(reaped-vanished, 0)
	l.owed, l.last = max(vanished-reaped, 0), next
	return l.total
}

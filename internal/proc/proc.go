// Package proc reads what Linux says about processes. It is the little that an
// agent needs, without a general library's cost in every VM's memory.
package proc

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"syscall"
	"time"
)

// tick is the unit of times in /proc, the same on every port of Go.
const tick = 10 * time.Millisecond

// ErrUnsupported is the error of what needs /proc on a system that has none.
var ErrUnsupported = errors.New("this needs Linux, as it reads /proc")

// ID names one process for the length of a boot: a pid is reused, but not with the same start.
type ID struct {
	PID int `json:"pid"`
	// Start is in ticks since boot.
	Start int64 `json:"start"`
}

// Stat is a process at one moment.
type Stat struct {
	ID
	Parent, Group, Session int
	// Ended says that it only waits to be reaped.
	Ended bool
	// Reaped is the CPU time of the descendants that have been waited for.
	Reaped time.Duration
	// Resident is in bytes.
	Resident int64
}

// BootID changes each time the machine starts.
func BootID() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(bytes.TrimSpace(id)), err
}

// Path is that of one of a process's files.
func Path(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// Gone says whether an error from this package means that there is no such
// process, or that it is hidden because it is another user's.
func Gone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) || errors.Is(err, fs.ErrPermission)
}

// Head reads the start of a file in /proc into buffer. It takes three system
// calls, where os.ReadFile takes about ten.
func Head(path string, buffer []byte) ([]byte, error) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer syscall.Close(fd)
	n, err := syscall.Read(fd, buffer)
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return buffer[:n], nil
}

// Numbers fills values from the first fields of text, with 0 for a field that
// is no number. It says whether there were enough fields.
func Numbers(text []byte, values []int64) bool {
	i := 0
	for field := range bytes.FieldsSeq(text) {
		values[i], _ = strconv.ParseInt(string(field), 10, 64)
		if i++; i == len(values) {
			return true
		}
	}
	return false
}

// Read returns one process.
func Read(pid int) (Stat, error) {
	var buffer [1024]byte
	text, err := Head(Path(pid, "stat"), buffer[:])
	if err != nil {
		return Stat{}, err
	}
	return parseStat(pid, text)
}

func parseStat(pid int, text []byte) (Stat, error) {
	// The command's name comes before the state, and may hold any character.
	text = bytes.TrimSpace(text[bytes.LastIndexByte(text, ')')+1:])
	var field [25]int64 // numbered as in proc_pid_stat(5)
	if !Numbers(text, field[3:]) {
		return Stat{}, fmt.Errorf("%s has too few fields", Path(pid, "stat"))
	}
	return Stat{
		ID:     ID{PID: pid, Start: field[22]},
		Parent: int(field[4]), Group: int(field[5]), Session: int(field[6]),
		// A process whose first thread has ended shows as a zombie while others run.
		Ended:    (text[0] == 'Z' || text[0] == 'X') && field[20] <= 1,
		Reaped:   time.Duration(field[16]+field[17]) * tick,
		Resident: field[24] * int64(os.Getpagesize()),
	}, nil
}

// List returns the numbered entries of a folder: the processes in /proc, or a process's threads.
func List(dir string) ([]int, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	names, err := file.Readdirnames(0)
	ids := make([]int, 0, len(names))
	for _, name := range names {
		if id, err := strconv.Atoi(name); err == nil {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// All returns every process that this user can see.
func All() ([]Stat, error) {
	pids, err := List("/proc")
	if err != nil {
		return nil, err
	}
	stats := make([]Stat, 0, len(pids))
	for _, pid := range pids {
		stat, err := Read(pid)
		if err == nil {
			stats = append(stats, stat)
		} else if !Gone(err) {
			return nil, err
		}
	}
	return stats, nil
}

// Descendants returns those of others that descend from a root, parents first.
// No process may be among both.
func Descendants(roots, others []Stat) []Stat {
	children := map[int][]Stat{}
	for _, stat := range others {
		children[stat.Parent] = append(children[stat.Parent], stat)
	}
	family := append([]Stat(nil), roots...)
	for i := 0; i < len(family); i++ {
		pid := family[i].PID
		family = append(family, children[pid]...)
		delete(children, pid)
	}
	return family[len(roots):]
}

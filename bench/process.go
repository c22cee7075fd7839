//go:build linux

package main

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/tideline/tideline/internal/proc"
)

var errEnded = errors.New("the process has ended")

// A process runs until the row is torn down.
type process struct {
	*exec.Cmd
	log  string
	done chan struct{}
}

// command is killed when the row ends, or when the benchmark itself is killed.
func (r *run) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(r.ctx, program, args...)
	cmd.Dir, cmd.SysProcAttr = r.dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

func (r *run) spawn(cmd *exec.Cmd) (*process, error) {
	log, err := os.CreateTemp(r.dir, "*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{Cmd: cmd, log: log.Name(), done: make(chan struct{})}
	go func() {
		defer close(p.done)
		_ = cmd.Wait() // alive tells of an early end
	}()
	r.onEnd(func() { p.stop(syscall.SIGKILL) })
	return p, nil
}

func (p *process) stop(signal syscall.Signal) {
	_ = p.Process.Signal(signal) // it may have ended
	<-p.done
}

func (p *process) alive() error {
	select {
	case <-p.done:
		log, _ := os.ReadFile(p.log) // the error stands without it
		return fmt.Errorf("%s: %w:\n%s", p.Path, errEnded, log[max(0, len(log)-2000):])
	default:
		return nil
	}
}

// cpu is the user and system time of the process, without its children.
func (p *process) cpu() time.Duration {
	used, _ := proc.CPUTime(p.Process.Pid) // alive tells of an early end
	return used
}

// memory is a line of the process's status, such as VmRSS, in MiB.
func (p *process) memory(key string) float64 {
	status, _ := os.ReadFile(proc.Path(p.Process.Pid, "status")) // alive tells of an early end
	_, rest, _ := strings.Cut(string(status), key+":")
	var kib [1]int64
	proc.Numbers([]byte(rest), kib[:])
	return float64(kib[0]) / 1024
}

// A usage is what a process cost over a period.
type usage struct {
	cpu, wall time.Duration
	reports   int64
	// resident is in MiB, once a second.
	resident []float64
	// private is the part of the last that no file backs.
	private float64
}

// observe watches a process that takes, or makes, the reports that count counts.
func (r *run) observe(p *process, period time.Duration, count func() int64) (u usage, err error) {
	// Starting between two beats counts each beat's reports with their cost.
	if err := r.sleep(time.Second - time.Duration(time.Now().Add(-800*time.Millisecond).Nanosecond())); err != nil {
		return u, err
	}
	began, cpu, reports := time.Now(), p.cpu(), count()
	for passed := time.Second; passed <= period && err == nil; passed += time.Second {
		err = errors.Join(r.sleep(time.Until(began.Add(passed))), p.alive())
		u.resident = append(u.resident, p.memory("VmRSS"))
	}
	u.cpu, u.wall, u.reports = p.cpu()-cpu, time.Since(began), count()-reports
	if u.private = p.memory("RssAnon"); err == nil && u.reports == 0 {
		err = fmt.Errorf("%s handled no report in %s", p.Path, period)
	}
	return u, err
}

// perReport is in microseconds.
func (u usage) perReport() float64 { return u.cpu.Seconds() * 1e6 / float64(u.reports) }

func (u usage) cores() float64 { return u.cpu.Seconds() / u.wall.Seconds() }

func mean(values []float64) (sum float64) {
	for _, value := range values {
		sum += value
	}
	return sum / float64(len(values))
}

// timed is the wall time of a command, from its start to its exit.
func timed(cmd *exec.Cmd) (time.Duration, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	began := time.Now()
	if err := cmd.Run(); err != nil {
		return 0, fmt.Errorf("%s: %w: %s", cmd, err, &stderr)
	}
	return time.Since(began), nil
}

// repeat returns the times of n tries.
func repeat(n int, try func(i int) (time.Duration, error)) ([]time.Duration, error) {
	all := make([]time.Duration, n)
	for i := range all {
		var err error
		if all[i], err = try(i); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	return listener.Addr().String(), nil
}

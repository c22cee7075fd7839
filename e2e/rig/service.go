//go:build linux

package rig

import (
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// Service is a program that is started again whenever it ends, as a service manager would, unless it is held down.
type Service struct {
	Name string
	// Log is the file that takes its stderr, and Output its stdout.
	Log, Output string

	command func() *exec.Cmd

	mu      sync.Mutex
	process *os.Process
	ended   chan struct{}
	held    bool
	// exits counts the times that it ended unasked.
	exits int
}

// Start runs the program, if it is not running.
func (s *Service) Start() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held = false
	return s.spawn()
}

func (s *Service) spawn() error {
	if s.process != nil || s.held {
		return nil
	}
	stderr, err := os.OpenFile(s.Log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer stderr.Close()
	stdout, err := os.OpenFile(s.Output, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer stdout.Close()
	cmd := s.command()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = stdout, stderr, &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return err
	}
	s.process, s.ended = cmd.Process, make(chan struct{})
	go s.supervise(cmd)
	return nil
}

func (s *Service) supervise(cmd *exec.Cmd) {
	_ = cmd.Wait() // how it ended is in its log
	s.mu.Lock()
	defer s.mu.Unlock()
	s.process = nil
	if close(s.ended); !s.held {
		s.exits++
		time.AfterFunc(time.Second, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			_ = s.spawn() // it then stays down, which whoever needs it finds
		})
	}
}

// Stop sends a signal that ends the program, waits for that, and holds it down. It returns the process's id, or 0.
func (s *Service) Stop(signal syscall.Signal) int {
	s.mu.Lock()
	s.held = true
	ended := s.ended
	s.mu.Unlock()
	pid := s.Signal(signal)
	if pid != 0 {
		<-ended
	}
	return pid
}

// Signal sends a signal to the process, and returns its id, or 0 if there is none.
func (s *Service) Signal(signal syscall.Signal) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process == nil || s.process.Signal(signal) != nil {
		return 0
	}
	return s.process.Pid
}

// Exits counts the times that the program ended by itself.
func (s *Service) Exits() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.exits
}

// Logged is all that the program has written to stderr.
func (s *Service) Logged() string {
	text, _ := os.ReadFile(s.Log) // there is none before the first start
	return string(text)
}

package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/tideline/tideline/agents/uplink"
	"github.com/tideline/tideline/agents/vm"
	"github.com/tideline/tideline/internal/proc"
)

const (
	superviseArg = "__supervise"
	// aliveFD is where the supervisor inherits its lock.
	aliveFD = 3
	// Ports are below those that Linux gives to outgoing connections, one of
	// which could otherwise take the port before the command listens.
	firstPort, lastPort = 20000, 32767
	maxSocketPath       = 100
	leaveTimeout        = 3 * time.Second
)

// supervisable keeps a program that would not act as a supervisor from being run as one.
var supervisable atomic.Bool

// RunIfSupervisor must come first in main, or TestMain, of a program that
// creates instances. The provider runs that same executable as each instance's
// supervisor; in such a process this function does not return.
func RunIfSupervisor() {
	supervisable.Store(true)
	if len(os.Args) != 3 || os.Args[1] != superviseArg {
		return
	}
	syscall.CloseOnExec(aliveFD)
	_ = os.WriteFile("/proc/self/comm", []byte("tideline-sup"), 0) // ps would say "exe"
	vm.Slim()
	s := &supervisor{
		folder: folder(os.Args[2]),
		log:    zerolog.New(os.Stderr).With().Timestamp().Str("from", "tideline").Logger(),
	}
	if err := s.run(); err != nil {
		s.end(err.Error())
		os.Exit(1)
	}
	syscall.Exit(0) // a delete waits for this, and under the race detector os.Exit first sleeps for a second
}

// supervisor starts one instance's command, is its agent, and reaps its processes.
type supervisor struct {
	folder folder
	log    zerolog.Logger
	plan   plan
	state  state
}

func (s *supervisor) run() error {
	stops := make(chan os.Signal, 1)
	signal.Notify(stops, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	if err := s.announce(); err != nil {
		return err
	}
	port, reservation, err := reservePort()
	if err != nil {
		return err
	}
	defer reservation.Close()
	s.state.Port = port
	meter, err := vm.Tree(os.Getpid(), s.plan.CPUs)
	if err != nil {
		s.state.Invalid = true
		return fmt.Errorf("provider.process: %w", err)
	}
	agent, err := vm.New(vm.Options{Config: s.plan.Agent, Meter: meter, Socket: s.socket(), Port: port, Log: s.log})
	if err != nil {
		return err
	}
	if err := s.startCommand(); err != nil {
		return err
	}

	ctx, stopAgent := context.WithCancelCause(context.Background())
	defer stopAgent(nil)
	left := make(chan struct{})
	go func() {
		defer close(left)
		if err := agent.Run(ctx); err != nil {
			s.log.Error().Err(err).Msg("the instance runs without an agent")
		}
	}()
	s.watch(stops, stopAgent)
	select {
	case <-left:
	case <-time.After(leaveTimeout):
	}
	return nil
}

// announce records the supervisor before it starts anything.
func (s *supervisor) announce() error {
	self, err := proc.Read(os.Getpid())
	if err != nil {
		return err
	}
	s.state.Supervisor = self.ID
	if s.state.Boot, err = proc.BootID(); err != nil {
		return err
	}
	return errors.Join(proc.AdoptOrphans(), s.folder.read(planFile, &s.plan), s.folder.write(stateFile, s.state))
}

// socket reaches the folder through this process's working directory if its own path is too long for a socket.
func (s *supervisor) socket() string {
	if path := s.folder.path(socketFile); len(path) <= maxSocketPath {
		return path
	}
	return proc.Path(os.Getpid(), "cwd/"+socketFile)
}

func (s *supervisor) startCommand() error {
	port := strconv.Itoa(s.state.Port)
	expand := strings.NewReplacer("${PORT}", port).Replace
	args := slices.Clone(s.plan.Args)
	for i := range args {
		args[i] = expand(args[i])
	}
	env := []string{s.folder.marker(), "PORT=" + port, vm.SocketEnv + "=" + s.socket()}
	reserved := slices.Clone(env)
	for name, value := range s.plan.Env {
		if !slices.ContainsFunc(reserved, func(entry string) bool { return strings.HasPrefix(entry, name+"=") }) {
			env = append(env, name+"="+expand(value))
		}
	}
	pid, err := syscall.ForkExec(s.plan.Path, args, &syscall.ProcAttr{
		Dir: s.plan.Dir, Env: env, Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setpgid: true},
	})
	if err != nil {
		passing := []error{syscall.EAGAIN, syscall.ENOMEM, syscall.EMFILE, syscall.ENFILE, syscall.ETXTBSY}
		s.state.Invalid = !slices.Contains(passing, err)
		if errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ENOEXEC) {
			// The file itself was found a moment ago.
			err = fmt.Errorf("%w; a script needs a #! line that names its interpreter and does not end in CRLF", err)
		}
		return fmt.Errorf("provider.process.command: cannot run %q: %w", s.plan.Path, err)
	}
	command, err := proc.Read(pid)
	if err != nil {
		return err
	}
	s.state.Command = command.ID
	s.log.Info().Int("pid", pid).Int("port", s.state.Port).Msg("started the command")
	return s.folder.write(stateFile, s.state)
}

// watch returns when the instance has no other process.
func (s *supervisor) watch(stops <-chan os.Signal, stopAgent context.CancelCauseFunc) {
	exited, childless := make(chan syscall.WaitStatus), make(chan struct{})
	go reap(s.state.Command.PID, exited, childless)
	trimming := uplink.Trouble{Log: s.log, Task: "trim the log"}
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	cause := vm.ErrLost
	for {
		select {
		case <-stops:
			cause = nil
			if _, err := s.folder.signal(s.state, syscall.SIGTERM); err != nil {
				s.log.Error().Err(err).Msg("cannot pass the signal on")
			}
		case status := <-exited:
			s.end(describeExit(status))
			stopAgent(cause)
		case <-ticker.C:
			trimming.Note(s.folder.trimLog(os.Stdout))
		case <-childless:
			trimming.Note(s.folder.trimLog(os.Stdout))
			return
		}
	}
}

func (s *supervisor) end(how string) {
	s.state.Ended = how
	s.log.Info().Str("how", how).Msg("the instance has ended")
	if err := s.folder.write(stateFile, s.state); err != nil {
		s.log.Error().Err(err).Msg("cannot record the end")
	}
}

func reap(command int, exited chan<- syscall.WaitStatus, childless chan<- struct{}) {
	defer close(childless)
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return
		}
		if pid == command {
			exited <- status
			command = 0
		}
	}
}

func describeExit(status syscall.WaitStatus) string {
	if status.Signaled() {
		return fmt.Sprintf("the command was ended by signal %d (%s)", status.Signal(), status.Signal())
	}
	return fmt.Sprintf("the command ended with exit status %d", status.ExitStatus())
}

// reservePort finds a free port. The reservation is an abstract socket named
// after it: every supervisor on the host sees it, and it dies with its holder.
func reservePort() (int, io.Closer, error) {
	const count = lastPort - firstPort + 1
	var cause error
	for i, start := 0, rand.N(count); i < count; i++ {
		port := firstPort + (start+i)%count
		reservation, err := net.ListenPacket("unixgram", "@tideline-port-"+strconv.Itoa(port))
		if cause = err; err != nil {
			continue
		}
		if cause = tryPort(port); cause == nil {
			return port, reservation, nil
		}
		reservation.Close()
	}
	return 0, nil, fmt.Errorf("no port from %d to %d is free: %w", firstPort, lastPort, cause)
}

func tryPort(port int) error {
	listener, err := net.Listen("tcp", net.JoinHostPort(address, strconv.Itoa(port)))
	if err != nil {
		return err
	}
	return listener.Close()
}

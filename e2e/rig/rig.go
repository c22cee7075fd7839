//go:build linux

// Package rig runs Tideline's built binaries on a cluster of three real
// nats-server processes, with a proxy on every link and a make-believe cloud.
// All of it stays on loopback and in one folder, and ends with Close.
package rig

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/testenv"
)

// Rig is a folder, and all that runs in it.
type Rig struct {
	Dir   string
	Cloud *Cloud
	// The rest is set by Configure.
	Nodes []*Node
	// URL leads straight to the nodes, and AgentURL through each one's Agents.
	URL, AgentURL string

	closers []func()
	// routed says that every node has its Routes.
	routed atomic.Bool
}

// New builds the binaries and starts the cloud. The folder's path must be short enough for a socket.
func New(dir string) (*Rig, error) {
	r := &Rig{Dir: dir}
	if err := errors.Join(os.MkdirAll(r.Path("bin"), 0o700), os.MkdirAll(r.Path("logs"), 0o700)); err != nil {
		return nil, err
	}
	for _, name := range []string{"tideline", testenv.NATSServer, "e2e/rig/relay"} {
		built, err := testenv.Build(name)
		if err != nil {
			return nil, err
		}
		// A later build must not change a run that is under way.
		if out, err := exec.Command("cp", built, r.Path("bin")).CombinedOutput(); err != nil {
			return nil, fmt.Errorf("copy %s: %w: %s", built, err, out)
		}
	}
	listener, err := net.Listen("unix", r.Path("cloud"))
	if err != nil {
		return nil, err
	}
	r.Cloud = newCloud(listener)
	r.closers = append(r.closers, r.Cloud.close, func() { _ = listener.Close() })
	return r, nil
}

// Close ends every process.
func (r *Rig) Close() {
	for _, closer := range slices.Backward(r.closers) {
		closer()
	}
}

// Path is that of a name in the folder.
func (r *Rig) Path(name ...string) string { return filepath.Join(r.Dir, filepath.Join(name...)) }

// Provider is the provider block of a group in the cloud, in YAML.
func (r *Rig) Provider() string {
	return fmt.Sprintf("{exec: {command: [%q, %q], dir: %q, listIntervalSec: 10}}", r.Path("bin", "relay"), r.Path("cloud"), r.Dir)
}

func (r *Rig) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = r.Dir, append(os.Environ(), "TIDELINE_DATA=", "TIDELINE_CREDS=", "PATH="+r.Path("bin")+":"+os.Getenv("PATH"))
	return cmd
}

// Program is any command that lasts. It is not started yet.
func (r *Rig) Program(name, program string, args ...string) *Service {
	s := &Service{Name: name, Log: r.Path("logs", name+".log"), Output: r.Path("logs", name+".out")}
	s.command = func() *exec.Cmd { return r.command(context.Background(), program, args...) }
	r.closers = append(r.closers, func() { s.Stop(syscall.SIGKILL) })
	return s
}

// Service is a tideline command that lasts. It is not started yet.
func (r *Rig) Service(name string, args ...string) *Service {
	return r.Program(name, r.Path("bin", "tideline"), args...)
}

// Run runs a tideline command and returns its stdout. The error has its stderr.
func (r *Rig) Run(ctx context.Context, stdin string, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := r.command(ctx, r.Path("bin", "tideline"), args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("tideline %s: %w: %s", strings.Join(args, " "), err, &stderr)
	}
	return stdout.String(), nil
}

// Client runs commands with the flags that find one control plane.
type Client struct {
	*Rig
	Flags []string
}

// Run is Rig.Run with the flags.
func (c Client) Run(ctx context.Context, stdin string, args ...string) (string, error) {
	return c.Rig.Run(ctx, stdin, slices.Concat(c.Flags, args)...)
}

// Get is the output of get -o json.
func (c Client) Get(ctx context.Context, group string) (*api.Detail, error) {
	out, err := c.Run(ctx, "", "get", group, "-o", "json")
	if err != nil {
		return nil, err
	}
	detail := new(api.Detail)
	return detail, json.Unmarshal([]byte(out), detail)
}

// Settled returns nil if a group has a target size and just that many instances, all serving, and the cloud has those and no others.
func (c Client) Settled(ctx context.Context, group string, size int) error {
	detail, err := c.Get(ctx, group)
	if err != nil {
		return err
	}
	var known, running []string
	for _, instance := range detail.Instances {
		known = append(known, instance.Name+"/"+instance.Incarnation)
	}
	for _, instance := range c.Cloud.VMs(group) {
		running = append(running, instance.Name+"/"+instance.Incarnation)
	}
	slices.Sort(known)
	slices.Sort(running)
	if detail.TargetSize != size || detail.ServingSize != size || len(known) != size || !slices.Equal(known, running) {
		return fmt.Errorf("%s should have %d instances; its target is %d and %d serve; the log has %v and the cloud %v; %s %v",
			group, size, detail.TargetSize, detail.ServingSize, known, running, detail.Reason, detail.StatusDetails)
	}
	return nil
}

// Verify returns nil if a group's export replays to the same decisions.
func (c Client) Verify(ctx context.Context, group string) error {
	export, err := c.Run(ctx, "", "export", group)
	if err == nil {
		_, err = c.Run(ctx, export, "replay", "--verify", "-")
	}
	return err
}

// Await calls check until it returns nil, or else returns its last error once ctx or patience has ended.
func Await(ctx context.Context, patience time.Duration, check func(context.Context) error) (last error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := check(ctx)
		if err == nil {
			return nil
		} else if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return last
		case <-time.After(pause):
		}
	}
}

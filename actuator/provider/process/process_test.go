//go:build linux

package process

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/conformance"
	"github.com/tideline/tideline/agents/uplink/uplinktest"
	"github.com/tideline/tideline/agents/vm"
	"github.com/tideline/tideline/internal/proc"
	"github.com/tideline/tideline/internal/testenv"
	"github.com/tideline/tideline/schemas"
)

func TestMain(m *testing.M) {
	RunIfSupervisor()
	if len(os.Args) == 3 && os.Args[1] == "control-plane" {
		p, _ := Open(options(os.Args[2], "sleep", "600"))
		fmt.Println("creating")
		_, _ = p.Create(context.Background(), request("a"))
		time.Sleep(time.Minute)
		return
	}
	os.Setenv("CLOUD_TOKEN", "cloud-secret")
	testenv.RunOverlapped(m)
}

func options(dir string, command ...string) provider.Options {
	return provider.Options{Group: "web", Dir: dir, Template: &schemas.Provider{Process: &schemas.ProcessProvider{Command: command}}}
}

func request(name string) provider.CreateRequest {
	return provider.CreateRequest{Identity: provider.Identity{Name: name, Incarnation: "i1", Installation: "here"}, Template: "t1"}
}

type fleet struct {
	*processes
	t *testing.T
}

func open(t *testing.T, o provider.Options) fleet {
	p, err := Open(o)
	require.NoError(t, err)
	t.Cleanup(func() {
		instances, _ := p.List(context.Background())
		for _, instance := range instances {
			assert.NoError(t, p.Delete(context.Background(), provider.DeleteRequest{Instance: instance}))
		}
	})
	return fleet{p.(*processes), t}
}

func shell(t *testing.T, script string) fleet {
	t.Parallel()
	return open(t, options(t.TempDir(), "sh", "-c", script))
}

func (f fleet) create(r provider.CreateRequest) (provider.Instance, folder) {
	instance, err := f.Create(f.t.Context(), r)
	require.NoError(f.t, err)
	return instance, f.folder(r.Identity)
}

func (f fleet) list() []provider.Instance {
	instances, err := f.List(f.t.Context())
	require.NoError(f.t, err)
	return instances
}

func (f fleet) delete(instance provider.Instance, grace time.Duration) {
	require.NoError(f.t, f.Delete(f.t.Context(), provider.DeleteRequest{Instance: instance, Grace: grace}))
}

func (f fleet) until(condition func() bool) {
	f.t.Helper()
	require.Eventually(f.t, condition, time.Minute, 10*time.Millisecond)
}

func (f fleet) logged(dir folder, text string) string {
	f.t.Helper()
	var log []byte
	f.until(func() bool {
		log, _ = os.ReadFile(dir.logPath())
		return strings.Contains(string(log), text)
	})
	return string(log)
}

func (f fleet) family(dir folder) (state, []proc.Stat) {
	_, s, err := dir.inspect()
	require.NoError(f.t, err)
	family, err := dir.family(s)
	require.NoError(f.t, err)
	return s, family
}

func assertEnded(t *testing.T, family []proc.Stat) {
	for _, p := range family {
		now, _ := proc.Read(p.PID)
		assert.True(t, now.ID != p.ID || now.Ended, "process %d lives", p.PID)
	}
}

func TestConformance(t *testing.T) {
	t.Parallel()
	config := conformance.Config{Open: Open, Options: options(t.TempDir(), "sleep", "600")}
	config.Enroll = func(string, provider.Identity) provider.Enrollment { return provider.Enrollment{} }
	require.NoError(t, conformance.Run(t.Context(), config).Err())
}

func TestAnInstanceReportsItsTreeAndLeaves(t *testing.T) {
	t.Parallel()
	peer := uplinktest.New(t, "a")
	o := options(filepath.Join(t.TempDir(), strings.Repeat("long", 30)), "sh", "-c",
		`sh -c 'i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done'; echo "socket=$TIDELINE_AGENT_SOCKET="; exec sleep 600`)
	o.Template.Process.CPUs = new(0.01)
	f, r := open(t, o), request("a")
	r.Agent.Config = peer.Config
	instance, dir := f.create(r)

	peer.Until(func(s *schemas.Sample) bool { return s.CPU != nil && *s.CPU > 1 })
	_, socket, _ := strings.Cut(f.logged(dir, "socket="), "socket=")
	socket, _, _ = strings.Cut(socket, "=")
	_, err := vm.Call(t.Context(), socket, http.MethodPut, vm.PathBusy)
	require.NoError(t, err)
	peer.Until(func(s *schemas.Sample) bool { return s.Busy })

	s, _ := f.family(dir)
	f.delete(instance, time.Minute)
	peer.Until(func(s *schemas.Sample) bool { return s.Leaving })
	f.until(func() bool { _, err := proc.Read(s.Supervisor.PID); return proc.Gone(err) })
}

func TestAnInstanceGetsItsPortAndNoSecret(t *testing.T) {
	f := shell(t, `env; echo "argument ${PORT}"; echo ready; exec sleep 600`)
	f.template.Env = map[string]string{"LISTEN": ":${PORT}", "PORT": "1"}
	r := request("a")
	r.Agent.Config.Password = "agent-secret"
	instance, dir := f.create(r)

	log, port := f.logged(dir, "ready"), strconv.Itoa(instance.Port)
	for _, line := range []string{"PORT=" + port, "LISTEN=:" + port, "argument " + port, "TIDELINE_INSTANCE=a"} {
		assert.Contains(t, log, line+"\n")
	}
	s, family := f.family(dir)
	require.Len(t, family, 2)
	for _, p := range family {
		assert.Equal(t, s.Supervisor.PID, p.Session)
		for _, name := range []string{"environ", "cmdline"} {
			data, err := os.ReadFile(proc.Path(p.PID, name))
			require.NoError(t, err)
			assert.NotContains(t, string(data), "-secret")
		}
	}
}

func TestParallelCreatesMakeOneProcessAndOnePortEach(t *testing.T) {
	f := shell(t, "exec sleep 600")
	var wg sync.WaitGroup
	for i := range 12 {
		wg.Go(func() {
			_, err := f.Create(t.Context(), request(fmt.Sprint("a", i%4)))
			assert.NoError(t, err)
		})
	}
	wg.Wait()
	ports := map[int]bool{}
	for _, instance := range f.list() {
		ports[instance.Port] = true
		_, family := f.family(f.folder(instance.Identity))
		assert.Len(t, family, 2)
	}
	assert.Len(t, ports, 4)
}

func TestACrashShowsItsStatusAndKeepsItsLog(t *testing.T) {
	f := shell(t, "echo last words >&2; exit 7")
	instance, dir := f.create(request("a"))
	f.until(func() bool { return f.list()[0].Stopped })
	assert.Contains(t, f.list()[0].Detail, "exit status 7; its log is "+dir.logPath())

	f.delete(instance, time.Minute)
	assert.Empty(t, f.list())
	assert.NoDirExists(t, string(dir))
	f.logged(dir, "last words")
}

func TestDeleteAsksEveryProcessFirst(t *testing.T) {
	f := shell(t, `sh -c 'trap "sleep 0.2; echo child finished; exit" TERM; echo ready; while :; do sleep 1; done' & wait`)
	instance, dir := f.create(request("a"))
	f.logged(dir, "ready")
	f.delete(instance, time.Hour)
	f.logged(dir, "child finished")
}

func TestDeleteKillsWhatOutlastsTheGrace(t *testing.T) {
	f := shell(t, `trap "" TERM; (env -i setsid sleep 600 &); echo ready; exec sleep 600`)
	instance, dir := f.create(request("a"))
	f.logged(dir, "ready")
	_, family := f.family(dir)
	require.Len(t, family, 3)
	f.delete(instance, 100*time.Millisecond)
	assertEnded(t, family)
}

func TestADeadSupervisorLeavesNoOrphan(t *testing.T) {
	f := shell(t, `(setsid sleep 600 &); (env -i sleep 600 &); echo ready; exec env -i sleep 600`)
	instance, dir := f.create(request("a"))
	f.logged(dir, "ready")
	s, family := f.family(dir)
	require.Len(t, family, 4)
	require.NoError(t, syscall.Kill(s.Supervisor.PID, syscall.SIGKILL))

	f.until(func() bool { return f.list()[0].Stopped })
	assert.Contains(t, f.list()[0].Detail, "supervisor is gone")
	f.delete(instance, time.Minute)
	assertEnded(t, family)
}

func TestAReusedPidIsLeftAlone(t *testing.T) {
	f := shell(t, "exit 0")
	stranger := exec.Command("sleep", "600")
	stranger.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	require.NoError(t, stranger.Start())
	defer func() { _ = stranger.Process.Kill(); _ = stranger.Wait() }()
	stat, err := proc.Read(stranger.Process.Pid)
	require.NoError(t, err)
	boot, _ := proc.BootID()
	earlier := proc.ID{PID: stat.PID, Start: stat.Start - 1}

	for _, s := range []state{{Boot: boot, Supervisor: earlier, Command: earlier}, {Boot: "another", Supervisor: stat.ID, Command: stat.ID}} {
		instance, dir := f.create(request("a"))
		f.until(func() bool { supervised, _, _ := dir.inspect(); return !supervised })
		require.NoError(t, dir.write(stateFile, s))
		assert.True(t, f.list()[0].Stopped)
		f.delete(instance, time.Second)
		now, err := proc.Read(stat.PID)
		require.NoError(t, err)
		assert.False(t, now.Ended)
	}
}

func TestAControlPlaneKilledDuringCreateLeavesOneInstance(t *testing.T) {
	t.Parallel()
	for _, delay := range []time.Duration{0, 300 * time.Microsecond, time.Millisecond, 3 * time.Millisecond, 10 * time.Millisecond, 100 * time.Millisecond} {
		f := open(t, options(t.TempDir(), "sleep", "600"))
		plane := exec.Command(os.Args[0], "control-plane", f.options.Dir)
		out, err := plane.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, plane.Start())
		_, _ = out.Read(make([]byte, 1))
		time.Sleep(delay) // any moment must do
		require.NoError(t, plane.Process.Kill())
		_ = plane.Wait()

		instance, dir := f.create(request("a"))
		assert.Equal(t, []provider.Instance{instance}, f.list())
		assert.False(t, instance.Stopped)
		_, family := f.family(dir)
		assert.Len(t, family, 2)
	}
}

func TestACommandThatWasNeverRecordedIsReplaced(t *testing.T) {
	f := shell(t, "exec sleep 600")
	_, dir := f.create(request("a"))
	s, first := f.family(dir)
	require.NoError(t, syscall.Kill(s.Supervisor.PID, syscall.SIGKILL))
	s.Command = proc.ID{}
	require.NoError(t, dir.write(stateFile, s))

	instance, _ := f.create(request("a"))
	assert.False(t, instance.Stopped)
	assertEnded(t, first)
}

func TestACommandThatCannotRunIsInvalid(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(dir+"/plain", nil, 0o644))
	require.NoError(t, os.WriteFile(dir+"/crlf", []byte("#!/bin/sh\r\n"), 0o755))
	for command, want := range map[string]string{
		"no-such-program": "not on PATH", "./missing": "no such file", "./plain": "permission denied", "./crlf": "#!",
	} {
		o := options(t.TempDir(), command)
		o.Template.Process.Dir = dir
		f := open(t, o)
		_, err := f.Create(t.Context(), request("a"))
		kind, _ := provider.Classify(err)
		assert.Equal(t, provider.Invalid, kind)
		assert.ErrorContains(t, err, want)
		assert.Empty(t, f.list())
	}
}

func TestLogsAreBounded(t *testing.T) {
	f := shell(t, "head -c 20000000 /dev/zero; echo the end; exit 1")
	instance, dir := f.create(request("a"))
	f.until(func() bool { supervised, _, _ := dir.inspect(); return !supervised })
	older, _ := os.ReadFile(dir.logPath() + ".1")
	newer, _ := os.ReadFile(dir.logPath())
	assert.LessOrEqual(t, len(older), maxLogBytes*9/8)
	assert.LessOrEqual(t, len(newer), maxLogBytes)
	assert.True(t, strings.Contains(string(older)+string(newer), "the end"))

	logs := filepath.Dir(dir.logPath())
	for i := range 2 * keptLogs {
		require.NoError(t, os.WriteFile(fmt.Sprintf("%s/old-%d.log", logs, i), nil, 0o600))
	}
	f.delete(instance, 0)
	kept, _ := filepath.Glob(logs + "/*.log")
	assert.Len(t, kept, keptLogs)
	assert.Contains(t, kept, dir.logPath())
}

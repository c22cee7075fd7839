//go:build linux

package vm

import (
	"bufio"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/proc"
	"github.com/tideline/tideline/schemas"
)

func TestAMachineIsBusyWhenStolenFromButNotWhenWaitingForADisk(t *testing.T) {
	m := &machine{dir: t.TempDir()}
	require.NoError(t, os.WriteFile(m.dir+"/meminfo", []byte("MemTotal: 1000 kB\nMemFree: 1 kB\nMemAvailable: 250 kB\n"), 0o600))
	for i, step := range []struct {
		ticks string
		want  float64
	}{
		{"500 0 0 500 500 0 0 500 0 0", 0},
		{"550 0 0 550 600 0 0 500 50 0", 0.25},  // guest time is not added
		{"590 0 0 550 600 0 0 660 50 0", 1.25},  // throttled
		{"690 0 0 750 500 0 0 0 50 0", 1.75},    // iowait and steal ran backwards
		{"690 20 20 870 500 20 20 0 0 0", 2.15}, // nice, system and interrupts
	} {
		require.NoError(t, os.WriteFile(m.dir+"/stat", []byte("cpu  "+step.ticks+"\ncpu0 1\n"), 0o600))
		sample := schemas.Sample{Clock: int64(i+1) * 1000}
		require.NoError(t, m.Measure(&sample))
		assert.InDelta(t, step.want, *sample.CPU, 1e-9)
		assert.Equal(t, 0.75, *sample.Memory)
		assert.Contains(t, sample.Invalid, schemas.MetricCPUPressure)
	}
}

func TestTheLedgerCountsAChildOnce(t *testing.T) {
	process := func(pid int, own, reaped time.Duration) member {
		return member{proc.Stat{ID: proc.ID{PID: pid}, Reaped: reaped}, own}
	}
	for name, c := range map[string]struct {
		steps [][]member
		want  time.Duration
	}{
		"reaped":            {[][]member{{process(1, 2, 105)}}, 107},
		"reaped a bit late": {[][]member{{process(1, 2, 0)}, {process(1, 2, 105)}}, 107},
		"never reaped":      {[][]member{{process(1, 2, 0)}, {process(1, 3, 0)}, {process(1, 3, 7)}}, 110},
		"never seen":        {[][]member{{process(1, 1, 9), process(2, 100, 0)}}, 110},
	} {
		var l ledger
		last := l.update([]member{process(1, 1, 0), process(2, 100, 0)})
		for _, step := range c.steps {
			total := l.update(step)
			assert.GreaterOrEqual(t, total, last, name)
			last = total
		}
		assert.Equal(t, c.want, last, name)
	}
}

func TestATreeAgreesWithTheKernelAsChildrenComeAndGo(t *testing.T) {
	t.Parallel()
	cmd := exec.Command("sh", "-c", `read go; for n in 1 2 3 4; do sh -c 'i=0; while [ $i -lt 60000 ]; do i=$((i+1)); done'; done; echo done; read end`)
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	require.NoError(t, cmd.Start())
	defer in.Close()
	meter, err := Tree(cmd.Process.Pid, 0.5)
	require.NoError(t, err)
	last, most, start := 0.0, 0, time.Now()
	measure := func() {
		sample := schemas.Sample{Clock: time.Since(start).Milliseconds() + 1}
		require.NoError(t, meter.Measure(&sample))
		require.GreaterOrEqual(t, *sample.CPU, last)
		require.Less(t, *sample.Memory, 0.1)
		last, most = *sample.CPU, max(most, len(meter.(*tree).members))
	}
	for range 3 {
		measure() // the first readings list all of /proc
	}
	done := make(chan struct{})
	go func() { _, _ = bufio.NewReader(out).ReadString('\n'); close(done) }()
	_, _ = in.Write([]byte("\n"))
	for running := true; running; measure() {
		select {
		case <-done:
			running = false
		case <-time.After(10 * time.Millisecond):
		}
	}
	in.Close()
	_ = cmd.Wait()

	assert.GreaterOrEqual(t, most, 2)
	used := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	assert.InDelta(t, used.Seconds(), last*0.5, 0.08, "the kernel rounds each child's times to ticks")
	var sample schemas.Sample
	assert.ErrorContains(t, meter.Measure(&sample), "has ended")
	assert.Nil(t, sample.CPU)
}

func BenchmarkMeasure(b *testing.B) {
	whole, _ := Machine()
	part, _ := Tree(os.Getpid(), 1)
	for name, meter := range map[string]Meter{"machine": whole, "tree": part} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_ = meter.Measure(&schemas.Sample{Clock: 1})
			}
		})
	}
}

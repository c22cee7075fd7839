package vm

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/tideline/tideline/internal/proc"
	"github.com/tideline/tideline/schemas"
)

// A Meter measures an instance.
type Meter interface {
	// Measure sets those of the sample's CPU, CPUPressure and Memory that it can,
	// as of the sample's Clock.
	Measure(*schemas.Sample) error
}

// machine measures the whole machine.
type machine struct {
	dir    string
	buffer [4096]byte
	clock  int64
	ticks  cpuTicks
	cpu    float64
}

// cpuTicks are user, nice, system, idle, iowait, irq, softirq and steal.
// Guest time is part of user already.
type cpuTicks [8]int64

// Machine measures the machine that the agent runs on.
func Machine() (Meter, error) { return &machine{dir: "/proc"}, proc.Supported() }

func (m *machine) Measure(sample *schemas.Sample) error {
	m.pressure(sample)
	total, available, err := memory(m.dir, m.buffer[:])
	if err == nil {
		sample.Memory = new(min(max(1-available/total, 0), 1))
	}
	return errors.Join(err, m.work(sample))
}

func (m *machine) work(sample *schemas.Sample) error {
	text, err := proc.Head(m.dir+"/stat", m.buffer[:256])
	if err != nil {
		return err
	}
	var ticks cpuTicks
	if line, ok := bytes.CutPrefix(text, []byte("cpu ")); !ok || !proc.Numbers(line, ticks[:]) {
		return fmt.Errorf("%s/stat does not start with the CPU's times", m.dir)
	}
	if m.clock != 0 {
		share, known := ticks.busySince(m.ticks)
		if !known {
			return nil
		}
		m.cpu += share * elapsed(m.clock, sample.Clock).Seconds()
	}
	m.clock, m.ticks = sample.Clock, ticks
	sample.CPU = new(m.cpu)
	return nil
}

// busySince is the share of all CPUs' time that was not spare. Waiting for a
// disk is spare, as other work could run. Stolen time is not: the machine
// wanted to run, and a throttled one must not look as if it had room.
func (now cpuTicks) busySince(then cpuTicks) (share float64, known bool) {
	// Time moves between idle and iowait, so only their sum is steady.
	spare := max(now[3]+now[4]-then[3]-then[4], 0)
	var busy int64
	for _, i := range [...]int{0, 1, 2, 5, 6, 7} {
		busy += max(now[i]-then[i], 0)
	}
	return float64(busy) / float64(busy+spare), busy+spare > 0
}

func (m *machine) pressure(sample *schemas.Sample) {
	text, err := proc.Head(m.dir+"/pressure/cpu", m.buffer[:])
	_, total, _ := bytes.Cut(text, []byte("total="))
	var microseconds [1]int64
	if err == nil && proc.Numbers(total, microseconds[:]) {
		sample.CPUPressure = new(float64(microseconds[0]) / 1e6)
	} else {
		invalidate(sample, schemas.MetricCPUPressure, "the kernel has no /proc/pressure/cpu")
	}
}

// memory is in bytes. What the kernel can reclaim, such as cache, is available.
func memory(dir string, buffer []byte) (total, available float64, err error) {
	text, err := proc.Head(dir+"/meminfo", buffer)
	if err != nil {
		return 0, 0, err
	}
	var kib [2]int64
	for i, key := range [...]string{"MemTotal:", "MemAvailable:"} {
		_, rest, _ := bytes.Cut(text, []byte(key))
		if !proc.Numbers(rest, kib[i:i+1]) || kib[0] <= 0 {
			return 0, 0, fmt.Errorf("%s/meminfo lacks %s", dir, key)
		}
	}
	return float64(kib[0]) * 1024, float64(kib[1]) * 1024, nil
}

func elapsed(from, to int64) time.Duration { return time.Duration(to-from) * time.Millisecond }

func invalidate(sample *schemas.Sample, metric, reason string) {
	if sample.Invalid == nil {
		sample.Invalid = map[string]string{}
	}
	sample.Invalid[metric] = reason
}

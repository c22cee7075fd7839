package demo

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/terminal"
	"github.com/tideline/tideline/schemas"
)

const (
	// plainEvery is how many frames make one line of plain output.
	plainEvery = 5
	chartWidth = 45
	barWidth   = 20
)

// A frame is the group at one moment.
type frame struct {
	*api.Detail
	elapsed, length time.Duration
	// rate is the requests served a second.
	rate float64
}

// A screen prints lines that stay. On a terminal it keeps a live panel below them.
type screen struct {
	mu   sync.Mutex
	out  io.Writer
	live bool

	panel      []string
	drawn      int
	frames     int
	load, size []rune
}

func newScreen(out io.Writer) *screen {
	width, _, isTerminal := terminal.Size(out)
	return &screen{out: out, live: isTerminal && width > 0 && os.Getenv("TERM") != "dumb"}
}

// Write prints whole lines above the panel.
func (s *screen) Write(lines []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.draw(terminal.Text(string(lines)))
	return len(lines), nil
}

func (s *screen) draw(lines string) {
	var text strings.Builder
	if s.drawn > 0 {
		fmt.Fprintf(&text, "\r\x1b[%dA\x1b[J", s.drawn) // up to the panel's first row, and erase from there
	}
	text.WriteString(lines)
	// A row that wrapped or scrolled away could not be erased again.
	width, height, _ := terminal.Size(s.out)
	s.drawn = max(0, min(len(s.panel), height-1))
	for _, row := range s.panel[:s.drawn] {
		fmt.Fprintf(&text, "%.*s\n", max(0, width-1), terminal.Line(row))
	}
	_, _ = io.WriteString(s.out, text.String()) // the demo cleans up whether or not it can be seen
}

// close leaves the last panel standing.
func (s *screen) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.panel, s.drawn = nil, 0
}

func (s *screen) introduce(file *schemas.Group, dir string) {
	policy := file.AutoscalingPolicy
	fmt.Fprintf(s, `A wave of HTTP requests, from %.0f to %.0f a second and back, meets the group %q:
%d to %d worker processes, kept at %.0f%% CPU. Scale-in waits %v here; the default is 10m.

While it runs, try these in another terminal:
  export TIDELINE_DATA=%s
  tideline get %[3]s
  tideline explain %[3]s
  tideline export %[3]s | tideline replay --verify -

`, calmRate, peakRate, Group, policy.Min(), policy.MaxNumReplicas, cpuTarget*100, policy.Stabilization(), dir)
}

func (s *screen) decision(elapsed time.Duration, d *schemas.Decision) {
	what := "hold at"
	if d.TargetSize > d.PreviousTargetSize {
		what = fmt.Sprintf("scale out %d ->", d.PreviousTargetSize)
	} else if d.TargetSize < d.PreviousTargetSize {
		what = fmt.Sprintf("scale in  %d ->", d.PreviousTargetSize)
	}
	fmt.Fprintf(s, "%s  %s %d  %s\n", clock(elapsed), what, d.TargetSize, terminal.Line(d.Reason))
}

func (s *screen) frame(f frame) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.frames++; !s.live {
		if s.frames%plainEvery == 0 {
			s.draw(fmt.Sprintf("%s  load %.0f requests/s, CPU %s, %d serving, target size %d\n", clock(f.elapsed), f.rate, f.cpu(), f.ServingSize, f.TargetSize))
		}
		return
	}
	for len(s.load) < min(chartWidth, int(chartWidth*f.elapsed/f.length)+1) {
		s.load, s.size = append(s.load, level(f.rate/peakRate)), append(s.size, level(float64(f.ServingSize)/maxWorkers))
	}
	s.panel = []string{
		"",
		fmt.Sprintf("load  %-*s  %.0f requests/s", chartWidth, string(s.load), f.rate),
		fmt.Sprintf("size  %-*s  %d serving, target %d", chartWidth, string(s.size), f.ServingSize, f.TargetSize),
		fmt.Sprintf("time  %-*s  CPU %s, target %.0f%%", chartWidth, clock(f.elapsed)+" of "+clock(f.length), f.cpu(), cpuTarget*100),
		"",
	}
	for _, instance := range f.Instances {
		row := fmt.Sprintf("  %-10s %-9s", instance.Name, instance.State)
		if cpu, known := instance.Values[schemas.SignalCPU]; known {
			filled := min(barWidth, int(cpu*barWidth+0.5))
			row += fmt.Sprintf("%s%s %3.0f%%", strings.Repeat("█", filled), strings.Repeat("·", barWidth-filled), cpu*100)
		}
		s.panel = append(s.panel, row)
	}
	s.draw("")
}

// cpu is the mean of the running instances that report.
func (f frame) cpu() string {
	sum, n := 0.0, 0.0
	for _, instance := range f.Instances {
		if cpu, known := instance.Values[schemas.SignalCPU]; known && instance.State == schemas.Running {
			sum, n = sum+cpu, n+1
		}
	}
	if n == 0 {
		return "unknown"
	}
	return fmt.Sprintf("%.0f%%", 100*sum/n)
}

func level(fraction float64) rune {
	levels := []rune("▁▂▃▄▅▆▇█")
	return levels[min(max(0, int(fraction*float64(len(levels))+0.5)-1), len(levels)-1)]
}

func clock(d time.Duration) string {
	seconds := int(d.Seconds())
	return fmt.Sprintf("%d:%02d", seconds/60, seconds%60)
}

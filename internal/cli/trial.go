package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/tideline/tideline/internal/simulate"
	"github.com/tideline/tideline/internal/simulate/chart"
	"github.com/tideline/tideline/internal/terminal"
)

// trialFlags are those of the commands that try a policy: simulate, and replay --policy.
type trialFlags struct {
	boot  durationFlag
	price positiveFlag
	chart chartFlag
}

func (f *trialFlags) add(cmd *cobra.Command, defaultBoot string) {
	flags := cmd.Flags()
	flags.Var(&f.boot, "boot-time", "the time from an instance's creation until it serves (default: "+defaultBoot+")")
	flags.Var(&f.price, "price", "the price of an instance for an hour, in any currency")
	flags.Var(&f.chart, "chart", "also write a chart to this .svg or .html file")
}

// bootTime is nil unless the flag was given.
func (f *trialFlags) bootTime(cmd *cobra.Command) *time.Duration {
	if !cmd.Flags().Changed("boot-time") {
		return nil
	}
	return new(time.Duration(f.boot))
}

// A chartFlag is the path of an SVG or HTML file.
type chartFlag string

func (*chartFlag) Type() string     { return "file" }
func (c *chartFlag) String() string { return string(*c) }

func (c *chartFlag) Set(path string) error {
	if *c = chartFlag(path); c.extension() != ".svg" && c.extension() != ".html" {
		return errors.New("its name ends in .svg or .html")
	}
	return nil
}

func (c *chartFlag) extension() string { return strings.ToLower(filepath.Ext(string(*c))) }

func (f *trialFlags) writeChart(report *simulate.Report) error {
	if f.chart == "" {
		return nil
	}
	draw := chart.SVG
	if f.chart.extension() == ".html" {
		draw = chart.HTML
	}
	var page bytes.Buffer
	if err := draw(&page, report); err != nil {
		return fmt.Errorf("draw the chart: %w", err)
	}
	return os.WriteFile(string(f.chart), page.Bytes(), 0o666)
}

// showTrial prints the figures, under a chart for each run unless there are many.
func (a *app) showTrial(report *simulate.Report, f *trialFlags) error {
	err := a.result(report, func() {
		width, _, ok := terminal.Size(a.stdout)
		if !ok || width == 0 {
			width = 80
		}
		if len(report.Runs) <= 2 {
			a.printf("%s\n", chart.Text(report, min(width, 140)))
		}
		a.table(report.Table())
		a.printf("\n")
		for _, note := range report.AllNotes() {
			a.printf("Note: %s\n", terminal.Line(note))
		}
	})
	return errors.Join(err, f.writeChart(report))
}

// progress is a line on a terminal's stderr, shown once the work has taken a while.
type progress struct {
	app   *app
	mu    sync.Mutex
	parts []float64
	next  time.Time
	shown bool
}

func (a *app) progress(parts int) *progress {
	return &progress{app: a, parts: make([]float64, parts), next: time.Now().Add(time.Second)}
}

func (p *progress) set(part int, done float64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.parts[part] = done; time.Now().Before(p.next) {
		return
	}
	p.next = time.Now().Add(200 * time.Millisecond)
	if _, _, ok := terminal.Size(p.app.stderr); ok {
		sum := 0.0
		for _, done := range p.parts {
			sum += done
		}
		p.shown = true
		fmt.Fprintf(p.app.stderr, "\rSimulating: %.0f%%", 100*sum/float64(len(p.parts)))
	}
}

func (p *progress) clear() {
	if p.shown {
		fmt.Fprint(p.app.stderr, "\r\x1b[K")
	}
}

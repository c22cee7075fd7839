package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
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
		a.printNotes(report.AllNotes())
	})
	return errors.Join(err, f.writeChart(report))
}

func (a *app) printNotes(notes []string) {
	for _, note := range notes {
		a.printf("Note: %s\n", terminal.Line(note))
	}
}

// progress is a line on stderr, if that is a terminal, from when the work has taken a second.
type progress struct {
	out         io.Writer
	next        time.Time
	wanted, lit bool
}

func (a *app) progress() *progress {
	_, _, isTerminal := terminal.Size(a.stderr)
	return &progress{out: a.stderr, next: time.Now().Add(time.Second), wanted: isTerminal}
}

func (p *progress) show(line func() string) {
	if p.wanted && time.Now().After(p.next) {
		p.next, p.lit = time.Now().Add(200*time.Millisecond), true
		fmt.Fprint(p.out, "\r", line())
	}
}

func (p *progress) clear() {
	if p.lit {
		fmt.Fprint(p.out, "\r\x1b[K")
	}
}

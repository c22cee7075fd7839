package chart

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"strings"
	"time"

	"github.com/tideline/tideline/internal/simulate"
	"github.com/tideline/tideline/internal/terminal"
)

// The size of one run's plot, and of the room around it. The template has the other measures.
const (
	plotWidth, plotHeight = 1000, 200
	headHeight            = 40
	panelHeight           = plotHeight + 76
)

//go:embed chart.tmpl
var templateText string

var templates = template.Must(template.New("").Parse(templateText))

// SVG draws each run in a panel of one image.
func SVG(w io.Writer, report *simulate.Report) error {
	return templates.ExecuteTemplate(w, "svg", figureOf(report))
}

// HTML is a page with the image, the figures and the notes. It loads nothing and has no script.
func HTML(w io.Writer, report *simulate.Report) error {
	return templates.ExecuteTemplate(w, "html", figureOf(report))
}

type figure struct {
	Height       int
	Caption      string
	Times, Sizes []tick
	Unknown      string
	Panels       []panel
	Table        [][]string
	Notes        []string
}

type tick struct {
	At    int
	Label string
}

// A panel's shapes are the data of SVG paths.
type panel struct {
	Top                                   int
	Name, Summary                         string
	Peak, Demand, Size, Serving, Overload string
}

func figureOf(report *simulate.Report) figure {
	a := axesOf(report)
	f := figure{Height: headHeight + len(report.Runs)*panelHeight, Caption: a.caption(), Table: report.Table(), Notes: report.AllNotes()}
	for _, t := range a.timeTicks(12) {
		f.Times = append(f.Times, tick{int(a.x(t.at)), t.label})
	}
	for i := range int(a.top/a.tick) + 1 {
		size := float64(i) * a.tick
		f.Sizes = append(f.Sizes, tick{int(a.y(size)), fmt.Sprintf("%.5g", size)})
	}
	var unknown strings.Builder
	for _, u := range report.Unknown {
		a.band(&unknown, u.From, u.To, 0, plotHeight)
	}
	f.Unknown = unknown.String()
	for i, run := range report.Runs {
		var summary []string
		for column, heading := range f.Table[0][1:] {
			summary = append(summary, strings.ToLower(heading)+" "+f.Table[1+i][1+column])
		}
		var overload strings.Builder
		for _, p := range run.Series {
			if p.Shortfall > 0 {
				a.band(&overload, p.Time, p.Time.Add(time.Duration(run.StepSec)*time.Second), plotHeight+1, 6)
			}
		}
		f.Panels = append(f.Panels, panel{
			Top: headHeight + i*panelHeight, Name: terminal.Line(run.Name), Summary: strings.Join(summary, " · "), Overload: overload.String(),
			Peak:    a.steps(run, true, func(p simulate.Point) float64 { return p.PeakDemand }),
			Demand:  a.steps(run, true, func(p simulate.Point) float64 { return p.Demand }),
			Size:    a.steps(run, false, func(p simulate.Point) float64 { return p.Size }),
			Serving: a.steps(run, false, func(p simulate.Point) float64 { return p.Serving }),
		})
	}
	return f
}

func (a axes) x(t time.Time) float64  { return plotWidth * a.share(t) }
func (a axes) y(size float64) float64 { return plotHeight * (1 - size/a.top) }

// band is wide enough to see, however short its time.
func (a axes) band(path io.Writer, from, to time.Time, top, height int) {
	fmt.Fprintf(path, "M%.1f %dv%dh%.1fv-%[3]dz", a.x(from), top, height, max(a.x(to)-a.x(from), 1.5))
}

// steps is a line or an area, broken where the series has a gap.
func (a axes) steps(run *simulate.Result, area bool, value func(simulate.Point) float64) string {
	var path strings.Builder
	step := time.Duration(run.StepSec) * time.Second
	joined := func(i int) bool {
		// A window's seconds may straddle the wall clock's, and leave one out.
		return i > 0 && i < len(run.Series) && run.Series[i].Time.Sub(run.Series[i-1].Time) <= step+time.Second
	}
	for i, p := range run.Series {
		y := a.y(value(p))
		if !joined(i) && area {
			fmt.Fprintf(&path, "M%.1f %d", a.x(p.Time), plotHeight)
		} else if !joined(i) {
			fmt.Fprintf(&path, "M%.1f %.1f", a.x(p.Time), y)
		}
		fmt.Fprintf(&path, "V%.1fH%.1f", y, a.x(p.Time.Add(step)))
		if !joined(i+1) && area {
			fmt.Fprintf(&path, "V%dz", plotHeight)
		}
	}
	return path.String()
}

package chart

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/tideline/tideline/internal/simulate"
	"github.com/tideline/tideline/internal/terminal"
)

const gutter = 8

// A column holds the worst of the points that fall into it.
type column struct {
	overloaded   bool
	demand, size float64
}

// Text draws each run for a terminal of some width.
func Text(report *simulate.Report, width int) string {
	a, width := axesOf(report), max(width-gutter-1, 20)
	ticks := int(a.top / a.tick)
	rowsPerTick := max(1, 12/ticks)
	rowHeight := a.tick / float64(rowsPerTick)
	var out strings.Builder
	line := func(label string, cells []rune) {
		out.WriteString(strings.TrimRight(fmt.Sprintf("%*s%s", gutter, label, string(cells)), " ") + "\n")
	}
	for _, run := range report.Runs {
		fmt.Fprintf(&out, "%s, %s\n", terminal.Line(run.Name), a.caption())
		columns := columnsOf(run, a, width)
		for row := ticks * rowsPerTick; row > 0; row-- {
			label, cells := "│", blank(width)
			if row%rowsPerTick == 0 {
				label = fmt.Sprintf("%.5g ┤", float64(row/rowsPerTick)*a.tick)
			}
			for i, c := range columns {
				cells[i] = c.cell(row, rowHeight)
			}
			line(label, cells)
		}
		line("0 └", baseline(report, a, columns))
		labels := blank(width + gutter)
		for _, tick := range a.timeTicks(width / 9) {
			copy(labels[int(a.share(tick.at)*float64(width)):], []rune(tick.label))
		}
		line("", labels[:width+1])
	}
	legend := "█ peak demand, in instances   ━ size   ! overloaded"
	if len(report.Unknown) > 0 {
		legend += "   ? demand unknown"
	}
	line("", []rune(legend))
	return out.String()
}

func blank(width int) []rune { return []rune(strings.Repeat(" ", width)) }

// cells is the range of columns that a time covers, which is never empty.
func (a axes) cells(from, to time.Time, width int) (first, end int) {
	first = min(int(a.share(from)*float64(width)), width-1)
	return first, max(first+1, int(a.share(to)*float64(width)))
}

func columnsOf(run *simulate.Result, a axes, width int) []column {
	columns := make([]column, width)
	for _, p := range run.Series {
		first, end := a.cells(p.Time, p.Time.Add(time.Duration(run.StepSec)*time.Second), width)
		for i := first; i < end; i++ {
			c := &columns[i]
			*c = column{c.overloaded || p.Shortfall > 0, max(c.demand, p.PeakDemand), max(c.size, p.Size)}
		}
	}
	return columns
}

// cell is the column's character in a row, counted from 1 at the bottom.
func (c column) cell(row int, height float64) rune {
	eighths := int(math.Round(8 * min(max(0, c.demand/height-float64(row-1)), 1)))
	if int(math.Ceil(c.size/height-1e-9)) == row {
		return '━'
	}
	return []rune(" ▁▂▃▄▅▆▇█")[eighths]
}

func baseline(report *simulate.Report, a axes, columns []column) []rune {
	cells := []rune(strings.Repeat("─", len(columns)))
	for _, u := range report.Unknown {
		first, end := a.cells(u.From, u.To, len(cells))
		copy(cells[first:end], []rune(strings.Repeat("?", end-first)))
	}
	for i, c := range columns {
		if c.overloaded {
			cells[i] = '!'
		}
	}
	return cells
}

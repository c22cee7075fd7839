package trace

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
)

// tableReader turns the rows of a table into points.
type tableReader struct {
	*table
	clock clock
	// mark is the decimal mark, or 0 while no cell has needed one.
	mark byte
	// unit is that of the first value that is not 0, at unitLine.
	unit     string
	unitLine int
}

// tally counts the rows that were left out for one reason.
type tally struct{ count, firstLine int }

func (t *tally) add(line int) {
	if t.count++; t.count == 1 {
		t.firstLine = line
	}
}

func (t tally) report(trace *Trace, lacking string) {
	if t.count > 0 {
		trace.note("left out %s with no %s, first line %d", plural(t.count, "row"), lacking, t.firstLine)
	}
}

func readTable(text []byte, options Options) (*Trace, error) {
	lines := bytes.Count(text, []byte("\n"))
	if lines > MaxRows {
		return nil, fmt.Errorf("the trace has %d rows, and may have at most %d: export it with a longer step", lines, MaxRows)
	}
	layout, err := findLayout(text, options)
	if err != nil {
		return nil, err
	}
	r := &tableReader{table: layout, mark: decimalMarks[options.Decimal]}
	r.clock = clock{zone: options.Zone, order: options.DateOrder, serial: timeHeader.MatchString(cell(r.header, r.timeColumn))}
	if r.mark == 0 && r.separator == ',' && bytes.IndexByte(text, '"') < 0 {
		r.mark = '.' // a decimal comma would have needed quotes
	}
	t := &Trace{Points: make([]Point, 0, lines+1)}
	var timeless, valueless tally
	for line, cells := range r.rows() {
		if line < r.firstLine {
			continue
		}
		if !r.hasTime(cells) {
			timeless.add(line)
			continue
		}
		point, known, err := r.point(line, cells)
		switch {
		case err != nil:
			return nil, fmt.Errorf("line %d: %w", line, err)
		case known:
			t.Points = append(t.Points, point)
		default:
			valueless.add(line)
		}
	}
	if len(t.Points) == 0 {
		return nil, fmt.Errorf("no row has a load in column %s", list(r.names(r.valueColumns)))
	}
	timeless.report(t, "time")
	valueless.report(t, "load")
	if r.clock.assumedUTC {
		t.note("times without an offset are read as UTC (see --time-zone)")
	}
	if r.unit == "%" {
		t.note("percentages are read as fractions: 250%% is a load of 2.5")
	} else if r.unit != "" {
		t.note("loads are read in %.40q, with prefixes multiplied out", r.unit)
	}
	return t, r.err
}

// hasTime is false for a comment, a repeated header, and a footer such as "Total" or "Page 1 of 2".
func (r *tableReader) hasTime(cells []string) bool {
	when := cell(cells, r.timeColumn)
	if when != "" && isDigit(when[0]) && len(cells) > 1 {
		return true
	}
	if strings.HasPrefix(cells[0], "#") || !strings.ContainsAny(when, "0123456789") {
		return false
	}
	return len(cells) > 1 || r.clock.isTime(when)
}

func (r *tableReader) timeCell(cells []string) string {
	if r.clockColumn >= 0 {
		return cell(cells, r.timeColumn) + " " + cell(cells, r.clockColumn)
	}
	return cell(cells, r.timeColumn)
}

// point reads a row. In a sum, an empty cell adds nothing, as a host that did not exist then.
func (r *tableReader) point(line int, cells []string) (point Point, known bool, err error) {
	if r.header != nil && len(cells) > len(r.header) && isNumber(cells[len(r.header)]) {
		return point, false, fmt.Errorf("the row has %d cells and the header %d: a number with %q in it needs quotes", len(cells), len(r.header), r.separator)
	}
	if point.UnixMilli, err = r.time(r.timeCell(cells)); err != nil {
		return point, false, err
	}
	for _, column := range r.valueColumns {
		if text := cell(cells, column); !isBlank(text) {
			load, err := r.load(line, text)
			if err != nil {
				return point, false, err
			}
			point.Load, known = point.Load+load, true
		}
	}
	return point, known, nil
}

func (r *tableReader) time(text string) (int64, error) {
	at, err := r.clock.read(text)
	if errors.Is(err, errAmbiguous) {
		if r.clock.order = r.surveyOrder(); r.clock.order == "" {
			return 0, fmt.Errorf("%.80q may have the day or the month first: give --date-order dmy or mdy", text)
		}
		at, err = r.clock.read(text)
	}
	if err != nil && r.clock.order != "" {
		return 0, fmt.Errorf("%.80q, with dates in the order %s (--date-order), %w", text, r.clock.order, err)
	} else if err != nil {
		return 0, fmt.Errorf("%.80q %w", text, err)
	}
	return at, nil
}

// surveyOrder looks for a date that only one order can read. It returns "" if
// there is none and the order matters.
func (r *tableReader) surveyOrder() string {
	dayFirst, monthFirst, harmless := &clock{order: "dmy", zone: r.clock.zone}, &clock{order: "mdy", zone: r.clock.zone}, true
	for line, cells := range r.rows() {
		if line < r.firstLine || len(cells) < 2 || !r.hasTime(cells) {
			continue
		}
		a, errDay := dayFirst.read(r.timeCell(cells))
		b, errMonth := monthFirst.read(r.timeCell(cells))
		switch {
		case errMonth != nil: // also if neither can, for the main pass to name that row
			return "dmy"
		case errDay != nil:
			return "mdy"
		}
		harmless = harmless && a == b
	}
	if harmless {
		return "dmy"
	}
	return ""
}

func (r *tableReader) load(line int, text string) (float64, error) {
	n, err := parseNumber(text, r.mark)
	if errors.Is(err, errAmbiguous) {
		if r.mark = r.surveyMark(text); r.mark == 0 {
			return 0, fmt.Errorf("%.80q may have a decimal mark or a separator of thousands: give --decimal point or comma", text)
		}
		n, err = parseNumber(text, r.mark)
	}
	switch {
	case err != nil && isNumber(text):
		return 0, fmt.Errorf("%.80q %w with %q as its decimal mark (--decimal)", text, err, r.mark)
	case err != nil:
		return 0, fmt.Errorf("%.80q %w", text, err)
	case n.value == 0:
		return 0, nil
	case r.unitLine == 0:
		r.unit, r.unitLine = n.unit, line
	case n.unit != r.unit:
		return 0, fmt.Errorf("%.80q is not in the unit of line %d, %.40q: export the data without formatting", text, r.unitLine, r.unit)
	}
	return n.value, checkLoad(n.value)
}

// surveyMark looks for a number that proves the decimal mark. Failing that, a
// point between commas is a decimal point. It returns 0 if nothing settles it.
func (r *tableReader) surveyMark(ambiguous string) byte {
	for line, cells := range r.rows() {
		for _, column := range r.valueColumns {
			if text := cell(cells, column); line >= r.firstLine && !isBlank(text) {
				if n, err := parseNumber(text, 0); err == nil && n.mark != 0 {
					return n.mark
				}
			}
		}
	}
	if r.separator == ',' && strings.Contains(ambiguous, ".") {
		return '.'
	}
	return 0
}

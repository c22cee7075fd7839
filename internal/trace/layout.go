package trace

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The layout is found from the head of a file, which keeps its cost bounded.
const (
	headRows   = 100
	maxColumns = 2000
)

// table is the text of a CSV file, and where its times and values are.
type table struct {
	text      []byte
	separator rune
	// header is nil if the file has none.
	header []string
	// firstLine is that of the first row of data, and head has some rows from there on.
	firstLine int
	head      [][]string
	// timeColumn has the date, and clockColumn the time of day if that stands apart, or else -1.
	timeColumn, clockColumn int
	valueColumns            []int
	// err ended the last pass over the rows.
	err error
}

// rows yields the line and the trimmed cells of each row that is not empty or a
// comment. The slice of cells is reused.
func (t *table) rows() iter.Seq2[int, []string] {
	return func(yield func(int, []string) bool) {
		r := csv.NewReader(bytes.NewReader(t.text))
		r.Comma, r.FieldsPerRecord, r.LazyQuotes, r.ReuseRecord = t.separator, -1, true, true
		r.TrimLeadingSpace = t.separator != '\t'
		for {
			cells, err := r.Read()
			if err != nil {
				if !errors.Is(err, io.EOF) {
					t.err = err
				}
				return
			}
			for i, cell := range cells {
				cells[i] = strings.TrimSpace(cell)
			}
			for len(cells) > 0 && cells[len(cells)-1] == "" {
				cells = cells[:len(cells)-1]
			}
			if line, _ := r.FieldPos(0); len(cells) > 0 && !yield(line, cells) {
				return
			}
		}
	}
}

var (
	separatorLine = regexp.MustCompile(`^"?(?i:sep)=([,;|\t])`)
	timeHeader    = regexp.MustCompile(`(?i)time|date|^ts$|epoch|zeit|datum|fecha|heure`)
	timeOfDay     = regexp.MustCompile(`^\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[AaPp][Mm])?$`)
)

// findLayout takes the first separator under which many rows have a time and
// something beside it. The comma is last, since dates and numbers have commas too.
func findLayout(text []byte, options Options) (*table, error) {
	if bytes.IndexByte(text, '\n') < 0 {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	separators := ";\t|,"
	if parts := separatorLine.FindSubmatch(text); parts != nil {
		separators = string(parts[1])
	}
	var best *table
	for _, separator := range separators {
		t := &table{text: text, separator: separator, clockColumn: -1}
		if t.readHead(options); best == nil || len(t.head) > 2*len(best.head) {
			best = t
		}
	}
	if len(best.head) == 0 {
		return nil, fmt.Errorf("none of the first %d rows has a time and a load, as in 2025-03-01 14:00:00,12.5; "+
			"a time has a date, or counts seconds or milliseconds since 1970, and a row has at most %d columns", headRows, maxColumns)
	}
	if err := best.findTime(options); err != nil {
		return nil, err
	}
	return best, best.findValues(options)
}

// readHead takes the row above the first row of data as the header.
func (t *table) readHead(options Options) {
	seen, column, c := 0, -1, &clock{order: options.DateOrder}
	for line, cells := range t.rows() {
		if seen++; seen > headRows || len(cells) > maxColumns {
			return
		}
		if column >= 0 {
			if c.isTime(cell(cells, column)) && len(cells) > 1 {
				t.head = append(t.head, slices.Clone(cells))
			}
			continue
		}
		for i, candidate := range cells {
			c.serial = timeHeader.MatchString(cell(t.header, i))
			// "Exported,2025-03-01" is a title, and a time under its header is data even with no value yet.
			if c.isTime(candidate) && (c.serial && len(t.header) > 1 || hasNumberBeside(cells, i)) {
				column, t.firstLine, t.head = i, line, [][]string{slices.Clone(cells)}
				break
			}
		}
		if column < 0 && len(cells) > 1 && !slices.ContainsFunc(cells, c.isTime) && !separatorLine.MatchString(cells[0]) {
			t.header = slices.Clone(cells)
		}
	}
}

func (c *clock) isTime(cell string) bool {
	if !strings.ContainsAny(cell, "0123456789") {
		return false
	}
	_, err := c.parse(cell)
	return !errors.Is(err, errNotTime)
}

func isNumber(cell string) bool {
	if isBlank(cell) {
		return false
	}
	_, err := parseNumber(cell, 0)
	return !errors.Is(err, errNotNumber)
}

func hasNumberBeside(cells []string, column int) bool {
	return slices.ContainsFunc(cells[:column], isNumber) || slices.ContainsFunc(cells[column+1:], isNumber)
}

func cell(cells []string, column int) string {
	if column < 0 || column >= len(cells) {
		return ""
	}
	return cells[column]
}

// findTime prefers a column that is named as a time, then one of dates: a large load looks like a count of seconds.
func (t *table) findTime(options Options) (err error) {
	first := t.head[0]
	var best []int
	bestRank := 0
	for i, candidate := range first {
		c := &clock{order: options.DateOrder, serial: timeHeader.MatchString(cell(t.header, i))}
		if !c.isTime(candidate) {
			continue
		}
		rank := 1
		if c.serial {
			rank += 2
		}
		if !isNumber(candidate) {
			rank++
		}
		if rank > bestRank {
			best, bestRank = nil, rank
		}
		if rank == bestRank {
			best = append(best, i)
		}
	}
	switch {
	case options.TimeColumn != "":
		t.timeColumn, err = t.column("--time-column", options.TimeColumn)
	case len(best) > 1:
		err = fmt.Errorf("several columns may hold the time (%s): pick one with --time-column", list(t.names(best)))
	default:
		t.timeColumn = best[0]
	}
	if !strings.Contains(cell(first, t.timeColumn), ":") {
		t.clockColumn = slices.IndexFunc(first, timeOfDay.MatchString)
	}
	return err
}

func (t *table) findValues(options Options) error {
	for _, name := range options.Columns {
		column, err := t.column("--column", name)
		if err != nil {
			return err
		}
		if column == t.timeColumn {
			return fmt.Errorf("--column %.80q holds the time: see --time-column", name)
		}
		t.valueColumns = distinct(append(t.valueColumns, column))
	}
	if len(t.valueColumns) > 0 {
		return nil
	}
	// A series may start late, so a column is ruled out by text in it, not by being empty.
	for i := range t.width() {
		numbers, text := false, false
		for _, cells := range t.head {
			numbers = numbers || isNumber(cell(cells, i))
			text = text || !isBlank(cell(cells, i))
		}
		named := cell(t.header, i) != ""
		if i != t.timeColumn && i != t.clockColumn && (named && !text || numbers && (named || t.header == nil)) {
			t.valueColumns = append(t.valueColumns, i)
		}
	}
	if len(t.valueColumns) > 1 && !options.Sum {
		t.valueColumns = slices.DeleteFunc(t.valueColumns, t.isEmpty)
	}
	switch {
	case len(t.valueColumns) == 0:
		return fmt.Errorf("no column has numbers in it, from line %d on: name the load's with --column", t.firstLine)
	case len(t.valueColumns) > 1 && !options.Sum:
		return fmt.Errorf("several columns may hold the load (%s): pick one with --column, or add them up with --sum", list(t.names(t.valueColumns)))
	}
	return nil
}

// isEmpty reads the whole file only for a narrow table, where a stray empty column is worth ruling out.
func (t *table) isEmpty(column int) bool {
	if t.width() > 8 {
		return false
	}
	for line, cells := range t.rows() {
		if line >= t.firstLine && isNumber(cell(cells, column)) {
			return false
		}
	}
	return true
}

func (t *table) width() int {
	width := len(t.header)
	for _, cells := range t.head {
		width = max(width, len(cells))
	}
	return width
}

// column finds the column that a flag names.
func (t *table) column(flag, name string) (int, error) {
	var all, matches []int
	for i := range t.width() {
		all = append(all, i)
		if strings.EqualFold(cell(t.header, i), strings.TrimSpace(name)) {
			matches = append(matches, i)
		}
	}
	if len(matches) == 1 {
		return matches[0], nil
	}
	if n, err := strconv.Atoi(name); err == nil && n >= 1 && n <= len(all) {
		return n - 1, nil
	}
	return 0, fmt.Errorf("%s %.80q must name one of %s, or give its number from 1", flag, name, list(t.names(all)))
}

func (t *table) names(columns []int) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		if names[i] = cell(t.header, column); names[i] == "" {
			names[i] = strconv.Itoa(column + 1)
		}
	}
	return names
}

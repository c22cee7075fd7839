package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"text/tabwriter"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tideline/tideline/internal/terminal"
)

// A format is the value of --output.
type format string

const (
	formatText format = "text"
	formatJSON format = "json"
)

func (f *format) String() string { return string(*f) }
func (*format) Type() string     { return "format" }

func (f *format) Set(text string) error {
	if *f = format(strings.ToLower(text)); *f != formatText && *f != formatJSON {
		return errors.New("it is text or json")
	}
	return nil
}

// result prints value with -o json, and otherwise calls text.
func (a *app) result(value any, text func()) error {
	if a.output != formatJSON {
		text()
		return nil
	}
	data, err := json.Marshal(value, json.Deterministic(true), jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return fmt.Errorf("encode the result: %w", err)
	}
	return a.printJSON(data)
}

// c1Controls are legal in a JSON string, and some terminals obey them.
var c1Controls = regexp.MustCompile(`[\x{80}-\x{9f}]`)

func escapeControls(data []byte) []byte {
	if bytes.IndexByte(data, 0xc2) < 0 { // each starts with this byte
		return data
	}
	return c1Controls.ReplaceAllFunc(data, func(control []byte) []byte { return fmt.Appendf(nil, `\u%04x`, control[1]) })
}

// printJSON writes an encoded value and a line feed to stdout.
func (a *app) printJSON(data []byte) error {
	_, err := a.stdout.Write(append(escapeControls(data), '\n'))
	return err
}

// printf writes to stdout, with no terminal escapes. Pass what users or providers wrote through terminal.Line to keep it on its line.
func (a *app) printf(format string, args ...any) {
	_, err := fmt.Fprint(a.stdout, terminal.Text(fmt.Sprintf(format, args...)))
	a.unwritten = cmp.Or(a.unwritten, err)
}

// warnf is printf for stderr.
func (a *app) warnf(format string, args ...any) {
	fmt.Fprint(a.stderr, terminal.Text(fmt.Sprintf(format, args...)))
}

// table prints rows in aligned columns. An empty cell is a dash.
func (a *app) table(rows [][]string) {
	buffered := bufio.NewWriter(a.stdout)
	columns := tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = terminal.Line(cell); cell == "" {
				cells[i] = "-"
			}
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	a.unwritten = cmp.Or(a.unwritten, columns.Flush(), buffered.Flush())
}

// count is a number with its noun, such as "1 instance" or "2 instances".
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

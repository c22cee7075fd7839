package yamlfile

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// maxProblems keeps the report on a file that is wrong throughout readable.
const maxProblems = 100

// ErrEmpty is the cause of the *Error for a file that has nothing but comments and space.
var ErrEmpty = errors.New("the file is empty: it has no settings")

// Problem is one thing wrong with a file.
type Problem struct {
	// File and Line are empty for a value that did not come from a file.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	// Field is a path such as "a.b[2].c", or "" for the file as a whole.
	Field string `json:"field,omitempty"`
	// Message gives the value and what is allowed.
	Message string `json:"message"`
}

// String is one line, "file:line: field: message", that is safe for a terminal.
func (p Problem) String() string {
	text := p.Message
	if p.Field != "" {
		text = p.Field + ": " + text
	}
	switch {
	case p.File != "" && p.Line > 0:
		text = fmt.Sprintf("%s:%d: %s", p.File, p.Line, text)
	case p.File != "":
		text = p.File + ": " + text
	}
	var line strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			line.WriteRune(r)
		} else {
			line.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return line.String()
}

// Error lists what is wrong with a file, in the order of its lines.
type Error struct {
	Problems []Problem `json:"problems"`
	// Omitted counts the problems after the first hundred.
	Omitted int `json:"omitted,omitempty"`

	cause error
}

// Error has one line for each problem.
func (e *Error) Error() string {
	var lines []string
	for _, p := range e.Problems {
		lines = append(lines, p.String())
	}
	if e.Omitted > 0 {
		lines = append(lines, fmt.Sprintf("and %d more problems", e.Omitted))
	}
	return strings.Join(lines, "\n")
}

// Unwrap is the system's error for a file that could not be read.
func (e *Error) Unwrap() error { return e.cause }

// Add appends a problem, or only counts it once the list is full.
func (e *Error) Add(p Problem) {
	if len(e.Problems) == maxProblems {
		e.Omitted++
		return
	}
	e.Problems = append(e.Problems, p)
}

func fileError(name string, line int, format string, args ...any) *Error {
	return &Error{Problems: []Problem{{File: name, Line: line, Message: fmt.Sprintf(format, args...)}}}
}

// Join appends a key, or a path that starts with a key or an index, to a path.
func Join(path, rest string) string {
	if path == "" || rest == "" || rest[0] == '[' {
		return path + rest
	}
	return path + "." + rest
}

// Index is the path of a list's item.
func Index(path string, i int) string { return path + "[" + strconv.Itoa(i) + "]" }

func parent(path string) string { return path[:max(0, strings.LastIndexAny(path, ".["))] }

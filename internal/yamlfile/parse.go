// Package yamlfile reads a YAML or JSON file that a person wrote into Go
// structs, by their json tags. It forgives what cannot change the meaning
// (letter case of keys, quoted numbers, stray spaces), reports everything else
// with its line, and refuses oversized input before doing any work on it.
package yamlfile

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// MaxSize is the most bytes that a file may have, also with its aliases written out.
	MaxSize = 1 << 20
	// MaxDepth is how deep blocks and lists may nest.
	MaxDepth = 64
)

// Document is a parsed file. It collects the problems that Decode finds and
// those that its caller reports, and Err returns them all.
type Document struct {
	name  string
	root  *yaml.Node
	lines map[string]int
	found Error
	// unread holds the paths whose value Decode could not read, and incomplete
	// their parents. Rules checked on either would blame a value nobody wrote.
	unread, incomplete map[string]bool
}

// Load reads and parses a file. Its error is an *Error.
func Load(path string) (*Document, error) {
	data, err := readAtMost(path, MaxSize+1)
	if err != nil {
		reason := err
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			reason = pathErr.Err
		}
		failure := fileError(path, 0, "cannot be read: %v", reason)
		failure.cause = err
		return nil, failure
	}
	return Parse(path, data)
}

func readAtMost(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

// Parse reads one YAML or JSON document, in UTF-8 or, after a byte order mark,
// UTF-16. The name is for messages. Its error is an *Error.
func Parse(name string, data []byte) (*Document, error) {
	if len(data) > MaxSize {
		return nil, fileError(name, 0, "the file is too large: the limit is 1 MiB")
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fileError(name, 0, "the file is not text: %v", err)
	}
	number := 0
	for line := range bytes.Lines(text) {
		if number++; !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, fileError(name, number, "the text is not UTF-8; save the file with that encoding")
		}
	}
	parse := parseYAML
	if jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true)) {
		parse = parseJSON
	}
	root, err := parse(name, text)
	if err != nil {
		return nil, err
	}
	if root == nil || isNull(root) || root.Kind == yaml.MappingNode && len(root.Content) == 0 {
		return nil, &Error{Problems: []Problem{{File: name, Message: ErrEmpty.Error()}}, cause: ErrEmpty}
	}
	budget := MaxSize
	if err := checkExpansion(name, root, 0, &budget); err != nil {
		return nil, err
	}
	return &Document{
		name: name, root: root, lines: map[string]int{"": root.Line},
		unread: map[string]bool{}, incomplete: map[string]bool{},
	}, nil
}

func parseYAML(name string, text []byte) (*yaml.Node, error) {
	var root *yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxError(name, text, err)
		case isNull(document.Content[0]): // a stray "---"
		case root != nil:
			return nil, fileError(name, document.Line, "a second YAML document starts here; put each in a file of its own")
		default:
			root = document.Content[0]
		}
	}
}

var syntaxPattern = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)

// slips are usual causes of a syntax error that the parser's own words do not point to.
var slips = []struct {
	pattern *regexp.Regexp
	hint    string
}{
	{regexp.MustCompile(`(?m)^ *\t[ \t]*[^\s#]`), "is indented with a tab; use spaces"},
	{regexp.MustCompile(`(?m)^(?: *| *[\w-]+:)\x{a0}`), "has a no-break space, as in text from a web page; use plain spaces"},
	{regexp.MustCompile("(?m)^```"), "is a Markdown fence; remove it"},
	{regexp.MustCompile(`(?m)^[ \t]*/[/*]`), "is a comment of another language; start it with #"},
	{regexp.MustCompile(`(?m)^ *[\w-]+: +\*(?:\W|$)`), "has a value that starts with *, which needs quotes"},
}

func syntaxError(name string, text []byte, err error) *Error {
	// YAML forgives more than JSON, so its error for broken JSON is far from the cause.
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		_, jsonErr := jsontext.NewDecoder(bytes.NewReader(text)).ReadValue()
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](jsonErr); ok {
			return fileError(name, lineAt(text, int(syntax.ByteOffset)), "not valid JSON: %v", syntax.Err)
		}
	}
	parts := syntaxPattern.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1]) // 0 when the parser names none
	message := parts[2]
	for _, slip := range slips {
		if at := slip.pattern.FindIndex(text); at != nil {
			suspect := lineAt(text, at[0])
			return fileError(name, cmp.Or(line, suspect), "not valid YAML: %.200s; line %d %s", message, suspect, slip.hint)
		}
	}
	return fileError(name, line, "not valid YAML: %.200s", message)
}

func lineAt(text []byte, offset int) int {
	return 1 + bytes.Count(text[:min(offset, len(text))], []byte("\n"))
}

// parseJSON builds the tree from JSON's own tokens, because the YAML parser
// refuses some valid JSON: a leading tab, or an escaped surrogate pair.
func parseJSON(name string, text []byte) (*yaml.Node, error) {
	decoder := jsontext.NewDecoder(bytes.NewReader(text), jsontext.AllowDuplicateNames(true))
	top := &yaml.Node{}
	open := []*yaml.Node{top}
	for line, counted := 1, int64(0); ; {
		token, err := decoder.ReadToken()
		if err != nil {
			return nil, fileError(name, line, "not valid JSON: %v", err)
		}
		line += bytes.Count(text[counted:decoder.InputOffset()], []byte("\n"))
		counted = decoder.InputOffset()
		node, holder := &yaml.Node{Kind: yaml.ScalarNode, Value: token.String(), Line: line}, open[len(open)-1]
		switch token.Kind() {
		case '}', ']':
			node, open = nil, open[:len(open)-1]
		case '{':
			node.Kind, node.Value, open = yaml.MappingNode, "", append(open, node)
		case '[':
			node.Kind, node.Value, open = yaml.SequenceNode, "", append(open, node)
		case '"':
			node.Tag, node.Style = "!!str", yaml.DoubleQuotedStyle
		}
		if node != nil {
			holder.Content = append(holder.Content, node)
		}
		if len(open) == 1 {
			return top.Content[0], nil
		}
	}
}

// checkExpansion walks the tree as Decode will, following aliases, and stops
// as soon as it has seen more than a file may hold.
func checkExpansion(name string, node *yaml.Node, depth int, budget *int) error {
	if depth > MaxDepth {
		return fileError(name, node.Line, "the file is nested more than %d levels deep, or an alias refers to itself", MaxDepth)
	}
	node = resolve(node)
	if *budget -= max(1, len(node.Value)); *budget < 0 {
		return fileError(name, node.Line, "the file is too large once its aliases are expanded: the limit is 1 MiB")
	}
	for _, child := range node.Content {
		if err := checkExpansion(name, child, depth+1, budget); err != nil {
			return err
		}
	}
	return nil
}

func resolve(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

// Line is where the field at path is, or else the nearest block around it.
func (d *Document) Line(path string) int {
	for d.lines[path] == 0 && path != "" {
		path = parent(path)
	}
	return d.lines[path]
}

// Has says whether the file has a key or an item at path, even a null one.
func (d *Document) Has(path string) bool { return d.lines[path] > 0 }

// Report adds a problem with the field at path. It is dropped when Decode has
// already reported that the field could not be read.
func (d *Document) Report(path, message string) {
	if d.incomplete[path] {
		return
	}
	for at := path; !d.unread[at]; at = parent(at) {
		if at == "" {
			d.found.Add(Problem{File: d.name, Line: d.Line(path), Field: path, Message: message})
			return
		}
	}
}

// Err is an *Error with the problems so far, or nil.
func (d *Document) Err() error {
	if len(d.found.Problems) == 0 {
		return nil
	}
	problems := slices.Clone(d.found.Problems)
	slices.SortStableFunc(problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	return &Error{Problems: problems, Omitted: d.found.Omitted}
}

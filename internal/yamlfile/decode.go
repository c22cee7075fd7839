package yamlfile

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Dialect holds what a file may say beyond its Go types.
type Dialect struct {
	// Blocks is keyed by struct type.
	Blocks map[reflect.Type]Block
	// Enums lists the values of string types. A value in another letter case
	// is stored as listed; any other is stored as it is, for the caller to judge.
	Enums map[reflect.Type][]string
}

// Block is the dialect of one struct type.
type Block struct {
	// Ignored keys are accepted and dropped, whatever they hold.
	Ignored []string
	// Fixed keys are accepted with this one value, and dropped.
	Fixed map[string]string
	// Renamed maps older keys to the fields that they are read as.
	Renamed map[string]string
	// Verbatim string fields keep spaces around their value. So do all values
	// of several lines, and the items of lists and maps.
	Verbatim []string
}

// maxKey bounds the length of paths, and the work of finding a suggestion.
const maxKey = 512

var nodeType = reflect.TypeFor[yaml.Node]()

type decoder struct {
	*Document
	dialect Dialect
	top     reflect.Type
}

// Decode fills the value that target points to, as far as it can; Err has the
// problems. A field whose tag has neither omitempty nor omitzero is required.
// A null leaves the zero value.
//
// Besides JSON's kinds it reads time.Duration ("1m30s"), any type with
// UnmarshalJSON or UnmarshalText, and yaml.Node, which is kept for DecodeNode.
func (d *Document) Decode(target any, dialect Dialect) { d.DecodeNode(d.root, "", target, dialect) }

// DecodeNode is Decode for a part of the file that was kept as a yaml.Node, and lies at path.
func (d *Document) DecodeNode(node *yaml.Node, path string, target any, dialect Dialect) {
	v := reflect.ValueOf(target).Elem()
	(&decoder{d, dialect, v.Type()}).value(node, path, v)
}

// fail reports a value that could not be read.
func (d *decoder) fail(line int, path, format string, args ...any) {
	d.found.Add(Problem{File: d.name, Line: line, Field: path, Message: fmt.Sprintf(format, args...)})
	d.skip(path)
}

func (d *decoder) skip(path string) { d.unread[path], d.incomplete[parent(path)] = true, true }

func (d *decoder) value(node *yaml.Node, path string, v reflect.Value) {
	node = resolve(node)
	switch {
	case v.Type() == nodeType:
		v.Set(reflect.ValueOf(*node))
	case strings.HasPrefix(node.Tag, "!") && !slices.Contains(plainTags, node.Tag):
		d.fail(node.Line, path, "the YAML tag %.40s is not supported; a value that starts with ! needs quotes", node.Tag)
	case isNull(node):
		d.null(node, path, v.Type())
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.value(node, path, v.Elem())
	case d.custom(node, path, v):
	case v.Kind() == reflect.Interface:
		d.freeForm(node, path, v)
	case v.Kind() == reflect.Struct && node.Kind == yaml.MappingNode:
		d.block(node, path, v)
	case v.Kind() == reflect.Map && node.Kind == yaml.MappingNode:
		d.mapping(node, path, v)
	case v.Kind() == reflect.Slice && node.Kind == yaml.SequenceNode:
		d.list(node, path, v)
	case node.Kind != yaml.ScalarNode || !d.scalar(node.Value, v):
		d.fail(node.Line, path, "is %s; it must be %s", describe(node), expectation(v.Type(), node.Value))
	}
}

var plainTags = []string{"!!map", "!!seq", "!!str", "!!int", "!!float", "!!bool", "!!null", "!!timestamp"}

// null accepts an explicit null as "left out". A key with nothing after it is
// more often a slip, so it passes only where empty has one possible meaning.
func (d *decoder) null(node *yaml.Node, path string, t reflect.Type) {
	if node.Value != "" {
		return
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch t.Kind() {
	case reflect.Map, reflect.Slice, reflect.Interface:
	case reflect.Struct:
		d.fail(d.Line(path), path, "has nothing under it; indent its settings, write {} for its defaults, or remove the line")
	default:
		if t.Kind() != reflect.String || d.dialect.Enums[t] != nil {
			d.fail(d.Line(path), path, "has no value; give one or remove the line")
		}
	}
}

// entry is a key of a mapping and its value.
type entry struct {
	key   string
	line  int
	value *yaml.Node
	// merged entries came through "<<", and yield to earlier ones.
	merged bool
}

func (d *decoder) entries(node *yaml.Node, path string) []entry {
	var own, merged []entry
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := resolve(pair[0]), resolve(pair[1])
		switch {
		case key.Kind != yaml.ScalarNode:
			d.fail(key.Line, path, "has %s where a field's name belongs; is a {{ template }} left unfilled?", describe(key))
		case len(key.Value) > maxKey:
			d.fail(key.Line, path, "has a key of %d bytes; the limit is %d", len(key.Value), maxKey)
		case key.Tag == "!!merge":
			merged = append(merged, d.mergedEntries(value, path)...)
		default:
			own = append(own, entry{key: strings.TrimSpace(key.Value), line: key.Line, value: value})
		}
	}
	for _, e := range merged {
		e.merged = true
		own = append(own, e)
	}
	return own
}

func (d *decoder) mergedEntries(node *yaml.Node, path string) []entry {
	var all []entry
	switch node.Kind {
	case yaml.MappingNode:
		all = d.entries(node, path)
	case yaml.SequenceNode:
		for _, item := range node.Content {
			all = append(all, d.mergedEntries(resolve(item), path)...)
		}
	default:
		d.fail(node.Line, path, "merges %s with <<; it must be a block", describe(node))
	}
	return all
}

// claim records that e sets the field at path, unless an earlier entry did.
func (d *decoder) claim(seen map[string]entry, path string, e entry) bool {
	first, taken := seen[path]
	switch {
	case !taken:
		seen[path], d.lines[path] = e, e.line
	case e.merged:
	case first.key == e.key:
		d.fail(e.line, path, "is given twice, first on line %d; keep one", first.line)
	default:
		d.fail(e.line, path, "is given twice, as %s on line %d and as %s here; keep one", first.key, first.line, e.key)
	}
	return !taken
}

func (d *decoder) block(node *yaml.Node, path string, v reflect.Value) {
	fields, rules, seen := Fields(v.Type()), d.dialect.Blocks[v.Type()], map[string]entry{}
	for _, e := range d.entries(node, path) {
		field, known := d.field(v.Type(), e, path)
		if !known {
			continue
		}
		at, target := Join(path, field.Name), v.FieldByIndex(field.Index)
		if !d.claim(seen, at, e) {
			continue
		}
		d.value(e.value, at, target)
		if target.Kind() == reflect.String && !slices.Contains(rules.Verbatim, field.Name) && !strings.Contains(target.String(), "\n") {
			target.SetString(strings.TrimSpace(target.String()))
		}
	}
	for _, field := range fields {
		at := Join(path, field.Name)
		if e, given := seen[at]; field.Required && !d.unread[at] && (!given || isNull(e.value)) {
			d.fail(d.Line(at), at, "is required")
		}
	}
}

// field finds the field of t that e sets, if it sets one.
func (d *decoder) field(t reflect.Type, e entry, path string) (Field, bool) {
	fields, rules := Fields(t), d.dialect.Blocks[t]
	renamed, _ := lookUp(rules.Renamed, e.key)
	field, known := findField(fields, cmp.Or(renamed, e.key))
	if !known {
		d.extra(e, path, fields, rules)
	}
	return field, known
}

// extra handles a key that is not one of the block's fields.
func (d *decoder) extra(e entry, path string, fields []Field, rules Block) {
	at := Join(path, e.key)
	if only, ok := lookUp(rules.Fixed, e.key); ok {
		if fold(e.value.Value) != fold(only) {
			d.fail(e.line, at, "is %s; only %s is supported", describe(e.value), only)
		}
		return
	}
	if slices.ContainsFunc(rules.Ignored, func(name string) bool { return fold(name) == fold(e.key) }) {
		return
	}
	if len(d.found.Problems) == maxProblems {
		d.found.Omitted++
		return
	}
	message, meant := explainUnknown(e.key, fields, d.top)
	d.found.Add(Problem{File: d.name, Line: e.line, Field: at, Message: message})
	if meant != "" {
		d.skip(Join(path, meant))
	}
}

func lookUp(byName map[string]string, key string) (string, bool) {
	for name, value := range byName {
		if fold(name) == fold(key) {
			return value, true
		}
	}
	return "", false
}

func (d *decoder) mapping(node *yaml.Node, path string, v reflect.Value) {
	v.Set(reflect.MakeMap(v.Type()))
	seen := map[string]entry{}
	for _, e := range d.entries(node, path) {
		at := Join(path, e.key)
		key, item := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		if !d.scalar(e.key, key) {
			d.fail(e.line, at, "this key must be %s", expectation(key.Type(), e.key))
		} else if d.claim(seen, at, e) {
			d.item(e.value, at, item)
			v.SetMapIndex(key, item)
		}
	}
}

func (d *decoder) list(node *yaml.Node, path string, v reflect.Value) {
	v.Set(reflect.MakeSlice(v.Type(), len(node.Content), len(node.Content)))
	for i, item := range node.Content {
		if d.found.Omitted > 0 { // no use in reading on, or in holding a huge list
			v.SetZero()
			d.skip(path)
			return
		}
		at := Index(path, i)
		d.lines[at] = item.Line
		d.item(resolve(item), at, v.Index(i))
	}
}

// item reads an element of a list or a map, where a null cannot mean "left out".
func (d *decoder) item(node *yaml.Node, path string, v reflect.Value) {
	nullable := v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface || v.Type() == nodeType
	if isNull(node) && !nullable {
		d.fail(d.Line(path), path, "has no value; it must be %s", expectation(v.Type(), ""))
		return
	}
	d.value(node, path, v)
}

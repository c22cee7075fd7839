package groupfile

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tideline/tideline/internal/yamlfile"
	"github.com/tideline/tideline/schemas"
)

const (
	// maxEncoded leaves room around a group in the events that carry it.
	maxEncoded = 512 << 10
	// maxText is the length of a description, a filter or an address.
	maxText = 2048

	hourSec = 3600
	daySec  = 24 * hourSec
)

// checker collects problems, at most one for each field: the first is the most exact.
type checker struct {
	found []schemas.Problem
	seen  map[string]bool
}

// place is a field, or a block of them, that is being checked.
type place struct {
	*checker
	path string
}

func problems(group *schemas.Group) []schemas.Problem {
	top := place{checker: &checker{seen: map[string]bool{}}}
	if group == nil {
		top.fail("there is no group")
		return top.found
	}
	checkGroup(top, group)
	top.walk(reflect.ValueOf(group))
	if len(top.found) > 0 {
		return top.found
	}
	if data, err := json.Marshal(group); err != nil {
		top.fail("the group cannot be stored: %v", err)
	} else if len(data) > maxEncoded {
		top.fail("the group is too large: its settings take %d KiB, and the limit is %d KiB", len(data)>>10, maxEncoded>>10)
	}
	return top.found
}

func (p place) at(field string) place { return place{p.checker, yamlfile.Join(p.path, field)} }

func (p place) item(i int) place { return place{p.checker, yamlfile.Index(p.path, i)} }

func (p place) fail(format string, args ...any) {
	if !p.seen[p.path] {
		p.seen[p.path] = true
		p.found = append(p.found, schemas.Problem{Path: p.path, Message: fmt.Sprintf(format, args...)})
	}
}

// between checks a whole number, if it is given.
func (p place) between(value *int, low, high int) {
	if value != nil && (*value < low || *value > high) {
		p.fail("is %d; it must be from %d to %d", *value, low, high)
	}
}

func (p place) port(value *int) { p.between(value, 1, math.MaxUint16) }

// positive checks a number, if it is given.
func (p place) positive(value *float64) {
	if value != nil && *value <= 0 {
		p.fail("is %v; it must be above 0", *value)
	}
}

// shape is a kind of text, and the rule for it in words.
type shape struct {
	pattern func() *regexp.Regexp
	rule    string
}

// lazyPattern compiles on first use: long repeats take milliseconds, which every command would pay at its start.
func lazyPattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// matches checks text, if it is given.
func (p place) matches(text string, s shape) {
	p.short(text, maxText)
	if text != "" && !s.pattern().MatchString(text) {
		p.fail("is %.80q; it must be %s", text, s.rule)
	}
}

func (p place) name(text string) {
	if !schemas.ValidName(text) {
		p.fail("%.80q is not a valid name; use %s", text, schemas.NameRule)
	}
}

func (p place) short(text string, limit int) {
	if len(text) > limit {
		p.fail("is %d bytes long; the limit is %d", len(text), limit)
	}
}

// exactlyOne checks that one of the named fields of a block is set, and returns its name.
func (p place) exactlyOne(block any, choices ...string) string {
	v := reflect.Indirect(reflect.ValueOf(block))
	var given []string
	for _, field := range yamlfile.Fields(v.Type()) {
		if slices.Contains(choices, field.Name) && !v.FieldByIndex(field.Index).IsZero() {
			given = append(given, field.Name)
		}
	}
	switch len(given) {
	case 0:
		p.fail("needs exactly one of %s", strings.Join(choices, ", "))
	case 1:
		return given[0]
	default:
		p.fail("has %s; give exactly one", strings.Join(given, " and "))
	}
	return ""
}

// walk applies the rules that follow from a value's type, so that a new
// provider block gets them without a line here.
func (p place) walk(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		if !v.IsNil() {
			p.walk(v.Elem())
		}
	case reflect.Struct:
		p.walkBlock(v)
	case reflect.Slice:
		for i := range v.Len() {
			p.item(i).walk(v.Index(i))
		}
	case reflect.Map:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			p.at(fmt.Sprint(key)).walk(v.MapIndex(key))
		}
	case reflect.Float32, reflect.Float64:
		if math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0) {
			p.fail("is %v; it must be a finite number", v.Float())
		}
	case reflect.String:
		text, allowed := v.String(), enums[v.Type()]
		if allowed != nil && text != "" && !slices.Contains(allowed, text) {
			p.fail("is %.80q; it must be one of %s", text, strings.Join(allowed, ", "))
		}
		if strings.ContainsRune(text, 0) {
			p.fail("has a NUL character, which no setting may hold")
		}
	}
}

func (p place) walkBlock(v reflect.Value) {
	pointer := reflect.New(v.Type()) // a map's value has no address of its own
	pointer.Elem().Set(v)
	if block, ok := pointer.Interface().(interface{ Problems() []schemas.Problem }); ok {
		for _, problem := range block.Problems() {
			p.at(problem.Path).fail("%s", problem.Message)
		}
	}
	for _, field := range yamlfile.Fields(v.Type()) {
		value := v.FieldByIndex(field.Index)
		sized := value.Kind() == reflect.String || value.Kind() == reflect.Slice || value.Kind() == reflect.Map
		if field.Required && (sized && value.Len() == 0 || value.Kind() == reflect.Pointer && value.IsNil()) {
			p.at(field.Name).fail("is required, and may not be empty")
		}
		p.at(field.Name).walk(value)
	}
}

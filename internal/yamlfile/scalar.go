package yamlfile

import (
	"encoding"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

var (
	durationType = reflect.TypeFor[time.Duration]()
	// Numbers are decimal: YAML would read 010 as eight.
	numberPattern = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)
	// In 1.000 the point may as well separate thousands.
	thousandsPattern = regexp.MustCompile(`^[1-9]\d{0,2}\.000$`)
	booleans         = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}
)

// scalar stores text in v, and says whether it is a value of v's type. The
// type decides how text is read, so quotes around a value change nothing.
func (d *decoder) scalar(text string, v reflect.Value) bool {
	if v.Kind() == reflect.String {
		for _, value := range d.dialect.Enums[v.Type()] {
			if fold(value) == fold(strings.TrimSpace(text)) {
				text = value
			}
		}
		v.SetString(text)
		return true
	}
	text = strings.TrimSpace(text)
	switch {
	case v.Type() == durationType:
		duration, err := time.ParseDuration(text)
		v.SetInt(int64(duration))
		return err == nil
	case v.Kind() == reflect.Bool:
		value, ok := booleans[strings.ToLower(text)]
		v.SetBool(value)
		return ok
	case v.CanFloat():
		value, ok := parseNumber(text)
		v.SetFloat(value)
		return ok && !v.OverflowFloat(value)
	case v.CanInt():
		value, ok := parseWhole(text)
		v.SetInt(value)
		return ok && !v.OverflowInt(value)
	case v.CanUint():
		value, ok := parseWhole(text)
		v.SetUint(uint64(value))
		return ok && value >= 0 && !v.OverflowUint(uint64(value))
	}
	return false
}

func parseNumber(text string) (float64, bool) {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || !numberPattern.MatchString(text) {
		return 0, false
	}
	return value, true
}

func parseWhole(text string) (int64, bool) {
	if value, err := strconv.ParseInt(text, 10, 64); err == nil {
		return value, true
	}
	value, ok := parseNumber(text)
	if !ok || value != math.Trunc(value) || math.Abs(value) > 1<<53 || thousandsPattern.MatchString(text) {
		return 0, false
	}
	return int64(value), true
}

// custom lets a type read itself, and says whether it is such a type.
func (d *decoder) custom(node *yaml.Node, path string, v reflect.Value) bool {
	var err error
	asText, readsText := v.Addr().Interface().(encoding.TextUnmarshaler)
	asJSON, readsJSON := v.Addr().Interface().(json.Unmarshaler)
	switch {
	case readsText && node.Kind == yaml.ScalarNode:
		err = asText.UnmarshalText([]byte(strings.TrimSpace(node.Value)))
	case readsJSON:
		var free any
		d.freeForm(node, path, reflect.ValueOf(&free).Elem())
		data, _ := json.Marshal(free) // freeForm stores only what JSON can hold
		err = asJSON.UnmarshalJSON(data)
	case readsText:
		err = fmt.Errorf("is %s; it must be a single value", describe(node))
	}
	if err != nil {
		d.fail(node.Line, path, "%.300s", err.Error())
	}
	return readsText || readsJSON
}

// freeForm stores what encoding/json would store in an interface, so that a
// value is the same before and after it has been through the log.
func (d *decoder) freeForm(node *yaml.Node, path string, v reflect.Value) {
	text, t := node.Value, reflect.TypeFor[string]()
	switch tag := node.ShortTag(); {
	case node.Kind == yaml.MappingNode:
		t = reflect.TypeFor[map[string]any]()
	case node.Kind == yaml.SequenceNode:
		t = reflect.TypeFor[[]any]()
	case tag == "!!bool":
		t = reflect.TypeFor[bool]()
	case tag == "!!int" || tag == "!!float":
		// An id that a float64 would round, and a mode such as 0644, stay text.
		digits := strings.TrimLeft(text, "+-")
		whole := !strings.ContainsAny(digits, ".eE")
		if number, ok := parseNumber(text); ok && (!whole || digits == strconv.FormatFloat(math.Abs(number), 'f', -1, 64)) {
			t = reflect.TypeFor[float64]()
		}
	}
	typed := reflect.New(t).Elem()
	d.value(node, path, typed)
	v.Set(typed)
}

func describe(node *yaml.Node) string {
	switch node.Kind {
	case yaml.MappingNode:
		return "a block of fields"
	case yaml.SequenceNode:
		return "a list"
	}
	return fmt.Sprintf("%.60q", node.Value)
}

// expectation says what a value of type t looks like, to someone who wrote text.
func expectation(t reflect.Type, text string) string {
	switch v := reflect.Zero(t); {
	case t == durationType:
		return "a duration with its unit, such as 90s or 5m"
	case t.Kind() == reflect.Struct || t.Kind() == reflect.Map:
		return "a block of fields, each written as name: value"
	case t.Kind() == reflect.Slice:
		return "a list, such as [a, b]"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case v.CanFloat() && strings.Contains(text, "%"):
		return "a plain number, such as 0.6 for 60%"
	case v.CanFloat():
		return "a finite number with a decimal point and no separators, such as 0.6 or 1500"
	case v.CanInt() || v.CanUint():
		return "a whole number of ordinary size, without a unit or separators"
	}
	return "text, in quotes if it has punctuation"
}

package yamlfile

import (
	"encoding/json"
	"reflect"

	"go.yaml.in/yaml/v3"
)

// Canonical rewrites a document that holds part of a value of type t, such as a
// merge patch, as JSON whose keys are spelt as t spells them. Nulls are kept,
// and an unknown key is a problem even then.
func (d *Document) Canonical(t reflect.Type, dialect Dialect) ([]byte, error) {
	value := (&decoder{d, dialect, t}).canonical(d.root, "", t)
	if err := d.Err(); err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

func (d *decoder) canonical(node *yaml.Node, path string, t reflect.Type) (value any) {
	if node = resolve(node); t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if node.Kind != yaml.MappingNode || t.Kind() != reflect.Struct && t.Kind() != reflect.Map {
		d.value(node, path, reflect.ValueOf(&value).Elem())
		return value
	}
	members, seen := map[string]any{}, map[string]entry{}
	for _, e := range d.entries(node, path) {
		field, known := Field{Name: e.key}, true
		if t.Kind() == reflect.Map {
			field.Type = t.Elem()
		} else {
			field, known = d.field(t, e, path)
		}
		if at := Join(path, field.Name); known && d.claim(seen, at, e) {
			members[field.Name] = d.canonical(e.value, at, field.Type)
		}
	}
	return members
}

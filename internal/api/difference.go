package api

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/tideline/tideline/internal/yamlfile"
	"github.com/tideline/tideline/schemas"
)

// Difference is one field that an apply changes. From or To is nil where the field is not set.
type Difference struct {
	Field string `json:"field"`
	From  any    `json:"from,omitzero"`
	To    any    `json:"to,omitzero"`
}

// differences compares two group files field by field. The first may be nil.
func differences(from, to *schemas.Group) ([]Difference, error) {
	var trees [2]any
	for i, file := range []*schemas.Group{from, to} {
		data, err := json.Marshal(file)
		if err == nil {
			err = json.Unmarshal(data, &trees[i])
		}
		if err != nil {
			return nil, fmt.Errorf("compare the group files: %w", err)
		}
	}
	return compare(nil, "", trees[0], trees[1]), nil
}

func compare(found []Difference, path string, from, to any) []Difference {
	if reflect.DeepEqual(from, to) {
		return found
	}
	fromFields, toFields := fields(from), fields(to)
	if len(fromFields)+len(toFields) == 0 {
		return append(found, Difference{Field: path, From: from, To: to})
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(fromFields)), maps.Keys(toFields))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		found = compare(found, yamlfile.Join(path, key), fromFields[key], toFields[key])
	}
	return found
}

// fields are the parts of an object or of a list of objects. Any other value is compared whole.
func fields(value any) map[string]any {
	list, isList := value.([]any)
	if !isList {
		object, _ := value.(map[string]any)
		return object
	}
	items := map[string]any{}
	for i, item := range list {
		if _, isObject := item.(map[string]any); !isObject {
			return nil
		}
		items[yamlfile.Index("", i)] = item
	}
	return items
}

package yamlfile

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/agnivade/levenshtein"
)

// Field is a struct's field as a file names it.
type Field struct {
	Name string
	// Index is for reflect.Value.FieldByIndex.
	Index []int
	Type  reflect.Type
	// Required is set when the json tag has neither omitempty nor omitzero.
	Required bool
}

var fieldsByType sync.Map

// Fields lists a struct type's fields in order, with those of embedded structs in their place.
func Fields(t reflect.Type) []Field {
	if known, ok := fieldsByType.Load(t); ok {
		return known.([]Field)
	}
	var fields []Field
	for f := range t.Fields() {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		switch {
		case f.Anonymous && name == "" && f.Type.Kind() == reflect.Struct:
			for _, inner := range Fields(f.Type) {
				inner.Index = slices.Concat(f.Index, inner.Index)
				fields = append(fields, inner)
			}
		case f.IsExported() && name != "-":
			fields = append(fields, Field{cmp.Or(name, f.Name), f.Index, f.Type, !strings.Contains(options, "omit")})
		}
	}
	fieldsByType.Store(t, fields)
	return fields
}

// fold makes maxNumReplicas, MaxNumReplicas and max_num_replicas one name.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == ' ' {
			return -1
		}
		return r
	}, strings.ToLower(name))
}

func findField(fields []Field, key string) (Field, bool) {
	key = fold(key)
	for _, f := range fields {
		if strings.EqualFold(f.Name, key) || strings.ContainsAny(f.Name, "_-") && fold(f.Name) == key {
			return f, true
		}
	}
	return Field{}, false
}

// nearest is the name that word is most likely a slip for, or "".
func nearest(word string, names []string) string {
	word = fold(word)
	best, least := "", float64(min(2+len(word)/4, len(word)))
	for _, name := range names {
		folded := fold(name)
		distance := float64(levenshtein.ComputeDistance(word, folded))
		if len(word) >= 3 && (strings.HasPrefix(folded, word) || strings.HasSuffix(folded, word) || strings.HasPrefix(word, folded)) {
			distance = min(distance, 1.5) // a shortened name is likelier than two slips
		}
		if distance < least {
			best, least = name, distance
		}
	}
	return best
}

// homes lists the paths of the blocks, from t down, that have a field named key.
func homes(t reflect.Type, path, key string, above []reflect.Type) []string {
	switch t.Kind() {
	case reflect.Pointer:
		return homes(t.Elem(), path, key, above)
	case reflect.Slice:
		return homes(t.Elem(), path+"[]", key, above)
	case reflect.Map:
		return homes(t.Elem(), Join(path, "NAME"), key, above)
	case reflect.Struct:
		if slices.Contains(above, t) || t == nodeType {
			return nil
		}
		var found []string
		if _, ok := findField(Fields(t), key); ok {
			found = append(found, path)
		}
		for _, f := range Fields(t) {
			found = append(found, homes(f.Type, Join(path, f.Name), key, append(above, t))...)
		}
		return found
	}
	return nil
}

// explainUnknown says what to do about a key that a block does not have, and
// which of its fields was probably meant.
func explainUnknown(key string, fields []Field, root reflect.Type) (message, meant string) {
	var names []string
	for _, f := range fields {
		names = append(names, f.Name)
	}
	places := homes(root, "", key, nil)
	meant = nearest(key, names)
	switch {
	case strings.Contains(key, ":"):
		return "unknown field; put a space after the colon", ""
	case meant != "":
		return fmt.Sprintf("unknown field; did you mean %s?", meant), meant
	case len(places) == 1 && places[0] == "":
		return "unknown field here; it belongs at the top level, so check its indentation", ""
	case len(places) > 0 && len(places) <= 3 && places[0] != "":
		return fmt.Sprintf("unknown field here; it belongs under %s, so check its indentation", strings.Join(places, " or ")), ""
	case len(names) == 0:
		return "unknown field; this block has none", ""
	}
	return "unknown field; the fields here are " + strings.Join(names, ", "), ""
}

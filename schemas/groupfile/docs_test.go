package groupfile_test

import (
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/yamlfile"
	"github.com/tideline/tideline/schemas"
	"github.com/tideline/tideline/schemas/groupfile"
)

func reference(t *testing.T) (text string) {
	for _, page := range []string{"group-file.md", "schedules.md"} {
		data, err := os.ReadFile("../../docs/" + page)
		require.NoError(t, err)
		text += string(data)
	}
	return text
}

func TestTheReferencesExamplesLoadWithoutWarnings(t *testing.T) {
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(reference(t), -1)
	require.NotEmpty(t, examples)
	for _, example := range examples {
		assert.Empty(t, groupfile.Warnings(parse(t, example[1])), example[1])
	}
}

func TestTheReferenceNamesEveryField(t *testing.T) {
	text := reference(t)
	var check func(reflect.Type)
	check = func(typ reflect.Type) {
		switch typ.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map:
			check(typ.Elem())
		case reflect.Struct:
			for _, field := range yamlfile.Fields(typ) {
				assert.True(t, strings.Contains(text, "`"+field.Name+"`"), "docs/group-file.md lacks %s of %s", field.Name, typ)
				if typ != reflect.TypeFor[schemas.Provider]() { // each provider has a page of its own
					check(field.Type)
				}
			}
		}
	}
	check(reflect.TypeFor[schemas.Group]())
}

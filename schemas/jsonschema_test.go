package schemas_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/invopop/jsonschema"
	validator "github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/tideline/tideline/internal/yamlfile"
	"github.com/tideline/tideline/schemas"
	"github.com/tideline/tideline/schemas/groupfile"
)

var update = flag.Bool("update", false, "rewrite the files in json/ from the Go types")

const regenerate = "regenerate with: go generate ./schemas"

// constants finds the values of each string type in the package's source.
func constants(t *testing.T) map[string][]any {
	paths, err := filepath.Glob("*.go")
	require.NoError(t, err)
	values := map[string][]any{}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		require.NoError(t, err)
		for node := range ast.Preorder(file) {
			spec, ok := node.(*ast.ValueSpec)
			if !ok || len(spec.Values) != 1 {
				continue
			}
			typ, named := spec.Type.(*ast.Ident)
			if literal, ok := spec.Values[0].(*ast.BasicLit); ok && named && literal.Kind == token.STRING {
				value, _ := strconv.Unquote(literal.Value)
				values[typ.Name] = append(values[typ.Name], value)
			}
		}
	}
	return values
}

// generate builds every schema. The group file's is strict, for editors. Those
// of events allow the fields and words that a later release may add.
func generate(t *testing.T) map[string]*jsonschema.Schema {
	values, dialect := constants(t), groupfile.Dialect()
	reflector := &jsonschema.Reflector{Anonymous: true, ExpandedStruct: true}
	require.NoError(t, reflector.AddGoComments(reflect.TypeFor[schemas.Group]().PkgPath(), ".", jsonschema.WithFullComment()))
	for name, comment := range reflector.CommentMap {
		reflector.CommentMap[name] = strings.Join(strings.Fields(comment), " ")
	}
	reflector.Mapper = func(typ reflect.Type) *jsonschema.Schema {
		switch words := values[typ.Name()]; {
		case typ == reflect.TypeFor[jsontext.Value]():
			return &jsonschema.Schema{}
		case words == nil:
			return nil
		case reflector.AllowAdditionalProperties:
			return &jsonschema.Schema{Type: "string", Examples: words}
		default:
			return &jsonschema.Schema{Type: "string", Enum: words}
		}
	}

	group := reflector.Reflect(&schemas.Group{})
	group.Title = "Tideline group file"
	blocks := maps.Clone(group.Definitions)
	blocks["Group"] = group
	for typ, rules := range dialect.Blocks {
		allowDialect(blocks[typ.Name()], rules)
	}
	all := map[string]*jsonschema.Schema{"group.json": group}

	reflector.AllowAdditionalProperties = true
	for kind, create := range schemas.NewData {
		all[kind+".json"] = envelope(kind, reflector.Reflect(create()))
	}
	return all
}

func allowDialect(block *jsonschema.Schema, rules yamlfile.Block) {
	for _, name := range rules.Ignored {
		block.Properties.Set(name, &jsonschema.Schema{Description: "A field of GCE's, which is accepted and ignored."})
	}
	for _, name := range slices.Sorted(maps.Keys(rules.Fixed)) {
		block.Properties.Set(name, &jsonschema.Schema{Const: rules.Fixed[name]})
	}
	for _, old := range slices.Sorted(maps.Keys(rules.Renamed)) {
		name := rules.Renamed[old]
		block.Properties.Set(old, &jsonschema.Schema{Ref: block.Properties.Value(name).Ref, Deprecated: true, Description: "The older name of " + name + "."})
		if i := slices.Index(block.Required, name); i >= 0 {
			block.Required = slices.Delete(block.Required, i, i+1)
			block.OneOf = []*jsonschema.Schema{{Required: []string{name}}, {Required: []string{old}}}
		}
	}
}

func envelope(kind string, data *jsonschema.Schema) *jsonschema.Schema {
	event := &jsonschema.Schema{
		Version: data.Version, Title: kind, Type: "object", Definitions: data.Definitions,
		Description: "A CloudEvent in structured JSON.", Properties: jsonschema.NewProperties(),
		Required: []string{"specversion", "id", "source", "type", "subject", "time", "data"},
	}
	data.Version, data.Definitions = "", nil
	event.Properties.Set("specversion", &jsonschema.Schema{Const: "1.0"})
	event.Properties.Set("id", &jsonschema.Schema{Type: "string", Description: "Unique among the events of one group and topic."})
	event.Properties.Set("source", &jsonschema.Schema{Type: "string", Format: "uri-reference"})
	event.Properties.Set("type", &jsonschema.Schema{Const: kind})
	event.Properties.Set("subject", &jsonschema.Schema{Type: "string", Description: "The group's name."})
	event.Properties.Set("time", &jsonschema.Schema{Type: "string", Format: "date-time", Description: "The wall time of the writer."})
	event.Properties.Set("datacontenttype", &jsonschema.Schema{Const: "application/json"})
	event.Properties.Set("sequence", &jsonschema.Schema{Type: "string", Pattern: "^[0-9]+$", Description: "The position in the log, in exports and watches."})
	event.Properties.Set("data", data)
	return event
}

func TestJSONSchemasMatchTheTypes(t *testing.T) {
	generated := generate(t)
	for name, schema := range generated {
		want, err := json.MarshalIndent(schema, "", "  ")
		require.NoError(t, err)
		if want = append(want, '\n'); *update {
			require.NoError(t, os.WriteFile(filepath.Join("json", name), want, 0o644))
			continue
		}
		committed, _ := fs.ReadFile(schemas.JSONSchemas(), name)
		assert.True(t, bytes.Equal(want, committed), "json/%s differs from the Go types; %s", name, regenerate)
	}
	files, err := os.ReadDir("json")
	require.NoError(t, err)
	for _, file := range files {
		assert.NotNil(t, generated[file.Name()], "json/%s belongs to no type; delete it", file.Name())
	}
}

func conforms(t *testing.T, name string, document []byte) error {
	file, err := schemas.JSONSchemas().Open(name)
	require.NoError(t, err, regenerate)
	defer file.Close()
	source, err := validator.UnmarshalJSON(file)
	require.NoError(t, err)
	compiler := validator.NewCompiler()
	compiler.AssertFormat()
	require.NoError(t, compiler.AddResource(name, source))
	schema, err := compiler.Compile(name)
	require.NoError(t, err)
	value, err := validator.UnmarshalJSON(bytes.NewReader(document))
	require.NoError(t, err)
	return schema.Validate(value)
}

func TestEncodedEventsConformToTheirSchemas(t *testing.T) {
	for _, event := range slices.Concat(everyEvent(true), everyEvent(false)) {
		name, message := event.Data.Type()+".json", encode(t, event)
		assert.NoError(t, conforms(t, name, message), regenerate)
		if _, ok := event.Data.(*schemas.Decision); ok {
			assert.Error(t, conforms(t, name, bytes.Replace(message, []byte(`"targetSize"`), []byte(`"size"`), 1)))
		}
	}
}

func TestGroupFilesConformToTheirSchema(t *testing.T) {
	paths, err := filepath.Glob("groupfile/testdata/*.*")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		var value any
		require.NoError(t, yaml.Unmarshal(data, &value))
		data, err = json.Marshal(value)
		require.NoError(t, err)
		assert.NoError(t, conforms(t, "group.json", data), path)
	}
	for _, bad := range []string{`{"autoscalingPolcy":{}}`, `{"autoscalingPolicy":{}}`, `{"autoscalingPolicy":{"maxNumReplicas":3,"mode":"AUTO"}}`} {
		assert.Error(t, conforms(t, "group.json", []byte(bad)), bad)
	}
}

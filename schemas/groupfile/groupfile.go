// Package groupfile loads, checks and writes group files. A GCE autoscaler
// resource, in JSON or YAML, is a group file as it is.
package groupfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/tideline/tideline/internal/yamlfile"
	"github.com/tideline/tideline/schemas"
)

// MaxSize is the most bytes that a group file may have.
const MaxSize = yamlfile.MaxSize

type (
	// Error lists everything that is wrong with a group, one problem a line.
	// Load, Parse, Validate and Patch return it as a *Error.
	Error = yamlfile.Error
	// Problem is an entry of an Error: file, line, field and message.
	Problem = yamlfile.Problem
)

// Load reads and validates the group file at path. The working directory of a
// process or exec provider comes back absolute, taken from the file's folder.
func Load(path string) (*schemas.Group, error) {
	doc, err := yamlfile.Load(path)
	if err != nil {
		return nil, err
	}
	group, err := decode(doc)
	if err != nil {
		return nil, err
	}
	if err := ResolvePaths(group, filepath.Dir(path)); err != nil {
		return nil, err
	}
	return group, nil
}

// ResolvePaths makes the provider's working directory absolute. A relative or
// absent one is taken from folder, since the server has a directory of its own.
func ResolvePaths(group *schemas.Group, folder string) error {
	var dir *string
	switch group.Provider.Kind() {
	case "process":
		dir = &group.Provider.Process.Dir
	case "exec":
		dir = &group.Provider.Exec.Dir
	}
	if dir == nil || filepath.IsAbs(*dir) {
		return nil
	}
	absolute, err := filepath.Abs(filepath.Join(folder, *dir))
	if err != nil {
		return fmt.Errorf("find the provider's working directory: %w", err)
	}
	*dir = absolute
	return nil
}

// Parse decodes and validates a group file. The file's name is for messages.
func Parse(filename string, data []byte) (*schemas.Group, error) {
	doc, err := yamlfile.Parse(filename, data)
	if err != nil {
		return nil, err
	}
	return decode(doc)
}

func decode(doc *yamlfile.Document) (*schemas.Group, error) {
	group := new(schemas.Group)
	doc.Decode(group, Dialect())
	Check(doc, "", group)
	if err := doc.Err(); err != nil {
		return nil, err
	}
	return group, nil
}

// Check finishes a group that was decoded with Dialect from path in a larger
// file, and reports what is wrong with it to doc.
func Check(doc *yamlfile.Document, path string, group *schemas.Group) {
	for i, zone := range group.Zones {
		group.Zones[i] = strings.TrimSpace(zone)
	}
	for _, problem := range problems(group) {
		doc.Report(yamlfile.Join(path, problem.Path), problem.Message)
	}
}

// Validate checks a group that did not come from a file. The name, the provider
// and the policy may each be absent.
func Validate(group *schemas.Group) error {
	var invalid Error
	for _, problem := range problems(group) {
		invalid.Add(Problem{Field: problem.Path, Message: problem.Message})
	}
	if len(invalid.Problems) == 0 {
		return nil
	}
	return &invalid
}

// Marshal writes a group as YAML, with fields in the order of the reference
// and maps sorted. Parse reads it back as the same group.
func Marshal(group *schemas.Group) ([]byte, error) {
	data, err := json.Marshal(group)
	if err != nil {
		return nil, fmt.Errorf("encode the group: %w", err)
	}
	return yamlfile.FromJSON(data)
}

// Patch returns a copy of group with a JSON merge patch (RFC 7386) applied, and
// validated. The patch is read as a file is, so it may also be YAML.
func Patch(group *schemas.Group, patch []byte) (*schemas.Group, error) {
	if string(bytes.TrimSpace(patch)) != "{}" { // which is an empty file, but a valid patch
		doc, err := yamlfile.Parse("", patch)
		if err != nil {
			return nil, err
		}
		if patch, err = doc.Canonical(reflect.TypeFor[schemas.Group](), Dialect()); err != nil {
			return nil, err
		}
	}
	data, err := json.Marshal(group)
	if err != nil {
		return nil, fmt.Errorf("encode the group: %w", err)
	}
	if data, err = jsonpatch.MergePatch(data, patch); err != nil {
		return nil, &Error{Problems: []Problem{{Message: "the patch must be a block of fields"}}}
	}
	if string(data) == "{}" {
		return new(schemas.Group), nil
	}
	return Parse("", data)
}

// enums are the values of the string types, the default first.
var enums = map[reflect.Type][]string{
	reflect.TypeFor[schemas.Mode]():             names(schemas.ModeOn, schemas.ModeOff, schemas.ModeOnlyScaleOut, schemas.ModeOnlyUp),
	reflect.TypeFor[schemas.PredictiveMethod](): names(schemas.PredictNone, schemas.PredictAvailability),
	reflect.TypeFor[schemas.TargetType]():       names(schemas.Gauge, schemas.DeltaPerSecond, schemas.DeltaPerMinute),
	reflect.TypeFor[schemas.CheckType]():        names(schemas.CheckHTTP, schemas.CheckHTTPS, schemas.CheckTCP, schemas.CheckGRPC),
}

func names[T ~string](values ...T) []string {
	var all []string
	for _, value := range values {
		all = append(all, string(value))
	}
	return all
}

// Dialect is what a group file may say beyond the types of package schemas:
// the output-only fields of GCE's resources, and older names.
func Dialect() yamlfile.Dialect {
	resource := []string{"kind", "id", "creationTimestamp", "selfLink", "selfLinkWithId", "region"}
	probe := yamlfile.Block{
		Fixed:    map[string]string{"proxyHeader": "NONE", "portSpecification": "USE_FIXED_PORT"},
		Verbatim: []string{"request", "response"},
	}
	return yamlfile.Dialect{Enums: enums, Blocks: map[reflect.Type]yamlfile.Block{
		reflect.TypeFor[schemas.Group](): {Ignored: append([]string{
			"target", "zone", "status", "statusDetails", "recommendedSize", "scalingScheduleStatus",
		}, resource...)},
		reflect.TypeFor[schemas.Policy]():         {Renamed: map[string]string{"scaleDownControl": "scaleInControl"}},
		reflect.TypeFor[schemas.ScaleInControl](): {Renamed: map[string]string{"maxScaledDownReplicas": "maxScaledInReplicas"}},
		reflect.TypeFor[schemas.FixedOrPercent](): {Ignored: []string{"calculated"}},
		reflect.TypeFor[schemas.HealthCheck]():    {Ignored: append([]string{"name", "description", "logConfig"}, resource...)},
		reflect.TypeFor[schemas.HTTPCheck]():      probe,
		reflect.TypeFor[schemas.TCPCheck]():       probe,
		reflect.TypeFor[schemas.GRPCCheck]():      probe,
	}}
}

package schemas

import (
	"embed"
	"io/fs"
)

//go:generate go test -run TestJSONSchemasMatchTheTypes -update

//go:embed json/*.json
var jsonSchemas embed.FS

// JSONSchemas holds the JSON Schemas (draft 2020-12): group.json for the group
// file, and one for each whole event, named by its type, as in tideline.resize.v1.json.
func JSONSchemas() fs.FS {
	files, _ := fs.Sub(jsonSchemas, "json") // fails only for a malformed path
	return files
}

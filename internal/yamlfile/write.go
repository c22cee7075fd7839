package yamlfile

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// FromJSON rewrites a JSON value as block-style YAML, with its keys in the same order.
func FromJSON(data []byte) ([]byte, error) {
	root, err := parseJSON("", data)
	if err != nil {
		return nil, err
	}
	unquote(root)
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(root); err != nil {
		return nil, fmt.Errorf("write YAML: %w", err)
	}
	return out.Bytes(), encoder.Close()
}

// barePattern matches text that reads back the same without quotes, or as a
// literal block. The encoder adds the quotes that YAML's syntax needs.
var barePattern = regexp.MustCompile(`^[!-;=-~][\n -~]*$`)

func unquote(node *yaml.Node) {
	// Older YAML readers take ON and OFF for booleans.
	if _, boolean := booleans[strings.ToLower(node.Value)]; !boolean && barePattern.MatchString(node.Value) {
		node.Style = 0
	}
	for _, child := range node.Content {
		unquote(child)
	}
}

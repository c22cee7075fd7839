package uplink

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/tideline/tideline/internal/dial"
	"github.com/tideline/tideline/schemas"
)

const maxConfigBytes = 1 << 20

// LoadConfig reads and checks an agent's configuration file. It ignores unknown
// fields, since a newer control plane may have written the file.
func LoadConfig(path string) (schemas.AgentConfig, error) {
	file, err := os.Open(path)
	if err != nil {
		return schemas.AgentConfig{}, err
	}
	defer file.Close()
	config, err := parseConfig(file)
	if err != nil {
		return schemas.AgentConfig{}, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

func parseConfig(r io.Reader) (config schemas.AgentConfig, err error) {
	data, err := io.ReadAll(io.LimitReader(r, maxConfigBytes+1))
	if err != nil {
		return config, err
	}
	if len(data) > maxConfigBytes {
		return config, fmt.Errorf("it is larger than %d bytes", maxConfigBytes)
	}
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &config, json.MatchCaseInsensitiveNames(true)); err != nil {
		return config, fmt.Errorf("not an agent's configuration, which is JSON in UTF-8: %w", err)
	}
	if _, err := dial.Options(config.Credential); err != nil {
		return config, err
	}
	return config, checkNames(config)
}

func checkNames(config schemas.AgentConfig) error {
	if !schemas.ValidName(config.Group) {
		return fmt.Errorf("group: %.80q is not %s", config.Group, schemas.NameRule)
	}
	// A source that is not an instance has a prefix that ends in an underscore.
	for part := range strings.SplitSeq(config.Source, "_") {
		if !schemas.ValidName(part) {
			return fmt.Errorf("source: %.80q is not %s", config.Source, schemas.NameRule)
		}
	}
	return nil
}

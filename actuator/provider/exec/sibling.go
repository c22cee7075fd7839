package exec

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/schemas"
)

// Sibling returns a provider that runs one of Tideline's own executables, such
// as "tideline-provider-gce", whose main calls Serve. That gets the options as
// they are here, and builds its own user data. The executable is looked for at
// each call, so installing it needs no restart.
func Sibling(name string, options provider.Options, traits provider.Traits) provider.Provider {
	return &program{options: options, traits: traits, block: &schemas.ExecProvider{Command: []string{name}}, sibling: true}
}

// findSibling prefers the executable beside the running one, which has the same version.
func findSibling(name string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("find the running executable: %w", err)
	}
	for _, candidate := range []string{filepath.Join(filepath.Dir(self), name), name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("it is not in %s or on PATH: install the tideline package, or run \"go install ./cmd/%s\" in Tideline's source", filepath.Dir(self), name)
}

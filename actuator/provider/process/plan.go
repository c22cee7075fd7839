package process

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/schemas"
)

// inherited are the only variables of the control plane that an instance gets.
// The others may hold a cloud's token.
var inherited = []string{"PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR"}

// plan is all that a supervisor is told. It holds the agent's secret.
type plan struct {
	Template string              `json:"template"`
	Zone     string              `json:"zone,omitempty"`
	Path     string              `json:"path"`
	Args     []string            `json:"args"`
	Dir      string              `json:"dir"`
	Env      map[string]string   `json:"env"`
	CPUs     float64             `json:"cpus"`
	Agent    schemas.AgentConfig `json:"agent"`
}

func (p *processes) plan(request provider.CreateRequest) (plan, error) {
	env := map[string]string{"PATH": "/usr/local/bin:/usr/bin:/bin"}
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			env[name] = value
		}
	}
	maps.Copy(env, p.template.Env)
	env["TIDELINE_GROUP"], env["TIDELINE_INSTANCE"] = p.options.Group, request.Name

	dir, err := filepath.Abs(p.template.Dir)
	if err != nil {
		return plan{}, err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return plan{}, invalid(fmt.Errorf("provider.process.dir: %w", cmp.Or(err, fmt.Errorf("%s is not a folder", dir))))
	}
	path, err := findCommand(p.template.Command[0], dir, env["PATH"])
	if err != nil {
		return plan{}, invalid(fmt.Errorf("provider.process.command: %w", err))
	}
	return plan{
		Template: request.Template, Zone: request.Zone, Agent: request.Agent.Config,
		Path: path, Args: p.template.Command, Dir: dir, Env: env, CPUs: *cmp.Or(p.template.CPUs, new(1.0)),
	}, nil
}

// findCommand looks where a shell would that had the instance's folder and PATH.
func findCommand(name, dir, searchPath string) (string, error) {
	from := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(dir, path)
	}
	if strings.Contains(name, "/") {
		path, err := exec.LookPath(from(name))
		if err != nil {
			return "", fmt.Errorf("cannot run %q: %w", name, errors.Unwrap(err))
		}
		return path, nil
	}
	for _, entry := range filepath.SplitList(searchPath) {
		if path, err := exec.LookPath(from(filepath.Join(entry, name))); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%q is not on PATH; the program and each argument are separate items, and a program in the working directory starts with ./", name)
}

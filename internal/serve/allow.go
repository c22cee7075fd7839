package serve

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tideline/tideline/internal/auth"
	"github.com/tideline/tideline/internal/yamlfile"
	"github.com/tideline/tideline/schemas"
)

// AllowedFile in the data folder lists the commands that operators may apply. It is read at each apply.
const AllowedFile = "allowed-commands.yaml"

// A command is all that decides which code a provider runs on this host.
type command struct {
	Command []string          `json:"command"`
	Dir     string            `json:"dir"`
	Env     map[string]string `json:"env,omitempty"`
}

// allowed is the content of AllowedFile.
type allowed struct {
	Process []command `json:"process,omitempty"`
	Exec    []command `json:"exec,omitempty"`
}

// commandsOf is what a provider block needs to be allowed.
func commandsOf(block *schemas.Provider) (needed allowed) {
	if block != nil && block.Process != nil {
		needed.Process = []command{{block.Process.Command, block.Process.Dir, block.Process.Env}}
	}
	if block != nil && block.Exec != nil {
		needed.Exec = []command{{Command: block.Exec.Command, Dir: block.Exec.Dir}}
	}
	return needed
}

func (a allowed) covers(needed allowed) bool {
	return containsAll(a.Process, needed.Process) && containsAll(a.Exec, needed.Exec)
}

func containsAll(have, needed []command) bool {
	for _, c := range needed {
		if !slices.ContainsFunc(have, c.equal) {
			return false
		}
	}
	return true
}

func (c command) equal(other command) bool {
	// Paths are not cleaned, since ".." after a link leads somewhere else.
	sameDir := strings.TrimSuffix(c.Dir, "/") == strings.TrimSuffix(other.Dir, "/") && (c.Dir == "") == (other.Dir == "")
	return slices.Equal(c.Command, other.Command) && sameDir && maps.Equal(c.Env, other.Env)
}

func loadAllowed(path string) (all allowed, err error) {
	document, err := yamlfile.Load(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, yamlfile.ErrEmpty) {
		return all, nil
	} else if err != nil {
		return all, err
	}
	document.Decode(&all, yamlfile.Dialect{})
	return all, document.Err()
}

// hostCheck is the protocol block of a health check that would send its text to
// a port of the file's choice on this host, where any service may listen, or nil.
func hostCheck(file *schemas.Group) any {
	if file.Provider.Kind() != "process" || file.AutoHealing == nil {
		return nil
	}
	switch c := file.AutoHealing.HealthCheck; {
	case c.HTTPHealthCheck != nil && c.HTTPHealthCheck.Port != nil:
		return c.HTTPHealthCheck
	case c.HTTPSHealthCheck != nil && c.HTTPSHealthCheck.Port != nil:
		return c.HTTPSHealthCheck
	case c.TCPHealthCheck != nil && c.TCPHealthCheck.Port != nil:
		return c.TCPHealthCheck
	case c.GRPCHealthCheck != nil && c.GRPCHealthCheck.Port != nil:
		return c.GRPCHealthCheck
	}
	return nil
}

// allow lets anybody but the owner apply only a command that the group runs already, or that is in AllowedFile.
func (s *Server) allow(user string, file *schemas.Group) error {
	if user == auth.TheOwner.User() {
		return nil
	}
	applied := s.applied(file.Name)
	if check := hostCheck(file); check != nil && !reflect.DeepEqual(check, hostCheck(applied)) {
		return errors.New("the health check names a port, which for the process provider is any port on the loopback of the server's host; " +
			"leave it out, so that each instance's own is checked, or have the owner apply the file")
	}
	needed := commandsOf(file.Provider)
	if commandsOf(applied.Provider).covers(needed) {
		return nil
	}
	all, err := loadAllowed(s.dir.Path(AllowedFile))
	if err != nil {
		s.config.Logger.Error().Err(err).Msg("cannot read the allowed commands")
		return fmt.Errorf("the server cannot read its %s; its log says why", AllowedFile)
	} else if all.covers(needed) {
		return nil
	}
	entry, _ := json.Marshal(needed) // plain data, which always encodes
	if text, err := yamlfile.FromJSON(entry); err == nil {
		entry = text
	}
	return fmt.Errorf("the %s provider would run a command on the server's host that its owner has not allowed; "+
		"the owner can apply the file, or add this to %s in the data folder:\n%s", file.Provider.Kind(), AllowedFile, entry)
}

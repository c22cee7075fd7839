package cloudinit

import (
	_ "embed"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"regexp"
	"strings"
	"text/template"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/deploy"
)

//go:embed install.sh.tmpl
var scriptText string

var (
	scriptTemplate = template.Must(template.New("install").Funcs(template.FuncMap{"quote": quote}).Parse(scriptText))

	// unit fetches the agent before it starts it, so that systemd goes on trying, across reboots too.
	unit = strings.Replace(deploy.AgentUnit, "ExecStart=/usr/bin/",
		"ExecStartPre=+/usr/local/lib/tideline/fetch-agent\nTimeoutStartSec=30min\nExecStart=/usr/local/bin/", 1)

	// machines are the answers of uname -m for each GOARCH.
	machines = []struct{ arch, pattern string }{{"amd64", "x86_64|amd64"}, {"arm64", "aarch64|arm64"}}

	checksumPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)
	urlPattern      = regexp.MustCompile(`^https://[!-~]+$`)
)

// InstallScript returns a POSIX shell script that, run as root, writes the
// agent's configuration, fetches and checks the agent, and starts its unit. It
// fails, leaving a running agent as it was, if the agent cannot be fetched.
// Without a download for the machine it uses an agent that is installed already.
// The script holds the credential.
func InstallScript(enrollment provider.Enrollment) (string, error) {
	return script(enrollment, false)
}

// BootScript is InstallScript for a machine that is booting: it returns at once,
// and the agent's unit fetches the agent, for as long as that takes.
func BootScript(enrollment provider.Enrollment) (string, error) {
	return script(enrollment, true)
}

// script leaves the fetching to the unit if background is set.
func script(enrollment provider.Enrollment, background bool) (string, error) {
	type download struct {
		provider.Download
		Machines string
	}
	var downloads []download
	for _, machine := range machines {
		d, ok := enrollment.Downloads[machine.arch]
		if !ok {
			continue
		}
		if !urlPattern.MatchString(d.URL) || !checksumPattern.MatchString(d.SHA256) {
			return "", fmt.Errorf("the agent for %s needs an https URL and a SHA-256 in hex, not %q and %q", machine.arch, d.URL, d.SHA256)
		}
		downloads = append(downloads, download{d, machine.pattern})
	}
	config, err := json.Marshal(enrollment.Config)
	if err != nil {
		return "", fmt.Errorf("encode the agent's configuration: %w", err)
	}
	// Only the PEM blocks: the text around them can be long, and need not be ASCII.
	var ca []byte
	for block, rest := pem.Decode([]byte(enrollment.Config.CA)); block != nil; block, rest = pem.Decode(rest) {
		ca = append(ca, pem.EncodeToMemory(block)...)
	}
	var out strings.Builder
	err = scriptTemplate.Execute(&out, struct {
		Config, CA, Unit string
		Downloads        []download
		Background       bool
	}{string(config), string(ca), unit, downloads, background})
	return out.String(), err
}

// quote makes text one word of a shell command.
func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

package cloudinit

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"mime"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"net/mail"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/internal/testenv"
	"github.com/tideline/tideline/schemas"
)

// leaves returns the decoded bodies of a MIME message, depth first, as cloud-init walks it.
func leaves(t *testing.T, header interface{ Get(string) string }, body io.Reader) (found []string) {
	kind, params, err := mime.ParseMediaType(header.Get("Content-Type"))
	require.NoError(t, err)
	if !strings.HasPrefix(kind, "multipart/") {
		if header.Get("Content-Transfer-Encoding") == "base64" {
			body = base64.NewDecoder(base64.StdEncoding, body)
		}
		data, err := io.ReadAll(body)
		require.NoError(t, err)
		return []string{string(data)}
	}
	for parts := multipart.NewReader(body, params["boundary"]); ; {
		part, err := parts.NextPart()
		if err == io.EOF {
			return found
		}
		require.NoError(t, err)
		found = append(found, leaves(t, part.Header, part)...)
	}
}

func TestTheUsersPartsSurviveWhole(t *testing.T) {
	const config = "#cloud-config\nruncmd: [a]\nwrite_files: [{path: /b}]\n"
	for own, want := range map[string][]string{
		"":                    {},
		config:                {config},
		"#!/bin/sh\necho Zoë": {"#!/bin/sh\necho Zoë"},
		"\ufeff\r\n" + strings.ReplaceAll(config, "\n", "\r\n"): {config},
		"Content-Type: multipart/mixed; boundary=b\r\nMIME-Version: 1.0\r\n\r\n--b\r\nContent-Type: text/cloud-config\r\n\r\n" + config +
			"\n--b\nContent-Type: text/x-shellscript\n\n#!/bin/sh\n--b--\n": {config, "#!/bin/sh"},
	} {
		data, err := UserData(provider.Enrollment{}, own)
		require.NoError(t, err)
		message, err := mail.ReadMessage(strings.NewReader(data))
		require.NoError(t, err)
		parts := leaves(t, message.Header, message.Body)
		assert.Contains(t, parts[0], "/etc/tideline/agent.json")
		assert.Equal(t, want, parts[1:])
		again, _ := UserData(provider.Enrollment{}, own)
		assert.Equal(t, data, again, "a retried create must send the same bytes")
	}
}

func TestWhatCloudInitWouldSkipIsRefused(t *testing.T) {
	for own, want := range map[string]string{"packages: [nginx]": "#cloud-config", "#cloud-config\na: b\n  c: d": "line 3"} {
		_, err := UserData(provider.Enrollment{}, own)
		assert.ErrorContains(t, err, want)
		kind, _ := provider.Classify(err)
		assert.Equal(t, provider.Invalid, kind)
	}
	_, err := InstallScript(provider.Enrollment{Downloads: map[string]provider.Download{"amd64": {URL: "http://a/b", SHA256: "; id"}}})
	assert.ErrorContains(t, err, "https")
}

// guest is a folder that stands for a machine's root, and a server with its agent.
type guest struct {
	root       string
	enrollment provider.Enrollment
	requests   atomic.Int32
}

func newGuest(t *testing.T, failures int32) *guest {
	g := &guest{root: t.TempDir()}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if g.requests.Add(1) <= failures {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprint(w, r.URL.Path)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	g.enrollment = provider.Enrollment{Downloads: map[string]provider.Download{}, Config: schemas.AgentConfig{Group: "web", Credential: schemas.Credential{
		Password: "it's $(a) `b` \\n\nEND\n",
		CA:       string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
	}}}
	for _, arch := range []string{"amd64", "arm64"} {
		g.enrollment.Downloads[arch] = provider.Download{URL: server.URL + "/" + arch, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte("/"+arch)))}
	}
	return g
}

// run runs a script with its paths moved beneath the root, on a PATH that has one fetcher.
func (g *guest) run(t *testing.T, text, fetcher string) (string, error) {
	bin := t.TempDir()
	for _, name := range []string{fetcher, "sed", "mkdir", "rm", "mv", "cat", "chmod", "ln", "sha256sum", "sync"} {
		require.NoError(t, os.Symlink(testenv.Need(t, name), filepath.Join(bin, name)))
	}
	stubs := `id() { echo 0; }; uname() { echo aarch64; }; sleep() { :; }; systemctl() { echo "$*" >>` + g.root + `/calls; echo systemd 252; }; set -eu`
	cmd := exec.Command("/bin/sh")
	cmd.Stdin = strings.NewReader(strings.NewReplacer("/etc/", g.root+"/etc/", "/usr/local/", g.root+"/usr/local/", "set -eu", stubs).Replace(text))
	cmd.Env = []string{"PATH=" + bin}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (g *guest) read(path string) string {
	data, _ := os.ReadFile(filepath.Join(g.root, path))
	return string(data)
}

func TestTheScriptInstallsTheAgentForTheMachine(t *testing.T) {
	for _, fetcher := range []string{"curl", "wget"} {
		t.Run(fetcher, func(t *testing.T) {
			g := newGuest(t, 2)
			text, err := InstallScript(g.enrollment)
			require.NoError(t, err)
			out, err := g.run(t, text, fetcher)
			require.NoError(t, err, out)

			assert.Equal(t, "/arm64", g.read("usr/local/bin/tideline-agent"))
			var config schemas.AgentConfig
			require.NoError(t, json.Unmarshal([]byte(g.read("etc/tideline/agent.json")), &config))
			assert.Equal(t, g.enrollment.Config, config)
			info, err := os.Stat(filepath.Join(g.root, "etc/tideline/agent.json"))
			require.NoError(t, err)
			assert.Equal(t, os.FileMode(0o600), info.Mode())
			assert.Contains(t, g.read("etc/systemd/system/tideline-agent.service"), "ExecStart="+g.root+"/usr/local/bin/tideline-agent")
			assert.Contains(t, g.read("calls"), "\nrestart tideline-agent.service")
		})
	}
}

func TestADoubtfulDownloadInstallsNothing(t *testing.T) {
	for name, spoil := range map[string]func(*provider.Enrollment){
		"checksum": func(e *provider.Enrollment) {
			e.Downloads["arm64"] = provider.Download{URL: e.Downloads["amd64"].URL, SHA256: e.Downloads["arm64"].SHA256}
		},
		"certificate":  func(e *provider.Enrollment) { e.Config.CA = "" },
		"architecture": func(e *provider.Enrollment) { delete(e.Downloads, "arm64") },
	} {
		g := newGuest(t, 0)
		spoil(&g.enrollment)
		text, err := InstallScript(g.enrollment)
		require.NoError(t, err)
		out, err := g.run(t, text, "curl")
		assert.Error(t, err, name)
		assert.Contains(t, out, "tideline: ", name)
		assert.NoFileExists(t, filepath.Join(g.root, "usr/local/bin/tideline-agent"), name)
		assert.NoFileExists(t, filepath.Join(g.root, "etc/tideline/agent.json"), name)
		assert.NotContains(t, g.read("calls"), "restart", name)
	}
}

func TestBootDoesNotWaitForTheControlPlane(t *testing.T) {
	g := newGuest(t, 1000)
	text, err := script(g.enrollment, true)
	require.NoError(t, err)
	out, err := g.run(t, text, "curl")
	require.NoError(t, err, out)
	assert.Zero(t, g.requests.Load())
	assert.Contains(t, g.read("calls"), "--no-block restart")
	assert.Contains(t, g.read("etc/systemd/system/tideline-agent.service"), "ExecStartPre=+")

	data, err := UserData(g.enrollment, "")
	require.NoError(t, err)
	assert.Less(t, len(data), 7<<10, "over half of EC2's 16 KiB stays the user's, even with an RSA certificate")
}

package exec

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	osexec "os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/conformance"
	"github.com/tideline/tideline/internal/testenv"
	"github.com/tideline/tideline/schemas"
	"github.com/tideline/tideline/schemas/groupfile"
)

const (
	password = "pw-4f9a1c7e2b"
	sibling  = "tideline-provider-files"
)

var create = provider.CreateRequest{
	Identity: provider.Identity{Name: "web-a", Incarnation: "i1", Installation: "here"},
	Template: "t1",
	Agent:    provider.Enrollment{Config: schemas.AgentConfig{Credential: schemas.Credential{Password: password}}},
}

// TestMain makes the test binary a provider executable when it is run under that name.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == sibling {
		Serve(func(options provider.Options) (provider.Provider, error) { return files(options), nil })
		return
	}
	testenv.RunOverlapped(m)
}

// files is a provider whose instances are files.
type files provider.Options

func (f files) Traits() provider.Traits { return provider.Traits{} }

func (f files) path(id provider.Identity) string {
	return f.Dir + "." + id.Name + id.Incarnation + id.Installation + ".json"
}

func (f files) List(context.Context) (instances []provider.Instance, _ error) {
	if f.Template.Process.Dir == "busy" {
		return nil, fmt.Errorf("listing: %w", &provider.Error{Kind: provider.RateLimit, RetryAfter: 90 * time.Second, Err: errors.New("wait")})
	}
	if f.Template.Process.Dir == "half" {
		return []provider.Instance{{Identity: create.Identity, Zone: "a"}}, &provider.Unseen{Zones: []string{"b"}}
	}
	paths, _ := filepath.Glob(f.Dir + ".*.json")
	instances = make([]provider.Instance, len(paths))
	for i, path := range paths {
		data, _ := os.ReadFile(path)
		if err := json.Unmarshal(data, &instances[i]); err != nil {
			return nil, err
		}
	}
	return instances, nil
}

func (f files) Create(_ context.Context, r provider.CreateRequest) (provider.Instance, error) {
	made := provider.Instance{Identity: r.Identity, Template: r.Template, Zone: r.Zone, Address: "2001:db8::1"}
	data, _ := json.Marshal(made)
	temporary := fmt.Sprint(f.Dir, os.Getpid())
	return made, errors.Join(os.WriteFile(temporary, data, 0o600), os.Rename(temporary, f.path(r.Identity)))
}

func (f files) Delete(_ context.Context, r provider.DeleteRequest) error {
	return os.RemoveAll(f.path(r.Identity))
}

func script(t *testing.T, text string, args ...string) *program {
	t.Helper()
	block := &schemas.ExecProvider{Command: append([]string{"sh", "-c", text, "sh"}, args...), Dir: t.TempDir()}
	opened, err := Open(provider.Options{Group: "web", Template: &schemas.Provider{Exec: block}, Dir: block.Dir})
	require.NoError(t, err)
	return opened.(*program)
}

func TestTheExamplePassesTheSuite(t *testing.T) {
	t.Parallel()
	// The interpreter itself: a version manager's shim would double the time.
	python, err := osexec.Command(testenv.Need(t, "python3"), "-c", "import sys; print(sys.executable, end='')").Output()
	require.NoError(t, err)
	group, err := groupfile.Load("../../../deploy/examples/exec/group.yaml")
	require.NoError(t, err)
	group.Provider.Exec.Command = append([]string{string(python), "-S"}, group.Provider.Exec.Command...)
	report := conformance.Run(t.Context(), conformance.Config{Open: Open, Options: provider.Options{Template: group.Provider, Dir: t.TempDir()}})
	require.NoError(t, report.Err())
}

func TestASiblingIsFoundAndServed(t *testing.T) {
	bin := t.TempDir()
	t.Setenv("PATH", bin)
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	open := func(options provider.Options) (provider.Provider, error) {
		return Sibling(sibling, options, provider.Traits{Zones: []string{"a", "b"}}), nil
	}
	busy, _ := open(provider.Options{Template: &schemas.Provider{Process: &schemas.ProcessProvider{Dir: "busy"}}})
	_, err := busy.List(t.Context())
	assert.ErrorContains(t, err, "go install ./cmd/"+sibling)

	self, err := os.Executable()
	require.NoError(t, err)
	require.NoError(t, os.Symlink(self, filepath.Join(bin, sibling)))
	_, err = busy.List(t.Context())
	kind, wait := provider.Classify(err)
	assert.Equal(t, provider.RateLimit, kind)
	assert.Equal(t, 90*time.Second, wait)
	assert.ErrorIs(t, busy.(provider.Balancer).Attach(t.Context(), provider.Instance{}), errors.ErrUnsupported)

	half, _ := open(provider.Options{Template: &schemas.Provider{Process: &schemas.ProcessProvider{Dir: "half"}}})
	seen, err := half.List(t.Context())
	assert.Len(t, seen, 1)
	assert.Equal(t, &provider.Unseen{Zones: []string{"b"}, Why: sibling + " list: b is unreachable"}, err)

	options := provider.Options{Template: &schemas.Provider{Process: &schemas.ProcessProvider{}}, Dir: t.TempDir()}
	require.NoError(t, conformance.Run(t.Context(), conformance.Config{Open: open, Options: options}).Err())
}

func TestTheRequestCarriesEverythingAndNoShellReadsIt(t *testing.T) {
	t.Parallel()
	p := script(t, `cat >request; printf %s "$1" >argument; echo '{"instance":{"name":"web-a","incarnation":"i1","installation":"here","address":"a.example"}}'`, "$(id) `id` *;")
	p.block.Config, p.block.UserData = map[string]any{"size": "$HOME"}, "#cloud-config\nruncmd: [mine]"
	made, err := p.Create(t.Context(), create)
	require.NoError(t, err)
	assert.Equal(t, "a.example", made.Address)

	argument, _ := os.ReadFile(filepath.Join(p.block.Dir, "argument"))
	assert.Equal(t, "$(id) `id` *;", string(argument))
	data, _ := os.ReadFile(filepath.Join(p.block.Dir, "request"))
	var got request
	require.NoError(t, decode(data, &got))
	assert.Contains(t, got.UserData, "runcmd: [mine]")
	assert.Contains(t, got.UserData, password)
	assert.InDelta(t, 600, got.TimeoutSec, 60)
	got.UserData, got.TimeoutSec = "", 0
	assert.Equal(t, request{
		Protocol: 1, Operation: "create", Group: "web", StateDir: p.block.Dir, Config: p.block.Config,
		Instance: provider.Instance{Identity: create.Identity, Template: "t1"}, Agent: create.Agent,
	}, got)
}

func TestADoubtfulListingIsAnErrorNotAnEmptyGroup(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		`true`:                                  "it is empty",
		`echo '{}'`:                             `no "instances"`,
		`echo '{"instances":null}'`:             `no "instances"`,
		`echo '{"instances":['`:                 "unexpected EOF",
		`echo '{"instances":[]}{}'`:             "more follows",
		`echo 'Logging in'`:                     "must be one JSON reply",
		`echo '{"instances":[]}'; exit 3`:       "exit status 3",
		`echo a >&2; echo no token >&2; exit 1`: "stderr ends: no token",
		`echo '{"instances":[{}]}'`:             `instances[0]: it has no "name"`,
		`echo '{"instances":[{"owner":1}]}'`:    `unknown field "owner"`,
		`echo '{"instances":[{"name":"a","address":"1.2.3.4; del server"}]}'`: "not an IP address",
		`echo '{"instances":[{"name":"a","port":70000}]}'`:                    "port 70000",
		`echo '{"error":{"kind":"full","message":"no room"}}'`:                `no room (of the unknown kind "full")`,
		`yes`: "more than 32 MiB",
	} {
		_, err := script(t, text).List(t.Context())
		assert.ErrorContains(t, err, want, text)
		kind, _ := provider.Classify(err)
		assert.Empty(t, kind, text)
	}
	listed, err := script(t, `head -c 3000000 /dev/zero >&2; printf '\357\273\277{"instances":[]}\r\n'`).List(t.Context())
	require.NoError(t, err)
	assert.Empty(t, listed)
}

func TestErrorsKeepTheirKind(t *testing.T) {
	t.Parallel()
	for _, want := range []provider.Kind{provider.Quota, provider.SoldOut, provider.RateLimit, provider.Invalid, provider.NoTarget} {
		_, err := script(t, `echo "$1"; exit 1`, fmt.Sprintf(`{"error":{"kind":%q,"message":"no","retryAfterSec":1e30}}`, want)).Create(t.Context(), create)
		kind, wait := provider.Classify(err)
		assert.Equal(t, want, kind)
		assert.Equal(t, time.Hour, wait)
		assert.EqualError(t, err, "sh create: no")
	}
}

func TestACreateMustReturnWhatWasAskedFor(t *testing.T) {
	t.Parallel()
	for answer, want := range map[string]string{
		`{}`: `no "instance"`,
		`{"instance":{"name":"web-b","address":"a"}}`:                            "the reply names",
		`{"instance":{"name":"web-a","incarnation":"i1","installation":"here"}}`: `no "address"`,
	} {
		_, err := script(t, `echo "$1"`, answer).Create(t.Context(), create)
		assert.ErrorContains(t, err, want)
	}
}

func TestSecretsStayOutOfErrors(t *testing.T) {
	t.Setenv("CLOUD_API_TOKEN", "tok-123456789")
	for _, text := range []string{
		`grep -o 'password[^}]*' >&2; exit 1`,
		`cat >&2; exit 1`,
		`base64 | tr -d '\n' >&2; exit 1`,
		`echo "curl -H $CLOUD_API_TOKEN" >&2; exit 1`,
		`printf '{"error":{"message":"\\u001b[2J bad %s"}}' ` + password,
		`echo '{"` + password + `":1}'`,
		`echo '{"instance":{"name":"` + password + `"}}'`,
	} {
		_, err := script(t, text).Create(t.Context(), create)
		require.Error(t, err)
		for _, secret := range []string{password, "tok-123456789", "\x1b", base64.StdEncoding.EncodeToString([]byte(`{"protocol":`))} {
			assert.NotContains(t, err.Error(), secret, text)
		}
		assert.Less(t, len(err.Error()), 700)
	}
}

func TestAnEndedCallKillsTheWholeProcessGroup(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "flock")
	p := script(t, `trap '' TERM; flock held sh -c 'touch ready; sleep 300' & wait`)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { _, err := p.List(ctx); done <- err }()
	require.Eventually(t, func() bool { _, err := os.Stat(filepath.Join(p.block.Dir, "ready")); return err == nil }, time.Minute, 10*time.Millisecond)
	cancel()
	assert.ErrorIs(t, <-done, context.Canceled)
	held := flock.New(filepath.Join(p.block.Dir, "held"))
	defer held.Close()
	assert.Eventually(t, func() bool { free, _ := held.TryLock(); return free }, time.Minute, 10*time.Millisecond)
}

func TestATimeOutSaysSo(t *testing.T) {
	t.Parallel()
	p := script(t, `sleep 300`)
	p.block.ListTimeoutSec = new(1)
	_, err := p.List(t.Context())
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	assert.ErrorContains(t, err, "no reply within 1s")
}

func TestAnotherProtocolIsRefused(t *testing.T) {
	var out strings.Builder
	require.NoError(t, Answer(t.Context(), nil, strings.NewReader(`{"protocol":2}`), &out))
	assert.Contains(t, out.String(), `"kind":"invalid"`)
}

func FuzzInterpret(f *testing.F) {
	f.Add([]byte(`{"error":{"kind":"quota","message":"`+password+`"}}`), []byte("a\n"+password))
	f.Add([]byte(`{"instances":[{"name":"a"}]}`), []byte{})
	f.Fuzz(func(t *testing.T, stdout, stderr []byte) {
		if _, err := interpret(stdout, stderr, nil, secrets{password}); err != nil {
			assert.NotContains(t, err.Error(), password)
			assert.NotContains(t, err.Error(), "\n")
		}
	})
}

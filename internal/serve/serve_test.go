package serve

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/auth"
	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/internal/datadir"
	"github.com/tideline/tideline/internal/dial"
	"github.com/tideline/tideline/schemas"
)

const patience = time.Minute

func start(t *testing.T, config Config) *Server {
	t.Helper()
	config.Data, config.Logger = cmp.Or(config.Data, t.TempDir()), zerolog.New(zerolog.NewTestWriter(t)).Level(zerolog.WarnLevel)
	config.Network.Listen = cmp.Or(config.Network.Listen, "127.0.0.1:0")
	s, err := Start(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

func connect(t *testing.T, credential schemas.Credential, more ...nats.Option) *api.Client {
	t.Helper()
	options, err := dial.Options(credential)
	require.NoError(t, err)
	options = append(options, nats.Timeout(patience), nats.CustomInboxPrefix(auth.InboxPrefix(credential.User)))
	conn, err := nats.Connect(credential.URL, append(options, more...)...)
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return api.NewClient(conn, credential.User)
}

func issue(t *testing.T, s *Server, kind auth.Kind, name string) schemas.Credential {
	t.Helper()
	enrollment, err := auth.Desk{Conn: connect(t, s.Owner()).Conn()}.Issue(t.Context(), auth.Identity{Kind: kind, Name: name})
	require.NoError(t, err)
	return enrollment.Config.Credential
}

func readCredential(t *testing.T, s *Server, name string) (credential schemas.Credential) {
	t.Helper()
	require.NoError(t, s.dir.ReadJSON(name, &credential))
	return credential
}

func processGroup(name string, command ...string) *schemas.Group {
	return &schemas.Group{Name: name, Provider: &schemas.Provider{Process: &schemas.ProcessProvider{Command: command, Dir: "/srv"}}}
}

// addInstance puts an instance in the roster of a new, paused group, where the actuator leaves it.
func addInstance(t *testing.T, s *Server, file *schemas.Group) {
	t.Helper()
	owner := connect(t, s.Owner())
	_, err := owner.Apply(t.Context(), api.ApplyRequest{Group: file})
	require.NoError(t, err)
	_, err = owner.Change(t.Context(), file.Name, schemas.Spec{Action: schemas.ActionPause})
	require.NoError(t, err)
	created := &schemas.Instances{Changes: []schemas.Instance{{Name: "one", Incarnation: "a", State: schemas.Creating, Template: file.Provider.TemplateID()}}}
	_, err = s.Mirror.Log().Append(t.Context(), schemas.Event{ID: rand.Text(), Group: file.Name, Time: time.Now(), Data: created}, bus.Fence{})
	require.NoError(t, err)
	require.NoError(t, s.Mirror.Sync(t.Context()))
}

func TestARestartKeepsTheGroupsAndLocksNobodyOut(t *testing.T) {
	t.Parallel()
	config := Config{Data: t.TempDir()}
	first := start(t, config)
	addInstance(t, first, processGroup("web", "./server"))
	valid := []schemas.Credential{
		readCredential(t, first, datadir.OwnerFile), readCredential(t, first, datadir.ViewerFile),
		issue(t, first, auth.Operator, "otto"), first.Enroll("web", "one", "a").Config.Credential,
	}
	revoked := issue(t, first, auth.Operator, "gone")
	require.NoError(t, auth.Desk{Conn: connect(t, first.Owner()).Conn()}.Revoke(t.Context(), "gone"))
	// An ordinary client gives up for good after it is refused twice.
	eager := connect(t, valid[1], nats.MaxReconnects(-1), nats.ReconnectWait(time.Millisecond), nats.ReconnectJitter(0, 0))

	_, err := Start(t.Context(), config)
	require.ErrorIs(t, err, datadir.ErrLocked)
	require.NoError(t, first.Close())
	second := start(t, config)

	for _, credential := range valid {
		connect(t, credential)
	}
	_, ok := second.Authority.Check(revoked.User, revoked.Password)
	assert.False(t, ok)
	require.Eventually(t, eager.Conn().IsConnected, patience, 10*time.Millisecond)
	_, err = eager.GetBrief(t.Context(), "web")
	assert.NoError(t, err)
}

func TestARevokedViewerFileIsMadeAnewAtTheNextStart(t *testing.T) {
	t.Parallel()
	config := Config{Data: t.TempDir()}
	first := start(t, config)
	old := readCredential(t, first, datadir.ViewerFile)
	require.NoError(t, first.Authority.Revoke(t.Context(), old.User))
	require.NoError(t, first.Close())

	renewed := readCredential(t, start(t, config), datadir.ViewerFile)
	assert.NotEqual(t, old.Password, renewed.Password)
	connect(t, renewed)
}

func TestAPortInUseIsNamedAndTheFolderIsLetGo(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	data := t.TempDir()

	_, err = Start(t.Context(), Config{Data: data, Network: Network{Listen: taken.Addr().String()}})
	assert.ErrorContains(t, err, "cannot listen on "+taken.Addr().String())
	assert.ErrorContains(t, err, "--listen")
	start(t, Config{Data: data})
}

func TestOperatorsApplyOnlyTheCommandsThatTheOwnerAllowed(t *testing.T) {
	t.Parallel()
	s := start(t, Config{})
	operator := connect(t, issue(t, s, auth.Operator, "otto"))
	apply := func(client *api.Client, file *schemas.Group) error {
		_, err := client.Apply(t.Context(), api.ApplyRequest{Group: file})
		return err
	}
	file := processGroup("web", "./server", "--port", "${PORT}", "8")

	denial := apply(operator, file)
	require.Equal(t, api.Denied, api.CodeOf(denial))
	require.NoError(t, apply(operator, &schemas.Group{Name: "shadow"}))

	// The denial ends with the entry that lifts it.
	_, entry, _ := strings.Cut(denial.Error(), "\n")
	require.NoError(t, os.WriteFile(s.dir.Path(AllowedFile), []byte(entry), 0o600))
	require.NoError(t, apply(operator, file))
	for name, change := range map[string]func(*schemas.Provider){
		"argument": func(p *schemas.Provider) { p.Process.Command = append(p.Process.Command, "-x") },
		"dir":      func(p *schemas.Provider) { p.Process.Dir = "/tmp" },
		"link":     func(p *schemas.Provider) { p.Process.Dir = "/tmp/link/../../srv" },
		"env":      func(p *schemas.Provider) { p.Process.Env = map[string]string{"LD_PRELOAD": "/tmp/x.so"} },
		"kind": func(p *schemas.Provider) {
			p.Process, p.Exec = nil, &schemas.ExecProvider{Command: p.Process.Command, Dir: "/srv"}
		},
	} {
		changed := processGroup("web", file.Provider.Process.Command...)
		change(changed.Provider)
		assert.Equal(t, api.Denied, api.CodeOf(apply(operator, changed)), name)
	}

	// What the owner applied stays open to change around it, in that group.
	own := processGroup("own", "./other")
	require.NoError(t, apply(connect(t, s.Owner()), own))
	own.Provider.Process.CPUs = new(0.5)
	require.NoError(t, apply(operator, own))
	assert.Equal(t, api.Denied, api.CodeOf(apply(operator, processGroup("copy", "./other"))))

	// A check of a fixed port could write anything to any service on this host's loopback.
	tcp := &schemas.TCPCheck{Request: "hello"}
	require.NoError(t, json.Unmarshal([]byte(`{"autoHealing": {"healthCheck": {}}}`), own))
	own.AutoHealing.HealthCheck.TCPHealthCheck = tcp
	require.NoError(t, apply(operator, own))
	tcp.Port = new(6379)
	assert.ErrorContains(t, apply(operator, own), "names a port")
	require.NoError(t, apply(connect(t, s.Owner()), own))
	own.Provider.Process.CPUs = new(0.25)
	require.NoError(t, apply(operator, own))
	tcp.Request = "other"
	assert.ErrorContains(t, apply(operator, own), "names a port")

	require.NoError(t, os.WriteFile(s.dir.Path(AllowedFile), []byte("programs: []"), 0o600))
	file.Name = "second"
	assert.ErrorContains(t, apply(operator, file), "cannot read its "+AllowedFile)
}

func TestAnAllowListWithNothingInItAllowsNothing(t *testing.T) {
	for _, content := range []string{"", "\n", "# none yet\n", "process:\n"} {
		path := filepath.Join(t.TempDir(), AllowedFile)
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		all, err := loadAllowed(path)
		require.NoError(t, err, "%q", content)
		assert.Equal(t, allowed{}, all)
	}
}

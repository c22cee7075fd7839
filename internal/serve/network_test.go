package serve

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"debug/elf"
	encoding "encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/agents/uplink"
	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/auth"
	"github.com/tideline/tideline/internal/datadir"
	"github.com/tideline/tideline/internal/pki"
	"github.com/tideline/tideline/internal/pki/pkitest"
	"github.com/tideline/tideline/schemas"
)

// viaLoopback stands in for the network of a guest, where another address leads to this machine's loopback.
type viaLoopback struct{}

func (viaLoopback) Dial(network, address string) (net.Conn, error) {
	_, port, _ := net.SplitHostPort(address)
	return net.Dial(network, "127.0.0.1:"+port)
}

func connectAsGuest(t *testing.T, credential schemas.Credential) {
	t.Helper()
	_, err := connect(t, credential, nats.SetCustomDialer(viaLoopback{}), nats.SkipHostLookup()).Conn().TLSConnectionState()
	assert.NoError(t, err)
}

func download(t *testing.T, ca, address string) (status int, body []byte) {
	t.Helper()
	pinned := x509.NewCertPool()
	require.True(t, pinned.AppendCertsFromPEM([]byte(ca)))
	client := http.Client{Transport: &http.Transport{Dial: viaLoopback{}.Dial, TLSClientConfig: &tls.Config{RootCAs: pinned}}}
	response, err := client.Get(address)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, body
}

func TestAGuestEnrolsOverTLSWhileThisMachineDialsLocally(t *testing.T) {
	t.Parallel()
	agents := t.TempDir()
	binary := filepath.Join(agents, "tideline-agent-linux-arm64")
	require.NoError(t, os.WriteFile(binary, []byte("the agent"), 0o600))
	config := Config{Data: t.TempDir(), AgentDirs: []string{agents}, Network: Network{Advertise: "10.0.2.2"}}
	s := start(t, config)
	addInstance(t, s, &schemas.Group{Name: "vms", Provider: &schemas.Provider{Exec: &schemas.ExecProvider{Command: []string{"./provider"}, Dir: agents}}})
	addInstance(t, s, processGroup("web", "./server"))

	guest := s.Enroll("vms", "one", "a")
	assert.Regexp(t, `^tls://10\.0\.2\.2:\d+$`, guest.Config.URL)
	assert.Equal(t, []string{"vms", "one", "a"}, []string{guest.Config.Group, guest.Config.Source, guest.Config.Incarnation})
	connectAsGuest(t, guest.Config.Credential)
	local := s.Enroll("web", "one", "a").Config.Credential
	assert.Regexp(t, `^nats://127\.0\.0\.1:\d+$`, local.URL)
	connect(t, local)
	assert.Equal(t, guest.Config.CA, readCredential(t, s, datadir.ViewerFile).CA)

	require.Len(t, guest.Downloads, 1)
	agent := guest.Downloads["arm64"]
	require.NoError(t, os.Remove(binary))
	_, body := download(t, guest.Config.CA, agent.URL)
	assert.Equal(t, "the agent", string(body))
	assert.Equal(t, fmt.Sprintf("%x", sha256.Sum256(body)), agent.SHA256)
	status, _ := download(t, guest.Config.CA, agent.URL+"/../owner.json")
	assert.Equal(t, http.StatusNotFound, status)

	require.NoError(t, os.WriteFile(binary, body, 0o600))
	require.NoError(t, s.Close())
	assert.Equal(t, guest, start(t, config).Enroll("vms", "one", "a"), "the ports, the CA and the password outlast a restart")
	connectAsGuest(t, guest.Config.Credential)
}

func TestListeningBeyondLoopbackRequiresTLS(t *testing.T) {
	t.Parallel()
	s := start(t, Config{AgentDirs: []string{}, Network: Network{Listen: "0.0.0.0:0"}})
	assert.True(t, connect(t, s.Owner()).Conn().TLSRequired())
	connect(t, readCredential(t, s, datadir.ViewerFile))
	assert.Equal(t, s.dir.Path(viewerCAFile), readCredential(t, s, ContextFile).CA)
	connectAsGuest(t, issue(t, s, auth.Viewer, "vera"))

	address, err := url.Parse(s.Owner().URL)
	require.NoError(t, err)
	_, err = nats.Connect("nats://127.0.0.1:"+address.Port(), nats.UserInfo(s.Owner().User, s.Owner().Password), nats.Timeout(patience))
	assert.ErrorContains(t, err, "certificate")
}

func TestAProcessInstanceFollowsTheListenerBeyondLoopbackAndBack(t *testing.T) {
	t.Parallel()
	config := Config{Data: t.TempDir(), AgentDirs: []string{}}
	s := start(t, config)
	addInstance(t, s, processGroup("web", "./server"))
	link, err := uplink.Dial(s.Enroll("web", "one", "a").Config, uplink.Options{})
	require.NoError(t, err)
	defer link.Close()
	reports := func() bool { return link.Report(func(*schemas.Sample) {}) == nil }
	for _, config.Network.Listen = range []string{"0.0.0.0:0", "127.0.0.1:0"} {
		require.NoError(t, s.Close())
		require.Eventually(t, func() bool { return !reports() }, patience, 10*time.Millisecond)
		s = start(t, config)
		require.Eventually(t, reports, patience, 10*time.Millisecond, config.Network.Listen)
	}
}

func TestAnAgentThatNeedsThisMachinesLibrariesIsNotHandedOut(t *testing.T) {
	t.Parallel()
	start := func(segment elf.ProgType) error {
		var binary bytes.Buffer
		require.NoError(t, encoding.Write(&binary, encoding.LittleEndian, struct {
			elf.Header64
			elf.Prog64
		}{
			elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Version: 1, Phoff: 64, Phentsize: 56, Phnum: 1},
			elf.Prog64{Type: uint32(segment)},
		}))
		agents := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(agents, agentFile("arm64")), binary.Bytes(), 0o600))
		s, err := Start(t.Context(), Config{Data: t.TempDir(), AgentDirs: []string{agents}, Network: Network{Listen: "127.0.0.1:0", Advertise: "bus.example"}})
		if err != nil {
			return err
		}
		return s.Close()
	}
	assert.ErrorContains(t, start(elf.PT_INTERP), "CGO_ENABLED=0 go install")
	assert.NoError(t, start(elf.PT_LOAD))
}

func TestTheUsersCertificateServesOtherMachines(t *testing.T) {
	t.Parallel()
	for host, listen := range map[string]string{"bus.example": ":0", "10.0.2.2": "127.0.0.1:0", "localhost": ":0"} {
		files, _ := pkitest.Files(t, host)
		s := start(t, Config{AgentDirs: []string{}, Network: Network{Listen: listen, Advertise: host, TLS: files}})
		viewer := issue(t, s, auth.Viewer, "vera")
		theirs, err := os.ReadFile(files.CA)
		require.NoError(t, err)
		assert.Contains(t, string(theirs), viewer.CA)
		connectAsGuest(t, viewer)
	}
}

func TestALostCAKeyIsNotQuietlyReplaced(t *testing.T) {
	t.Parallel()
	config := Config{Data: t.TempDir(), AgentDirs: []string{}, Network: Network{Listen: "127.0.0.1:0", Advertise: "bus.example"}}
	require.NoError(t, start(t, config).Close())
	require.NoError(t, os.Remove(filepath.Join(config.Data, caKeyFile)))
	_, err := Start(t.Context(), config)
	assert.ErrorContains(t, err, "agents have pinned its CA")
}

func TestBadNetworkSettingsNameTheirFlag(t *testing.T) {
	t.Parallel()
	for network, want := range map[Network]string{
		{Listen: "8433"}:                    "--listen",
		{Listen: "127.0.0.1:70000"}:         "--listen",
		{Advertise: "tls://bus.example"}:    "--advertise",
		{Advertise: "bus.example/$(reset)"}: "--advertise",
		{Advertise: "0.0.0.0:1"}:            "--advertise",
		{Advertise: ":1"}:                   "--advertise",
		{TLS: pki.Files{Cert: "cert.pem"}}:  "--tls-key",
	} {
		_, err := Start(t.Context(), Config{Data: t.TempDir(), Network: network})
		assert.ErrorContains(t, err, want)
		assert.Equal(t, api.Invalid, api.CodeOf(err))
	}
}

func FuzzSplitAddress(f *testing.F) {
	for _, seed := range []string{"", ":0", "[::1]:5", "::1", "[::]", "Bus.Example", "10.0.0.5:8433"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, address string) {
		host, port, err := splitAddress("--listen", address, DefaultPort)
		if err != nil {
			return
		}
		parsed, err := url.Parse("tls://" + joinAddress(host, port))
		require.NoError(t, err)
		assert.Equal(t, host, parsed.Hostname())
	})
}

func TestAChangeOfCAIsWarnedOf(t *testing.T) {
	t.Parallel()
	config := Config{Data: t.TempDir(), AgentDirs: []string{}, Network: Network{Listen: "127.0.0.1:0", Advertise: "bus.example"}}
	said := func() string {
		var log bytes.Buffer
		config.Logger = zerolog.New(zerolog.SyncWriter(&log))
		s, err := Start(t.Context(), config)
		require.NoError(t, err)
		require.NoError(t, s.Close())
		return log.String()
	}
	assert.NotContains(t, said()+said(), "the CA has changed")
	config.Network.TLS, _ = pkitest.Files(t, "bus.example")
	assert.Contains(t, said(), "the CA has changed")
}

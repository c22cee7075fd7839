package serve

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/datadir"
	"github.com/tideline/tideline/schemas"
)

func TestListenersBeyondLoopbackNeedTLS(t *testing.T) {
	node := func(host string, tls bool) *server.Varz {
		return &server.Varz{Name: "n", Host: host, TLSRequired: tls, Cluster: server.ClusterOptsVarz{Host: host, Port: 6222, TLSVerify: tls}}
	}
	assert.Equal(t, []string{"n takes clients beyond loopback without TLS", "n takes routes beyond loopback without TLS"}, exposures(node("0.0.0.0", false)))
	assert.Len(t, exposures(&server.Varz{Version: "2.11.4", TLSRequired: true}), 1)
	assert.Empty(t, exposures(node("0.0.0.0", true)))
	assert.Empty(t, exposures(node("127.0.0.1", false)))
}

func TestProvidersThatOnlyOneHostCanSeeAreRefusedOnACluster(t *testing.T) {
	s := &Server{config: Config{Cluster: Cluster{URL: "tls://a"}}, routes: routes{advertised: true}}
	libvirt := func(hosts ...schemas.LibvirtHost) *schemas.Provider {
		return &schemas.Provider{Libvirt: &schemas.LibvirtProvider{Hosts: hosts}}
	}
	assert.Error(t, s.checkPortable(&schemas.Provider{Process: &schemas.ProcessProvider{}}))
	assert.Error(t, s.checkPortable(libvirt()))
	assert.Error(t, s.checkPortable(libvirt(schemas.LibvirtHost{URI: "qemu:///session"})))
	assert.NoError(t, s.checkPortable(libvirt(schemas.LibvirtHost{URI: "qemu+ssh://kvm1/system"})))
	assert.NoError(t, s.checkPortable(nil))
}

func TestMistakesInAClustersFlagsAreNamedBeforeAnythingIsMade(t *testing.T) {
	for want, config := range map[string]Config{
		"need --nats":              {Cluster: Cluster{Roles: []string{RoleAPI}}},
		`"decidr" is none of`:      {Cluster: Cluster{URL: "tls://a", Roles: []string{"decidr"}}},
		"--listen is for":          {Cluster: Cluster{URL: "tls://a"}, Network: Network{Listen: "127.0.0.1:0"}},
		"takes no user":            {Cluster: Cluster{URL: "tls://me:secret@a"}},
		"has no installation.json": {Cluster: Cluster{URL: "tls://a"}},
	} {
		config.Data = filepath.Join(t.TempDir(), "data")
		_, err := Start(t.Context(), config)
		assert.ErrorContains(t, err, want)
		assert.NoDirExists(t, config.Data)
	}
}

func TestAClusterIsWrittenForARunningServerAndOverwritesNothing(t *testing.T) {
	t.Parallel()
	data, out := t.TempDir(), t.TempDir()
	s := start(t, Config{Data: data})
	nodes := []string{"a.example.net", "10.0.0.2:4300", "[fd00::3]"}
	written, err := WriteCluster(data, out, "/srv/nats", nodes)
	require.NoError(t, err)
	assert.Equal(t, "tls://a.example.net:4222,tls://10.0.0.2:4300,tls://[fd00::3]:4222", written.URL)
	config, err := os.ReadFile(filepath.Join(written.Nodes[0], "node.conf"))
	require.NoError(t, err)
	assert.Contains(t, string(config), `ROUTES: ["nats://10.0.0.2:6300", "nats://[fd00::3]:6222"]`)
	shared, err := datadir.Open(written.Copy)
	require.NoError(t, err)
	defer shared.Close()
	assert.Equal(t, s.Installation(), shared.ID)

	_, err = WriteCluster(data, out, "/srv/nats", nodes)
	assert.ErrorContains(t, err, "nothing is overwritten")
	for _, bad := range [][]string{{"a", "b"}, {"a", "b", "a"}, {"a", "b", "a:6222"}, {"a", "b", "0.0.0.0"}, {"a", "b", `c"`}} {
		_, err = WriteCluster(data, t.TempDir(), "/srv/nats", bad)
		assert.Error(t, err, bad)
	}
}

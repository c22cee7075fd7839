package serve

import (
	"net"
	"net/http"
	"net/url"
	"os"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/auth"
	"github.com/tideline/tideline/internal/web"
)

func TestTheDashboardKeepsItsPortAndYieldsToAnotherProgram(t *testing.T) {
	t.Parallel()
	config := Config{Data: t.TempDir()}
	address := func() string {
		s := start(t, config)
		require.NoError(t, s.Close())
		return s.Web.URL
	}
	first := address()
	assert.Regexp(t, `^http://127\.0\.0\.1:\d+$`, first)

	taken, err := net.Listen("tcp", first[len("http://"):])
	require.NoError(t, err)
	defer taken.Close()
	assert.NotEqual(t, first, address())
	_, err = Start(t.Context(), Config{Data: t.TempDir(), Network: Network{Listen: "127.0.0.1:0"}, HTTP: HTTP{Listen: taken.Addr().String()}})
	assert.ErrorContains(t, err, "choose another with --http", "a port that the user chose is not swapped")

	require.NoError(t, taken.Close())
	assert.Equal(t, first, address())
}

func TestTheDashboardUsesTLSBeyondLoopback(t *testing.T) {
	t.Parallel()
	s := start(t, Config{HTTP: HTTP{Listen: "0.0.0.0:0"}, Network: Network{Advertise: "tideline.test"}})
	var link web.Link
	viewer := connect(t, issue(t, s, auth.Viewer, "wall-screen"), nats.SetCustomDialer(viaLoopback{}), nats.SkipHostLookup())
	require.NoError(t, viewer.Call(t.Context(), api.VerbDashboard, nil, &link))
	assert.Regexp(t, `^https://tideline\.test:\d+/#signin=\w{26}$`, link.URL)
	ca, err := os.ReadFile(s.dir.Path(CAFile))
	require.NoError(t, err)
	status, _ := download(t, string(ca), link.URL)
	assert.Equal(t, http.StatusOK, status)
	plain, err := url.Parse(link.URL)
	require.NoError(t, err)
	plain.Scheme = "http"
	status, _ = download(t, string(ca), plain.String())
	assert.Equal(t, http.StatusBadRequest, status)
}

func TestHTTPSettings(t *testing.T) {
	t.Parallel()
	off := start(t, Config{HTTP: HTTP{Listen: HTTPOff}})
	assert.ErrorContains(t, connect(t, off.Owner()).Call(t.Context(), api.VerbDashboard, nil, nil), "--http off")
	proxied := start(t, Config{HTTP: HTTP{URL: "https://Scale.Example.net/"}})
	assert.Equal(t, "https://scale.example.net", proxied.Web.URL)
	assert.Contains(t, proxied.Web.Hosts, "scale.example.net")
	for _, bad := range []HTTP{{Listen: "8480"}, {URL: "scale.example.net"}, {URL: "https://scale.example.net/tideline"}, {URL: "https://a:b@scale.example.net"}} {
		_, err := Start(t.Context(), Config{Data: t.TempDir(), Network: Network{Listen: "127.0.0.1:0"}, HTTP: bad})
		assert.Equal(t, api.Invalid, api.CodeOf(err), "%v: %v", bad, err)
	}
}

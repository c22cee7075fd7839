package web_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/auth"
)

const groups = "/api/v1/groups"

func TestEveryRouteWithDataNeedsACredentialThatMayRead(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.feed("web", policy, time.Now()).settle()
	pusher := s.issue(auth.Identity{Kind: auth.Pusher, Name: "cron", Group: "web"})
	basic := "Basic " + base64.StdEncoding.EncodeToString([]byte("viewer:"+secret.Password(s.viewer)))
	for _, path := range []string{
		groups, groups + "/web", groups + "/web/chart", groups + "/web/explain", groups + "/web/file", groups + "/web/targets",
		"/api/v1/decisions", "/api/v1/changes", "/metrics",
	} {
		for credential, want := range map[string]int{
			"": 401, "Bearer viewer:wrong": 401, "Bearer ~~": 401, "Digest x": 401, bearer(auth.TheControl): 401, bearer(pusher): 403,
			bearer(s.viewer): 200, basic: 200, bearer(auth.TheOwner): 200,
		} {
			assert.Equal(t, want, s.status(path, "Authorization", credential), "%s with %q", path, credential)
		}
	}
	status, _ := s.ask(groups+"/web/whatif", "{}", "Authorization", "")
	assert.Equal(t, http.StatusUnauthorized, status)
	for _, path := range []string{"/", "/static/main.js", "/static/vendor/LICENSE", "/healthz", "/readyz"} {
		status, header, _ := s.open(path, "", "Authorization", "")
		assert.Equal(t, http.StatusOK, status, path)
		assert.Contains(t, header.Get("Content-Security-Policy"), "default-src 'none'")
		assert.NotContains(t, header.Get("Content-Security-Policy"), "unsafe")
	}
}

func TestOtherSitesAndOtherNamesAreRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for _, c := range []struct {
		path    string
		headers []string
		want    int
	}{
		{groups, []string{"Host", "rebound.example"}, 403},
		{groups, []string{"Host", "localhost.rebound.example:80", "Sec-Fetch-Site", "same-origin"}, 403},
		{"/", []string{"Host", "rebound.example"}, 403},
		{groups, []string{"Host", "Tideline.Example.:8480"}, 200},
		{groups, []string{"Host", "localhost:9000"}, 200},
		{groups, []string{"Host", "[::1]:9000"}, 200},
		{groups, []string{"Sec-Fetch-Site", "cross-site"}, 403},
		{groups, []string{"Sec-Fetch-Site", "same-site"}, 403},
		{groups, []string{"Origin", "http://127.0.0.1:1"}, 403},
		{groups, []string{"Origin", "null"}, 403},
		{groups, []string{"Origin", s.url}, 200},
		{"/", []string{"Sec-Fetch-Site", "cross-site"}, 200},
		{"/healthz", []string{"Host", "balancer.example"}, 200},
	} {
		assert.Equal(t, c.want, s.status(c.path, c.headers...), "%s %v", c.path, c.headers)
	}
}

// signIn opens a user's link, and returns its token and the session's header.
func (s *site) signIn(user string) (body, session string) {
	link, err := s.web.NewLink(user)
	require.NoError(s.t, err)
	address, token, _ := strings.Cut(link.URL, "#signin=")
	require.Equal(s.t, s.url+"/", address)
	require.WithinDuration(s.t, time.Now(), link.Expires, 5*time.Minute)
	body = fmt.Sprintf(`{"token":%q}`, token)
	return body, "Bearer " + fetch[map[string]string](s, "/api/v1/session", body)["session"]
}

func TestALinkWorksOnceAndItsSessionOutlastsARestart(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	body, session := s.signIn("owner")
	for _, again := range []string{body, `{"token":""}`} {
		status, _ := s.ask("/api/v1/session", again)
		assert.Equal(t, http.StatusUnauthorized, status)
	}
	s.restart()
	assert.Equal(t, http.StatusOK, s.status(groups, "Authorization", session))

	parts := strings.Split(session, "~")
	expires, err := strconv.Atoi(parts[1])
	require.NoError(t, err)
	assert.Equal(t, http.StatusUnauthorized, s.status(groups, "Authorization", fmt.Sprint(parts[0], "~", expires+1, "~", parts[2])))
	assert.Equal(t, http.StatusUnauthorized, s.status(groups, "Authorization", "Bearer owner~"+parts[1]+"~"+parts[2]))
	assert.Equal(t, http.StatusUnauthorized, s.status(groups, "Authorization", "Bearer "+s.web.Session(s.viewer, time.Now().Unix()-1)))

	require.NoError(t, s.authority.Revoke(t.Context(), "viewer"))
	assert.Equal(t, http.StatusUnauthorized, s.status(groups, "Authorization", session), "the owner's session is the viewer's")
}

func TestRevokingEndsSessionsAndStreams(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	reader := s.issue(auth.Identity{Kind: auth.Viewer, Name: "night-shift"})
	_, session := s.signIn(reader.User())
	_, _, changes := s.open("/api/v1/changes", "", "Authorization", session)
	_, _, decisions := s.open("/api/v1/decisions", "", "Authorization", bearer(reader))

	require.NoError(t, s.authority.Revoke(t.Context(), reader.User()))
	s.issue(reader) // another credential of the same name revives nothing
	for _, stream := range []io.Reader{changes, decisions} {
		_, err := io.ReadAll(stream)
		assert.NoError(t, err, "the server ends the stream")
	}
	assert.Equal(t, http.StatusUnauthorized, s.status(groups, "Authorization", session))
}

func TestStreamsAndLinksAreBounded(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for range 100 {
		require.Equal(t, http.StatusOK, s.status("/api/v1/changes"))
		_, err := s.web.NewLink("viewer")
		require.NoError(t, err)
	}
	assert.Equal(t, http.StatusTooManyRequests, s.status("/api/v1/decisions"))
	assert.Equal(t, http.StatusOK, s.status(groups), "streams leave room for requests")
	_, err := s.web.NewLink("viewer")
	assert.ErrorContains(t, err, "100 unused links")
}

//go:build linux

package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/e2e/rig"
)

// answers checks that a GET has a line with a text. It suits streams too.
func answers(url, session, text string) func(context.Context) error {
	return func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		request.Header.Set("Authorization", "Bearer "+session)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		var seen []string
		for lines := bufio.NewScanner(response.Body); lines.Scan(); seen = append(seen, lines.Text()) {
			if strings.Contains(lines.Text(), text) {
				return nil
			}
		}
		return fmt.Errorf("%s answers %s: %q", url, response.Status, seen)
	}
}

func TestEveryCopyServesHTTPAndTakesTheOthersSessions(t *testing.T) {
	s := newSite(t)
	require.NoError(t, s.Configure(t.Context(), s.Path("first")))
	require.NoError(t, s.StartNodes())
	start := func(name, roles string) (*rig.Copy, string) {
		started, err := s.StartCopy(name, roles, "--http", "127.0.0.1:0")
		require.NoError(t, err)
		s.await(holds(started.Log, `"message":"serving"`))
		return started, regexp.MustCompile(`http://[\d.:]+`).FindString(started.Logged())
	}
	front, frontURL := start("front", "api,auth")
	_, backURL := start("back", "collector,decider,actuator,health,schedule,query")
	s.grow(s.folder("front"), 2)

	url, token, _ := strings.Cut(strings.TrimSpace(s.must(s.folder("back"), "", "dashboard")), "/#signin=")
	require.Equal(t, frontURL, url, "the link leads to a copy with the role api")
	response, err := http.Post(url+"/api/v1/session", "application/json", strings.NewReader(fmt.Sprintf(`{"token": %q}`, token)))
	require.NoError(t, err)
	defer response.Body.Close()
	var signedIn struct{ Session string }
	require.NoError(t, json.NewDecoder(response.Body).Decode(&signedIn))

	check := func(url string) {
		for path, text := range map[string]string{
			"/api/v1/groups/web":        `"servingSize":2`,
			"/api/v1/groups/web/chart":  `"decisionCount":`,
			"/api/v1/decisions?after=0": `"targetSize":2`,
			"/metrics":                  `tideline_group_serving_size{group="web"} 2`,
		} {
			s.await(answers(url+path, signedIn.Session, text))
		}
	}
	check(frontURL)
	front.Stop(syscall.SIGKILL)
	check(backURL)
}

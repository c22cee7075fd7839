package web

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/auth"
)

const (
	linkLifetime    = 5 * time.Minute
	sessionLifetime = 24 * time.Hour
	// maxLinks bounds one credential's unused links.
	maxLinks = 100
)

// Link signs one browser in, once.
type Link struct {
	URL     string    `json:"url"`
	Expires time.Time `json:"expires"`
}

// links are those not yet used, by the hash of their token.
type links struct {
	sync.Mutex
	open map[[sha256.Size]byte]grant
}

type grant struct {
	identity auth.Identity
	expires  time.Time
}

// NewLink makes a link for a user whom the bus has authenticated. Its token is
// in the fragment, which browsers send to no server, proxy or log.
func (s *Server) NewLink(user string) (Link, error) {
	identity, ok := s.Authority.Current(user)
	if !ok || !identity.Reads() {
		return Link{}, api.Errorf(api.Denied, "the credential of %s may not see the dashboard", user)
	}
	// The owner cannot be revoked, so its browser gets a session that can.
	if viewer, ok := s.Authority.Current(auth.TheViewer.User()); ok && identity.Kind == auth.Owner {
		identity = viewer
	}
	s.links.Lock()
	defer s.links.Unlock()
	if s.links.open == nil {
		s.links.open = map[[sha256.Size]byte]grant{}
	}
	held := 0
	maps.DeleteFunc(s.links.open, func(_ [sha256.Size]byte, g grant) bool {
		expired := time.Now().After(g.expires)
		if !expired && g.identity == identity {
			held++
		}
		return expired
	})
	if held >= maxLinks {
		return Link{}, api.Errorf(api.Refused, "%s has %d unused links; use one, or wait %v", user, held, linkLifetime)
	}
	token, expires := rand.Text(), time.Now().Add(linkLifetime)
	s.links.open[sha256.Sum256([]byte(token))] = grant{identity, expires}
	return Link{URL: s.URL + "/#signin=" + token, Expires: expires.UTC().Truncate(time.Second)}, nil
}

// signIn trades a link's token for a session. That is no cookie, because a
// browser would send a cookie to every other port of the same host.
func (s *Server) signIn(r *http.Request) (any, error) {
	var request struct {
		Token string `json:"token"`
	}
	if err := readJSON(r, 1<<10, &request); err != nil {
		return nil, err
	}
	key := sha256.Sum256([]byte(request.Token))
	s.links.Lock()
	g := s.links.open[key]
	delete(s.links.open, key)
	s.links.Unlock()
	if time.Now().After(g.expires) {
		return nil, api.Errorf(codeUnauthenticated, "the link has been used, or has expired")
	}
	return map[string]string{"session": s.session(g.identity, time.Now().Add(sessionLifetime).Unix())}, nil
}

// session is signed over the credential's nonce, so it ends with that credential.
func (s *Server) session(identity auth.Identity, expires int64) string {
	mac := hmac.New(sha256.New, s.Secret)
	fmt.Fprintf(mac, "session\x00%s\x00%s\x00%d", identity.User(), identity.Nonce, expires)
	return fmt.Sprintf("%s~%d~%x", identity.User(), expires, mac.Sum(nil))
}

func (s *Server) checkSession(token string) (auth.Identity, bool) {
	user, rest, _ := strings.Cut(token, "~")
	until, _, _ := strings.Cut(rest, "~")
	expires, err := strconv.ParseInt(until, 10, 64)
	identity, known := s.Authority.Current(user)
	signed := hmac.Equal([]byte(token), []byte(s.session(identity, expires)))
	return identity, err == nil && known && signed && time.Now().Unix() < expires
}

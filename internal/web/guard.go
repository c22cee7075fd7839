package web

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/auth"
	"github.com/tideline/tideline/internal/stage"
)

// contentPolicy allows the server's own files, and no way from text to markup or script.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// recheckPeriod is how long a request or a stream can outlive its credential.
const recheckPeriod = time.Second

func setSafeHeaders(header http.Header) {
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
}

// checkOrigin refuses what another site has made a browser send. A rebound
// name shows in Host, where an IP address cannot have been rebound.
func (s *Server) checkOrigin(r *http.Request) error {
	host := strings.TrimSuffix(strings.ToLower((&url.URL{Host: r.Host}).Hostname()), ".")
	if net.ParseIP(host) == nil && host != "localhost" && !slices.Contains(s.Hosts, host) {
		return api.Errorf(api.Denied, "this server is not known as %.100q; if it should be, start it with --http-url", host)
	}
	if r.Method == http.MethodGet && r.URL.Path == "/" {
		return nil // a link from elsewhere may open the empty page
	}
	site, origin := cmp.Or(r.Header.Get("Sec-Fetch-Site"), "none"), r.Header.Get("Origin")
	ours := origin == "" || origin == s.URL || origin == "http://"+r.Host || origin == "https://"+r.Host
	if site != "same-origin" && (site != "none" || !ours) {
		return api.Errorf(api.Denied, "requests from other sites are refused")
	}
	return nil
}

// guarded lets in those who may read, as far as there is room, and ends a request whose credential ends.
func (s *Server) guarded(room limit, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := s.authorize(r); err != nil {
			s.fail(w, r, err)
			return
		}
		if !room.enter(r.Context(), 0) {
			s.fail(w, r, api.Errorf(codeBusy, "the server has %d such requests in progress; try again soon", cap(room)))
			return
		}
		defer room.leave()
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		go func() {
			for stage.Sleep(ctx, recheckPeriod) && s.authorize(r) == nil {
			}
			cancel()
		}()
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

func (s *Server) authorize(r *http.Request) error {
	identity, ok := s.identify(r)
	switch {
	case r.Header.Get("Authorization") == "":
		return api.Errorf(codeUnauthenticated, "this needs a viewer's credential, by basic authentication or as the bearer token USER:PASSWORD")
	case !ok:
		return api.Errorf(codeUnauthenticated, "the credential is wrong, or has ended")
	case !identity.Reads():
		return api.Errorf(api.Denied, "a credential of kind %s may not read groups; use a viewer's", identity.Kind)
	}
	return nil
}

func (s *Server) identify(r *http.Request) (auth.Identity, bool) {
	if user, password, ok := r.BasicAuth(); ok {
		return s.Authority.Check(user, password)
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return auth.Identity{}, false
	}
	if user, password, ok := strings.Cut(token, ":"); ok {
		return s.Authority.Check(user, password)
	}
	return s.checkSession(token)
}

// Package dial turns a credential into the options of a NATS connection that
// is authenticated, and encrypted unless it stays on this machine.
package dial

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/tideline/tideline/schemas"
)

// Options are for nats.Connect(credential.URL, options...). TLS is required,
// before the password is sent, unless the credential has no CA and every URL
// is a plain one on loopback.
func Options(credential schemas.Credential) ([]nats.Option, error) {
	secure, err := needsTLS(credential.URL)
	if err != nil {
		return nil, err
	}
	user := nats.UserInfo(credential.User, credential.Password)
	if !secure && credential.CA == "" {
		// A server may advertise others, which need not be on loopback.
		return []nats.Option{user, nats.IgnoreDiscoveredServers()}, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if credential.CA != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(credential.CA)) {
			return nil, errors.New("ca: it holds no PEM certificate")
		}
	}
	return []nats.Option{user, nats.Secure(config)}, nil
}

func needsTLS(urls string) (bool, error) {
	secure, count := false, 0
	for text := range strings.SplitSeq(urls, ",") {
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		count++
		// The text stays out of the error, as a URL may hold a password.
		u, err := parse(text)
		if err != nil || u.Hostname() == "" || (u.Scheme != "nats" && u.Scheme != "tls") {
			return false, fmt.Errorf("url: entry %d is not of the form nats://HOST:PORT or tls://HOST:PORT", count)
		}
		secure = secure || u.Scheme == "tls" || !Loopback(u.Hostname())
	}
	if count == 0 {
		return false, errors.New("url: it is empty; give the server's, such as tls://HOST:4222")
	}
	return secure, nil
}

// Loopback says whether a host, without a port, is this machine's loopback. It looks no name up.
func Loopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || (err == nil && address.Unmap().IsLoopback())
}

// LoopbackOnly says whether no other machine could reach any of the URLs, which have commas between.
func LoopbackOnly(urls string) bool {
	for text := range strings.SplitSeq(urls, ",") {
		if u, err := parse(strings.TrimSpace(text)); err == nil && u.Hostname() != "" && !Loopback(u.Hostname()) {
			return false
		}
	}
	return true
}

func parse(text string) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		text = "nats://" + text
	}
	return url.Parse(text)
}

package serve

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/tideline/tideline/internal/pki"
)

// The generated CA's files in the data folder.
const (
	caKeyFile = "ca-key.pem"
	// CAFile is the certificate alone, for clients to pin.
	CAFile = "ca.pem"
)

// localName is what clients on this machine dial when the user's certificate does not cover them.
const localName = "localhost"

// certificates are what the TLS listeners present.
type certificates struct {
	generated *pki.Issuer
	// own is nil unless the user gave a certificate. It then serves every name
	// but localName, which it serves only if that is the advertised one.
	own        *pki.Reloader
	advertised string
}

func (s *Server) certificates(plan *networkPlan) (c *certificates, err error) {
	c = &certificates{advertised: plan.advertised}
	if files := s.config.Network.TLS; files.Cert != "" {
		if c.own, err = pki.NewReloader(files, plan.advertised, s.config.Logger); err != nil {
			return nil, err
		}
	}
	hosts := []string{plan.advertised, localName, "127.0.0.1", "::1"}
	if plan.wildcard() {
		hosts = append(hosts, ownNames()...)
	} else {
		hosts = append(hosts, plan.host)
	}
	ca, err := s.loadCA()
	if err != nil {
		return nil, err
	}
	if c.generated, err = pki.NewIssuer(ca, slices.Compact(slices.Sorted(slices.Values(hosts)))); err != nil {
		return nil, fmt.Errorf("%s: %w", s.dir.Path(caKeyFile), err)
	}
	return c, s.dir.Write(CAFile, []byte(c.generated.CA()))
}

func (s *Server) loadCA() ([]byte, error) {
	ca, err := os.ReadFile(s.dir.Path(caKeyFile))
	if !errors.Is(err, fs.ErrNotExist) {
		return ca, err
	}
	if _, err := os.Stat(s.dir.Path(CAFile)); err == nil {
		return nil, fmt.Errorf("%s is missing, and agents have pinned its CA: put it back from a backup, or delete %s too to make a new CA",
			s.dir.Path(caKeyFile), CAFile)
	}
	if ca, err = pki.NewCA("Tideline " + s.dir.ID); err != nil {
		return nil, err
	}
	return ca, s.dir.Write(caKeyFile, ca)
}

func (c *certificates) config() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		if c.isOwn(hello.ServerName) {
			return c.own.Certificate(time.Now()), nil
		}
		return c.generated.Certificate(time.Now())
	}}
}

func (c *certificates) isOwn(host string) bool {
	return c.own != nil && (host != localName || c.advertised == localName)
}

// ca is what a client that dials host pins.
func (c *certificates) ca(host string) string {
	if c.isOwn(host) {
		return c.own.CA()
	}
	return c.generated.CA()
}

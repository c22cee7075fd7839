package pki

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

const rereadPeriod = 10 * time.Second

// Files names the user's own certificate, in PEM.
type Files struct {
	// Cert holds the certificate and then its intermediates.
	Cert, Key string
	// CA is what clients are to pin. Without it they trust their system's CAs.
	CA string
}

// Reloader keeps the last good certificate of some Files.
type Reloader struct {
	files  Files
	host   string
	roots  *x509.CertPool
	ca     string
	logger zerolog.Logger

	mu       sync.Mutex
	current  *tls.Certificate
	read     time.Time
	reported string
}

// NewReloader fails unless a client that dials host would accept the certificate.
func NewReloader(files Files, host string, logger zerolog.Logger) (*Reloader, error) {
	r := &Reloader{files: files, host: host, logger: logger, read: time.Now()}
	if files.CA != "" {
		text, err := os.ReadFile(files.CA)
		if err != nil {
			return nil, err
		}
		// Only certificates are handed on: the file may hold a key too.
		for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" {
				r.ca += string(encode(block.Bytes))
			}
		}
		if r.roots = x509.NewCertPool(); !r.roots.AppendCertsFromPEM([]byte(r.ca)) {
			return nil, fmt.Errorf("%s holds no PEM certificate", files.CA)
		}
	}
	var err error
	r.current, err = r.load(r.read)
	return r, err
}

// CA is the PEM text for clients to pin, if any.
func (r *Reloader) CA() string { return r.ca }

// Certificate reads the files again now and then. While they are bad, as in
// the middle of a renewal, it keeps the last good certificate.
func (r *Reloader) Certificate(now time.Time) *tls.Certificate {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now.Sub(r.read) < rereadPeriod {
		return r.current
	}
	r.read = now
	if next, err := r.load(now); err == nil {
		r.current, r.reported = next, ""
	} else if err.Error() != r.reported {
		r.reported = err.Error()
		r.logger.Warn().Err(err).Msg("keeping the last good certificate")
	}
	return r.current
}

func (r *Reloader) load(now time.Time) (*tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(r.files.Cert, r.files.Key)
	if err != nil {
		return nil, fmt.Errorf("read %s and %s: %w", r.files.Cert, r.files.Key, err)
	}
	intermediates := x509.NewCertPool()
	for _, raw := range pair.Certificate[1:] {
		intermediates.AppendCertsFromPEM(encode(raw))
	}
	_, err = pair.Leaf.Verify(x509.VerifyOptions{DNSName: r.host, Roots: r.roots, Intermediates: intermediates, CurrentTime: now})
	if err != nil {
		return nil, fmt.Errorf("agents that dial %s would refuse %s: %w", r.host, r.files.Cert, err)
	}
	return &pair, nil
}

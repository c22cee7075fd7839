// Package pkitest writes a user's certificate files for a test.
package pkitest

import (
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/pki"
)

// Files makes a CA and a certificate for host. The CA's file holds its key too,
// as some people's does. Renew writes a new certificate over the old.
func Files(t testing.TB, host string) (files pki.Files, renew func()) {
	t.Helper()
	dir := t.TempDir()
	files = pki.Files{Cert: filepath.Join(dir, "cert.pem"), Key: filepath.Join(dir, "key.pem"), CA: filepath.Join(dir, "ca.pem")}
	ca, err := pki.NewCA("test")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(files.CA, ca, 0o600))
	renew = func() {
		issuer, err := pki.NewIssuer(ca, []string{host})
		require.NoError(t, err)
		leaf, err := issuer.Certificate(time.Now())
		require.NoError(t, err)
		key, err := x509.MarshalPKCS8PrivateKey(leaf.PrivateKey)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(files.Cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: leaf.Leaf.Raw}), 0o600))
		require.NoError(t, os.WriteFile(files.Key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	}
	renew()
	return files, renew
}

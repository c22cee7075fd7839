package pki_test

import (
	"crypto/x509"
	"os"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/pki"
	"github.com/tideline/tideline/internal/pki/pkitest"
)

func TestThePinnedCAAcceptsEveryRenewalEvenWithAWrongClock(t *testing.T) {
	const day = 24 * time.Hour
	ca, err := pki.NewCA("test")
	require.NoError(t, err)
	issuer, err := pki.NewIssuer(ca, []string{"bus.example", "10.0.2.2"})
	require.NoError(t, err)
	pinned := x509.NewCertPool()
	require.True(t, pinned.AppendCertsFromPEM([]byte(issuer.CA())))
	assert.NotContains(t, issuer.CA(), "KEY")

	serials := map[string]bool{}
	for days := range 365 {
		now := time.Now().Add(time.Duration(days) * day)
		certificate, err := issuer.Certificate(now)
		require.NoError(t, err)
		serials[certificate.Leaf.SerialNumber.String()] = true
		for host, clock := range map[string]time.Time{"bus.example": time.Unix(60, 0), "10.0.2.2": now.Add(59 * day)} {
			_, err = certificate.Leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: pinned, CurrentTime: clock})
			require.NoError(t, err)
		}
	}
	assert.Len(t, serials, 13, "one every 30 days")
}

func TestRenewedFilesAreTakenUpAndBadOnesAreNot(t *testing.T) {
	files, renew := pkitest.Files(t, "bus.example")
	reloader, err := pki.NewReloader(files, "bus.example", zerolog.Nop())
	require.NoError(t, err)
	assert.NotContains(t, reloader.CA(), "KEY")
	first := reloader.Certificate(time.Now())

	require.NoError(t, os.WriteFile(files.Key, nil, 0o600))
	assert.Same(t, first, reloader.Certificate(time.Now().Add(time.Minute)))

	renew()
	assert.NotEqual(t, first.Leaf.SerialNumber, reloader.Certificate(time.Now().Add(2*time.Minute)).Leaf.SerialNumber)
}

func TestACertificateThatAgentsWouldRefuseIsRefusedAtOnce(t *testing.T) {
	files, _ := pkitest.Files(t, "bus.example")
	_, err := pki.NewReloader(files, "other.example", zerolog.Nop())
	assert.ErrorContains(t, err, "agents that dial other.example would refuse")

	other, _ := pkitest.Files(t, "bus.example")
	files.CA = other.CA
	_, err = pki.NewReloader(files, "bus.example", zerolog.Nop())
	assert.ErrorContains(t, err, "unknown authority")
}

package dial_test

import (
	"crypto/tls"
	"encoding/pem"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/dial"
	"github.com/tideline/tideline/schemas"
)

func start(t *testing.T, config *tls.Config) string {
	s, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, NoLog: true,
		Username: "u", Password: "p", AuthTimeout: 60, TLSConfig: config, TLSTimeout: 60,
	})
	require.NoError(t, err)
	s.Start()
	t.Cleanup(s.Shutdown)
	require.True(t, s.ReadyForConnections(time.Minute))
	return "nats://" + s.Addr().String()
}

func connect(url, ca string) error {
	options, err := dial.Options(schemas.Credential{URL: url, User: "u", Password: "p", CA: ca})
	if err != nil {
		return err
	}
	conn, err := nats.Connect(url, append(options, nats.Timeout(time.Minute))...)
	conn.Close()
	return err
}

func TestTheCAIsPinned(t *testing.T) {
	web := httptest.NewTLSServer(nil)
	web.Close()
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}))
	plain, secure := start(t, nil), start(t, &tls.Config{Certificates: web.TLS.Certificates})

	assert.NoError(t, connect(plain, ""))
	assert.NoError(t, connect(secure, ca))
	assert.ErrorContains(t, connect(secure, ""), "certificate")
	assert.ErrorIs(t, connect(plain, ca), nats.ErrSecureConnWanted)
	assert.ErrorContains(t, connect(secure, "junk"), "no PEM certificate")
}

func TestTLSIsRequiredOffLoopback(t *testing.T) {
	for url, want := range map[string]bool{
		"nats://127.0.0.1:1": false, "localhost:1, nats://[::1]:2": false,
		"tls://127.0.0.1:1": true, "nats://bus.example:1": true, "192.0.2.1:1": true,
		"nats://127.0.0.1:1,nats://192.0.2.1:1": true, "nats://localhost.example": true,
	} {
		options, err := dial.Options(schemas.Credential{URL: url})
		require.NoError(t, err)
		var applied nats.Options
		for _, option := range options {
			require.NoError(t, option(&applied))
		}
		assert.Equal(t, want, applied.Secure, url)
	}
}

func TestABadURLIsRefusedWithoutEchoingIt(t *testing.T) {
	for _, url := range []string{"", " , ", "http://u:secret@host", "nats://u:secret@host:port"} {
		_, err := dial.Options(schemas.Credential{URL: url})
		require.ErrorContains(t, err, "url:")
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestLoopbackOnly(t *testing.T) {
	for urls, want := range map[string]bool{
		"": true, "nats://127.0.0.1:4222": true, "localhost:4222, tls://[::1]:4222": true,
		"tls://10.0.0.2:4222": false, "nats://127.0.0.1:4222,bus.example:4222": false,
	} {
		assert.Equal(t, want, dial.LoopbackOnly(urls), urls)
	}
}

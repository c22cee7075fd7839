package serve

import (
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHandshakesBeyondASecondsWorthWaitTheirTurn(t *testing.T) {
	t.Parallel()
	began, turn := time.Now(), paceHandshakes()
	for range handshakesPerCore * runtime.GOMAXPROCS(0) * 5 / 4 {
		config, err := turn(nil)
		require.NoError(t, err)
		require.Nil(t, config, "the listener's own settings stay in force")
	}
	assert.Greater(t, time.Since(began), 200*time.Millisecond)
}

func TestConnectionsCannotTakeEveryOpenFile(t *testing.T) {
	var files syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files))
	assert.Positive(t, maxConnections())
	assert.LessOrEqual(t, uint64(maxConnections()), files.Cur/4*3)
}

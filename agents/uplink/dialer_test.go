package uplink

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestANewAttemptClosesTheAbandonedConnection(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	var d dialer
	abandoned, err := d.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)

	next, err := d.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)

	require.ErrorIs(t, abandoned.Close(), net.ErrClosed)
	require.NoError(t, next.Close())
}

package serve

import (
	"net"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// A read that waited for idleRead has drained the backlog, and the next may gather for gatherPause.
	idleRead    = 100 * time.Microsecond
	gatherPause = 10 * time.Millisecond
)

// A pacedServer gives connections that take messages in lots. Waking the
// goroutines between the bus and the collector costs more than a sample does.
type pacedServer struct{ nats.InProcessConnProvider }

func (s pacedServer) InProcessConn() (net.Conn, error) {
	conn, err := s.InProcessConnProvider.InProcessConn()
	if err != nil {
		return nil, err
	}
	return pacedConn{conn}, nil
}

type pacedConn struct{ net.Conn }

// Read never pauses under a backlog, so pacing does not limit the rate.
func (c pacedConn) Read(buffer []byte) (int, error) {
	began := time.Now()
	n, err := c.Conn.Read(buffer)
	if err == nil && time.Since(began) >= idleRead {
		time.Sleep(gatherPause)
	}
	return n, err
}

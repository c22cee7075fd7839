package uplink

import (
	"net"
	"sync/atomic"
)

// A dialer closes its last connection before it makes the next. The client
// library leaves one whose handshake failed to the garbage collector, and until
// then it takes one of the server's open files.
type dialer struct {
	net.Dialer
	last atomic.Pointer[net.Conn]
}

func (d *dialer) Dial(network, address string) (net.Conn, error) {
	if last := d.last.Swap(nil); last != nil {
		_ = (*last).Close() // it is usually closed already
	}
	conn, err := d.Dialer.Dial(network, address)
	if err == nil {
		d.last.Store(&conn)
	}
	return conn, err
}

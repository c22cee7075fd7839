//go:build linux

package rig

import (
	"net"
	"sync"
)

// Proxy passes TCP connections on to a loopback address, and can fail as a network does.
type Proxy struct {
	listener net.Listener
	target   string
	// origin, if set, gives a further wait for the connection that was dialled from a port.
	origin func(port int) (await func())

	mu      sync.Mutex
	flowing *sync.Cond
	cuts    int
	conns   map[net.Conn]struct{}
}

func newProxy(target string, origin func(port int) func()) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{listener: listener, target: target, origin: origin, conns: map[net.Conn]struct{}{}}
	p.flowing = sync.NewCond(&p.mu)
	go accept(listener, p.serve)
	return p, nil
}

func accept(listener net.Listener, serve func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			serve(conn)
		}()
	}
}

// Address is what clients dial.
func (p *Proxy) Address() string { return p.listener.Addr().String() }

// Cut holds back every byte until the returned function is called. Nobody is told, and what was sent then arrives late.
func (p *Proxy) Cut() (mend func()) {
	p.change(func() { p.cuts++ })
	return func() { p.change(func() { p.cuts-- }) }
}

// Reset closes every connection.
func (p *Proxy) Reset() {
	p.change(func() {
		for conn := range p.conns {
			_ = conn.Close()
		}
	})
}

func (p *Proxy) change(edit func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit()
	p.flowing.Broadcast()
}

func (p *Proxy) isCut() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.cuts > 0
}

func (p *Proxy) await() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.cuts > 0 {
		p.flowing.Wait()
	}
}

func (p *Proxy) serve(client net.Conn) {
	await := p.await
	if p.origin != nil {
		awaitOrigin := p.origin(client.RemoteAddr().(*net.TCPAddr).Port)
		await = func() {
			awaitOrigin()
			p.await()
		}
	}
	await()
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	p.change(func() { p.conns[client] = struct{}{} })
	defer p.change(func() { delete(p.conns, client) })
	go pump(server, client, await)
	pump(client, server, await)
}

func pump(to, from net.Conn, await func()) {
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		await()
		if _, failed := to.Write(buffer[:n]); err != nil || failed != nil {
			return
		}
	}
}

func (p *Proxy) close() {
	_ = p.listener.Close()
	p.Reset()
}

package query

import "sync"

type closer interface{ close() }

// pool has one client for each way to reach a server, while some query uses it.
type pool[C closer] struct {
	mu      sync.Mutex
	clients map[access]*pooled[C]
}

type pooled[C closer] struct {
	client C
	users  int
}

// lease is one query's hold on a client of a pool.
type lease[C closer] struct {
	pool *pool[C]
	// open must not block.
	open   func(access) C
	access access
	held   *pooled[C]
}

// get lets go of the client of another access, as after a change of password.
func (l *lease[C]) get(a access) C {
	if l.held == nil || l.access != a {
		l.release()
		l.pool.mu.Lock()
		defer l.pool.mu.Unlock()
		if l.pool.clients == nil {
			l.pool.clients = map[access]*pooled[C]{}
		}
		if l.pool.clients[a] == nil {
			l.pool.clients[a] = &pooled[C]{client: l.open(a)}
		}
		l.access, l.held = a, l.pool.clients[a]
		l.held.users++
	}
	return l.held.client
}

func (l *lease[C]) release() {
	if l.held == nil {
		return
	}
	l.pool.mu.Lock()
	l.held.users--
	last := l.held.users == 0
	if last {
		delete(l.pool.clients, l.access)
	}
	l.pool.mu.Unlock()
	if last {
		l.held.client.close()
	}
	l.held = nil
}

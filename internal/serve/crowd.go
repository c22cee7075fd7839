package serve

import (
	"context"
	"crypto/tls"
	"runtime"
	"syscall"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"golang.org/x/time/rate"
)

const (
	// handshakesPerCore a second take about a sixth of it.
	handshakesPerCore = 300
	// handshakeQueue is how long a client waits for its turn, which is less than an agent's patience.
	handshakeQueue = 7 * time.Second
)

// paceHandshakes is a tls.Config's GetConfigForClient. A fleet that reconnects at
// once would otherwise starve the log, and give up on handshakes that are half done.
func paceHandshakes() func(*tls.ClientHelloInfo) (*tls.Config, error) {
	perSecond := handshakesPerCore * runtime.GOMAXPROCS(0)
	turns := rate.NewLimiter(rate.Limit(perSecond), perSecond)
	return func(*tls.ClientHelloInfo) (*tls.Config, error) {
		ctx, cancel := context.WithTimeout(context.Background(), handshakeQueue)
		defer cancel()
		err := turns.Wait(ctx)
		if err != nil {
			<-ctx.Done() // a client that is turned away at once is back at once
		}
		return nil, err
	}
}

// maxConnections leaves a quarter of the open files to the log and the providers.
// The bus stores nothing more once it has failed to open one.
func maxConnections() int {
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) != nil {
		return server.DEFAULT_MAX_CONNECTIONS
	}
	return int(min(files.Cur, 1<<30) / 4 * 3)
}

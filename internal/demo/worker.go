package demo

import (
	"context"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/gofrs/flock"

	"github.com/tideline/tideline/internal/demo/burn"
)

// WorkerCommand is the hidden subcommand that must call Work with its two arguments.
const WorkerCommand = "__demo-worker"

const healthPath = "/healthz"

// Work serves HTTP on a loopback port, at requestCost of CPU for each request.
// It returns when ctx ends, or when the demo's lock on the leash file does,
// which happens however the demo dies.
func Work(ctx context.Context, port, leash string) error {
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", port))
	if err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.HandleFunc(healthPath, func(http.ResponseWriter, *http.Request) {})
	routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		burn.CPU(requestCost)
		_, _ = io.WriteString(w, "done\n") // a client that has left needs no answer
	})
	server := &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}
	ended := make(chan error, 2)
	go func() { ended <- server.Serve(listener) }()
	go func() { ended <- flock.New(leash).RLock() }()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
	}
	finish, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	return server.Shutdown(finish)
}

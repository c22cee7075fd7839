// Worker is the application in end-to-end tests. Its argument is the folder that steers it.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/tideline/tideline/e2e/harness/steer"
	"github.com/tideline/tideline/internal/demo/burn"
)

const beat = 100 * time.Millisecond

type worker struct {
	dir, pid string
	requests atomic.Int64
}

func main() {
	w := &worker{dir: os.Args[1], pid: strconv.Itoa(os.Getpid())}
	go func() {
		err := flock.New(filepath.Join(w.dir, steer.Leash)).RLock()
		log.Fatal("the test has ended: ", err)
	}()
	if err := os.WriteFile(filepath.Join(w.dir, steer.Alive, w.pid), nil, 0o600); err != nil {
		log.Fatal(err)
	}
	go w.load()
	stopped, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	server := &http.Server{Addr: "127.0.0.1:" + os.Getenv("PORT"), Handler: w}
	go func() {
		if err := server.ListenAndServe(); stopped.Err() == nil {
			log.Fatal(err)
		}
	}()
	// It does not finish its requests, so that one still in progress shows a drain that ended too soon.
	<-stopped.Done()
}

func (w *worker) behaviour() (behaviour steer.Behaviour) {
	for _, name := range []string{w.pid, steer.Everyone} {
		if data, err := os.ReadFile(filepath.Join(w.dir, name)); err == nil && json.Unmarshal(data, &behaviour) == nil {
			break
		}
	}
	return behaviour
}

func (w *worker) load() {
	last := time.Now()
	for range time.Tick(beat) {
		behaviour, elapsed := w.behaviour(), time.Since(last)
		last = time.Now()
		if behaviour.SharedCPU > 0 {
			behaviour.CPU += behaviour.SharedCPU / float64(w.running())
		}
		burn.CPU(time.Duration(behaviour.CPU * float64(elapsed)))
	}
}

func (w *worker) running() (n int) {
	entries, _ := os.ReadDir(filepath.Join(w.dir, steer.Alive))
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && syscall.Kill(pid, 0) == nil {
			n++
		}
	}
	return max(1, n)
}

func (w *worker) ServeHTTP(response http.ResponseWriter, request *http.Request) {
	switch behaviour := w.behaviour(); {
	case behaviour.Hung:
		<-request.Context().Done()
	case request.URL.Path == "/healthz":
		if behaviour.Unhealthy {
			response.WriteHeader(http.StatusInternalServerError)
		}
	case request.URL.Path == "/metrics":
		fmt.Fprintf(response, "# TYPE requests_total counter\nrequests_total %d\n%s\n", w.requests.Load(), behaviour.Metrics)
	default:
		w.requests.Add(1)
		sleep, _ := time.ParseDuration(request.FormValue("sleep"))
		time.Sleep(sleep)
		fmt.Fprint(response, os.Getenv("TIDELINE_INSTANCE"))
	}
}

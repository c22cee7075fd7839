package vm

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
)

const (
	// SocketEnv names the variable that holds the socket's path, where it is not DefaultSocket.
	SocketEnv     = "TIDELINE_AGENT_SOCKET"
	DefaultSocket = "/run/tideline-agent/agent.sock"
	// DefaultLeaseSec is the length of a lease that names none. MaxSeconds bounds a lease and a wait.
	DefaultLeaseSec = 600
	MaxSeconds      = 48 * 60 * 60

	maxCallers      = 1024
	maxRequestBytes = 16 << 10
	callTimeout     = 10 * time.Second
)

// The resources of the local API.
const (
	PathStatus     = "/v1/status"
	PathDrain      = "/v1/drain"
	PathBusy       = "/v1/busy"
	PathProtection = "/v1/protection"
)

// problem is the body of a refusal.
type problem struct {
	Error string `json:"error"`
}

// listen opens the socket to every user who can reach its folder.
func listen(path string) (net.Listener, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	if conn, err := net.Dial("unix", path); err == nil {
		conn.Close()
		return nil, fmt.Errorf("another agent listens on %s", path)
	}
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		_ = os.Remove(path) // Listen reports it if the dead socket stays
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, 0o666); err != nil {
		listener.Close()
		return nil, err
	}
	return listener, nil
}

// serve answers one request on each connection, until the listener closes. An
// http.Server would add a tenth to the agent's memory.
func (d *desk) serve(ctx context.Context, listener net.Listener) {
	callers := make(chan struct{}, maxCallers)
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			d.log.Warn().Err(err).Msg("cannot accept a local call")
			time.Sleep(time.Second)
			continue
		}
		callers <- struct{}{}
		go func() {
			defer func() { <-callers }()
			d.handle(ctx, conn)
		}()
	}
}

func (d *desk) handle(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_ = conn.SetReadDeadline(time.Now().Add(callTimeout))
	request, err := http.ReadRequest(bufio.NewReader(&boundedReader{conn, maxRequestBytes}))
	if err != nil {
		reply(conn, http.StatusBadRequest, problem{"not an HTTP request of at most 16 KiB"})
		return
	}
	if n, _ := io.Copy(io.Discard, request.Body); n > 0 {
		reply(conn, http.StatusBadRequest, problem{"a call has no body: give parameters in the query"})
		return
	}
	// A caller that hangs up is no longer waiting. This is not derived from the
	// agent's context, so that a shutdown cannot read as the end of a wait.
	present, gone := context.WithCancel(context.Background())
	defer gone()
	_ = conn.SetReadDeadline(time.Time{})
	go func() {
		_, _ = io.Copy(io.Discard, conn)
		gone()
	}()
	code, body := d.answer(present, request)
	reply(conn, code, body)
}

func (d *desk) answer(ctx context.Context, request *http.Request) (code int, body any) {
	var apply func(*duty)
	var err error
	switch route := request.Method + " " + request.URL.Path; route {
	case "GET " + PathDrain:
		wait, err := seconds(request.URL, "wait", 0)
		if err != nil {
			return http.StatusBadRequest, problem{err.Error()}
		}
		ctx, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		return http.StatusOK, d.notice(ctx)
	case "GET " + PathStatus:
		apply = func(*duty) {}
	case "PUT " + PathBusy, "DELETE " + PathBusy:
		apply = func(duty *duty) { duty.say(request.Method == http.MethodPut) }
	case "PUT " + PathProtection:
		var lease time.Duration
		lease, err = seconds(request.URL, "seconds", DefaultLeaseSec)
		apply = func(duty *duty) { duty.Protected = time.Now().Add(lease) }
	case "DELETE " + PathProtection:
		apply = func(duty *duty) { duty.Protected = time.Time{} }
	default:
		return http.StatusNotFound, problem{fmt.Sprintf("no such call: %.80q; there are GET %s, GET %s, and PUT and DELETE of %s and %s",
			route, PathStatus, PathDrain, PathBusy, PathProtection)}
	}
	if err != nil {
		return http.StatusBadRequest, problem{err.Error()}
	}
	return http.StatusOK, d.change(apply)
}

// seconds reads a call's only parameter.
func seconds(address *url.URL, name string, fallback int) (time.Duration, error) {
	if address.RawQuery == "" {
		return time.Duration(fallback) * time.Second, nil
	}
	query := address.Query()
	n, err := strconv.Atoi(query.Get(name))
	if err != nil || n < 0 || n > MaxSeconds || len(query) > 1 {
		return 0, fmt.Errorf("the query is %.80q, and must be %s=N with N from 0 to %d", address.RawQuery, name, MaxSeconds)
	}
	return time.Duration(n) * time.Second, nil
}

func reply(conn net.Conn, code int, body any) {
	data, _ := json.Marshal(body) // plain data, which always encodes
	_ = conn.SetWriteDeadline(time.Now().Add(callTimeout))
	_, _ = fmt.Fprintf(conn, "HTTP/1.1 %d %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s\n",
		code, http.StatusText(code), len(data)+1, data)
}

// ErrRefused is wrapped by Call's error when the agent answered, and said no.
var ErrRefused = errors.New("the agent refused")

// Call makes one call of the local API. target is a path, with any query.
func Call(ctx context.Context, socket, method, target string) (Status, error) {
	request, err := http.NewRequest(method, "http://agent"+target, nil)
	if err != nil {
		return Status{}, err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return Status{}, fmt.Errorf("no agent answers; start one, or set %s: %w", SocketEnv, err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	response, err := roundTrip(conn, request)
	if err != nil {
		return Status{}, fmt.Errorf("the agent did not answer: %w", cmp.Or(ctx.Err(), err))
	}
	defer response.Body.Close()
	var answer struct {
		Status
		Error string `json:"error"`
	}
	if err := json.UnmarshalRead(response.Body, &answer); err != nil {
		return Status{}, fmt.Errorf("read the agent's answer: %w", err)
	}
	if response.StatusCode != http.StatusOK {
		return Status{}, fmt.Errorf("%w: %s", ErrRefused, answer.Error)
	}
	return answer.Status, nil
}

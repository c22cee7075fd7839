package libvirt

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"sync"
	"time"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket/dialers"

	"github.com/tideline/tideline/schemas"
)

const (
	connectTimeout = 20 * time.Second
	// linger is how long a request in flight may outlast its context. The daemon
	// carries it out either way, and waiting for it keeps a retry from overtaking it.
	linger = 30 * time.Second
)

var errUnreachable = errors.New("cannot connect")

// session is one call's connection to one host. No connection outlives its
// call, so a restarted daemon or a broken link needs no care.
type session struct {
	*hypervisors
	*virt.Libvirt
	host schemas.LibvirtHost
}

// visit runs work on a new connection. It returns soon after ctx ends, which go-libvirt's calls do not.
func visit[T any](ctx context.Context, h *hypervisors, host schemas.LibvirtHost, work func(*session, context.Context) (T, error)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		client, conn, err := connect(ctx, h.dial, host.URI)
		if err != nil {
			done <- outcome{err: fmt.Errorf("%w to %s: %w", errUnreachable, host.URI, err)}
			return
		}
		stop := context.AfterFunc(ctx, func() { time.AfterFunc(linger, func() { conn.Close() }) })
		value, err := work(&session{h, client, host}, ctx)
		stop()
		if err == nil {
			// A plain close makes the daemon log an error.
			hung := time.AfterFunc(time.Second, func() { conn.Close() })
			_ = client.ConnectClose()
			hung.Stop()
		}
		conn.Close()
		done <- outcome{value, err}
	}()
	var end outcome
	select {
	case end = <-done:
	case <-ctx.Done():
		select {
		case end = <-done: // its error says what it was waiting for
		case <-time.After(poll):
			end.err = context.Cause(ctx)
		}
	}
	if end.err != nil {
		end.err = fmt.Errorf("libvirt host %s: %w", host.Name, end.err)
	}
	return end.value, end.err
}

func connect(ctx context.Context, dial dialFunc, address string) (*virt.Libvirt, net.Conn, error) {
	uri, err := url.Parse(address)
	if err == nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		return nil, nil, err
	}
	conn, err := dial(uri)
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, connectTimeout, fmt.Errorf("no answer within %s", connectTimeout))
	defer cancel()
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	client := virt.NewWithDialer(dialers.NewAlreadyConnected(conn))
	if err = client.ConnectToURI(virt.RemoteURI(uri)); !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		if said := conn.Close(); said != nil && !errors.Is(said, net.ErrClosed) {
			err = said
		}
		return nil, nil, err
	}
	return client, conn, nil
}

// is says whether the daemon answered with one of the codes.
func is(err error, codes ...virt.ErrorNumber) bool {
	answer, ok := errors.AsType[virt.Error](err)
	return ok && slices.Contains(codes, virt.ErrorNumber(answer.Code))
}

// unless drops an error that has one of the codes.
func unless(err error, codes ...virt.ErrorNumber) error {
	if is(err, codes...) {
		return nil
	}
	return err
}

// locks has a channel for each key that is held, closed on release. It is
// shared by the process, since a host serves many groups and templates.
var locks sync.Map

func lock(ctx context.Context, key any) (unlock func(), err error) {
	mine := make(chan struct{})
	for ctx.Err() == nil {
		theirs, held := locks.LoadOrStore(key, mine)
		if !held {
			return func() { locks.Delete(key); close(mine) }, nil
		}
		select {
		case <-theirs.(chan struct{}):
		case <-ctx.Done():
		}
	}
	return nil, context.Cause(ctx)
}

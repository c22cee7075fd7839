package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/auth"
	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/internal/datadir"
	"github.com/tideline/tideline/internal/dial"
	"github.com/tideline/tideline/schemas"
)

// defaultConnectTimeout lets a command with no server end within 2 s.
const defaultConnectTimeout = 1700 * time.Millisecond

// dataDir is the data folder, with its default.
func (a *app) dataDir() string { return cmp.Or(a.data, datadir.Default()) }

// credential is that of a file or of a data folder's owner. A flag outranks the
// environment. With only --nats it has no user, which serves to see if a server is there.
func (a *app) credential() (credential schemas.Credential, err error) {
	file, folder := a.credsFile, a.data
	if file == "" && folder == "" {
		file, folder = os.Getenv("TIDELINE_CREDS"), os.Getenv("TIDELINE_DATA")
		if file != "" && folder != "" {
			return credential, invalidf("TIDELINE_CREDS and TIDELINE_DATA may name different servers; unset one, or give --creds or --data")
		}
	}
	if file != "" {
		credential, err = readCredential(file)
	} else if a.natsURL == "" || folder != "" {
		credential, err = datadir.OwnerCredential(a.dataDir())
	}
	if a.natsURL != "" && errors.Is(err, datadir.ErrNoServer) {
		err = nil
	}
	credential.URL = cmp.Or(a.natsURL, credential.URL)
	return credential, err
}

func readCredential(path string) (credential schemas.Credential, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return credential, invalidf("--creds: %v", err)
	}
	// The cause stays out of the message, as it could quote the password.
	if json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &credential) != nil || credential.User == "" {
		return credential, invalidf("--creds: %s is not a credential: a JSON file with url, user and password, as tideline creds writes it", path)
	}
	return credential, nil
}

// client connects, and checks that a server answers requests. The connection closes when the command ends.
func (a *app) client(ctx context.Context) (*api.Client, error) {
	return a.connect(ctx, func(ctx context.Context, client *api.Client) error { return client.Call(ctx, api.VerbPing, nil, nil) })
}

// log connects and opens the log, which needs no process with the api role.
func (a *app) log(ctx context.Context) (log *bus.Log, client *api.Client, err error) {
	client, err = a.connect(ctx, func(ctx context.Context, client *api.Client) (err error) {
		log, err = bus.Open(ctx, client.Conn())
		return err
	})
	return log, client, err
}

// connect gives the connection and a first exchange, if any, one deadline: a hung server still accepts connections.
func (a *app) connect(ctx context.Context, greet func(context.Context, *api.Client) error) (*api.Client, error) {
	if a.connectTimeout <= 0 {
		return nil, invalidf("--connect-timeout must be above 0")
	}
	credential, err := a.credential()
	if err != nil {
		return nil, err
	}
	options, err := dial.Options(credential)
	if err != nil {
		return nil, invalidf("the server's %v", err)
	}
	options = append(options,
		nats.Name("tideline"), nats.CustomInboxPrefix(auth.InboxPrefix(cmp.Or(credential.User, "nobody"))),
		// One hung server of a cluster must leave time for the next.
		nats.Timeout(a.connectTimeout/time.Duration(len(serverAddress.FindAllString(credential.URL, 3)))),
		// A command that lasts outlives a restart of the server, and sends nothing late.
		nats.MaxReconnects(-1), nats.ReconnectWait(500*time.Millisecond), nats.ReconnectBufSize(-1), nats.IgnoreAuthErrorAbort(),
		nats.PingInterval(5*time.Second),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	)
	ctx, cancel := context.WithTimeout(ctx, a.connectTimeout)
	defer cancel()
	conn, err := connectWithin(ctx, credential.URL, options)
	if credential.User == "" && (err == nil || errors.Is(err, nats.ErrAuthorization)) {
		conn.Close()
		return nil, invalidf("--nats needs a credential for that server: add --creds FILE, or --data DIR on its own machine")
	} else if err != nil {
		return nil, a.unreachable(credential, err)
	}
	a.cleanUp = append(a.cleanUp, conn.Close)
	client := api.NewClient(conn, credential.User)
	if greet != nil {
		if err = greet(ctx, client); err != nil && errors.Is(conn.LastError(), nats.ErrPermissionViolation) {
			return nil, api.Errorf(api.Denied, "the credential of %s has no right to this command", credential.User)
		} else if err != nil {
			return nil, a.unreachable(credential, err)
		}
	}
	return client, nil
}

// connectWithin bounds what nats.Timeout does not, such as the look-up of a name.
func connectWithin(ctx context.Context, url string, options []nats.Option) (*nats.Conn, error) {
	var conn *nats.Conn
	done := make(chan error)
	go func() {
		var err error
		conn, err = nats.Connect(url, options...)
		select {
		case done <- err:
		case <-ctx.Done():
			conn.Close() // it accepts nil
		}
	}()
	select {
	case err := <-done:
		return conn, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

var (
	serverAddress = regexp.MustCompile(`[^,\s]+`)
	urlPassword   = regexp.MustCompile(`[^/,]*@`)
)

func (a *app) unreachable(credential schemas.Credential, err error) error {
	where, start := urlPassword.ReplaceAllString(credential.URL, ""), "tideline serve"
	if a.credsFile == "" && a.data != "" {
		start += " --data " + a.data
	}
	networkError, isNetwork := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, context.Canceled):
		return errors.New("interrupted")
	case errors.Is(err, nats.ErrAuthorization):
		return fmt.Errorf("the server at %s refused the credential of %s: it is revoked, or of another installation", where, credential.User)
	case errors.Is(err, nats.ErrTimeout), isNetwork && networkError.Timeout():
		return fmt.Errorf("no server answered at %s within %v: it is hung, overloaded or out of reach\n"+
			"  Wait longer with --connect-timeout, or start one with: %s", where, a.connectTimeout, start)
	case errors.Is(err, nats.ErrNoServers), errors.Is(err, api.ErrNoServer), isNetwork:
		return fmt.Errorf("no server answers at %s (%w); start one with: %s", where, err, start)
	}
	return fmt.Errorf("cannot use the server at %s: %w", where, err)
}

package auth

import (
	"context"
	"math"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/rs/zerolog"
)

// Door authenticates the clients of an embedded server.
type Door struct {
	secret Secret
	verbs  Verbs
	logger zerolog.Logger
	server *server.Server

	decided   chan struct{}
	authority *Authority
}

// NewServer makes a server that has Tideline's accounts and lets nobody in
// but through the returned Door. Clients other than the control plane wait
// there until Admit is called: refusing them would make some give up for good.
func NewServer(options *server.Options, secret Secret, verbs Verbs, logger zerolog.Logger) (*server.Server, *Door, error) {
	if err := options.ProcessConfigString("accounts {\n" + verbs.Accounts("") + "}"); err != nil {
		return nil, nil, err
	}
	d := &Door{secret: secret, verbs: verbs, logger: sampled(logger), decided: make(chan struct{})}
	options.CustomClientAuthentication = d
	var err error
	d.server, err = server.NewServer(options)
	return d.server, d, err
}

// Admit hands the waiting clients, and all later ones, to the authority. A nil one refuses them. Call it once.
func (d *Door) Admit(authority *Authority) {
	d.authority = authority
	close(d.decided)
}

// Check is called by the server for each new client.
func (d *Door) Check(client server.ClientAuthentication) bool {
	given := client.GetOpts()
	if from := client.RemoteAddress(); from != nil && from.Network() == "pipe" && given.Username == TheControl.User() {
		return d.secret.verify(TheControl, given.Password) && d.register(client, MainAccount, &server.User{})
	}
	if <-d.decided; d.authority == nil {
		return false
	}
	identity, ok := d.authority.Check(given.Username, given.Password)
	if !ok || client.Kind() != server.CLIENT {
		d.logger.Warn().Stringer("from", client.RemoteAddress()).Msg("refused a connection without a valid credential")
		return false
	}
	rights := d.verbs.Rights(identity)
	publish, subscribe := new(server.SubjectPermission), new(server.SubjectPermission)
	publish.Allow, publish.Deny = allowOnly(rights.Publish)
	subscribe.Allow, subscribe.Deny = allowOnly(rights.Subscribe)
	user := &server.User{Username: identity.label(), Permissions: &server.Permissions{Publish: publish, Subscribe: subscribe}}
	// A revocation that came before the label was set has not seen this connection.
	return d.register(client, rights.Account, user) && !d.authority.ended(user.Username)
}

func (d *Door) register(client server.ClientAuthentication, account string, user *server.User) bool {
	var err error
	if user.Account, err = d.server.LookupAccount(account); err != nil {
		return false
	}
	client.RegisterUser(user)
	return true
}

// List returns the server's clients.
func (d *Door) List(context.Context) ([]Connection, error) {
	page, err := d.server.Connz(&server.ConnzOptions{Username: true, Limit: math.MaxInt32})
	if err != nil {
		return nil, err
	}
	return connectionsOf(page), nil
}

// Cut closes a client's connection.
func (d *Door) Cut(_ context.Context, connection Connection) error {
	_ = d.server.DisconnectClientByID(connection.ID) // it fails only for a client that has gone
	return nil
}

func connectionsOf(page *server.Connz) []Connection {
	all := make([]Connection, len(page.Conns))
	for i, c := range page.Conns {
		all[i] = Connection{Server: page.ID, ID: c.Cid, Label: c.AuthorizedUser}
	}
	return all
}

// sampled keeps clients that retry for ever from filling the log.
func sampled(logger zerolog.Logger) zerolog.Logger {
	return logger.Sample(&zerolog.BurstSampler{Burst: 5, Period: time.Minute})
}

package auth

import (
	"errors"
	"fmt"
	"runtime"
	"strings"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"golang.org/x/crypto/bcrypt"
)

// The control plane's two further users on an outside cluster. Like
// TheControl they are in the cluster's configuration, and bypass the callout.
var (
	// TheCallout answers the servers' questions about clients.
	TheCallout = Identity{Kind: Control, Name: "control_callout"}
	// TheSystem lists and cuts connections.
	TheSystem = Identity{Kind: Control, Name: "control_system"}
)

func (s Secret) calloutIssuer() (nkeys.KeyPair, error) {
	return nkeys.FromRawSeed(nkeys.PrefixByteAccount, s.derive("callout"))
}

// ClusterConfig is the part of an outside NATS server's configuration that has
// the accounts and hands authentication to ServeCallout. It holds no secret.
func (v Verbs) ClusterConfig(secret Secret) (string, error) {
	issuer, err := secret.calloutIssuer()
	if err != nil {
		return "", err
	}
	public, err := issuer.PublicKey()
	if err != nil {
		return "", err
	}
	var users, names []string
	for _, identity := range []Identity{TheControl, TheCallout, TheSystem} {
		// The passwords are random, so the least cost is enough.
		hash, err := bcrypt.GenerateFromPassword([]byte(secret.Password(identity)), bcrypt.MinCost)
		if err != nil {
			return "", err
		}
		users = append(users, fmt.Sprintf("users: [{user: %s, password: %q}]", identity.User(), hash))
		names = append(names, identity.User())
	}
	return fmt.Sprintf(`accounts {
%sTIDELINE_CALLOUT { %s }
SYS { %s }
}
system_account: SYS
authorization {
  timeout: 10
  auth_callout { issuer: %s, account: TIDELINE_CALLOUT, auth_users: [%s] }
}
`, v.Accounts(users[0]), users[1], users[2], public, strings.Join(names, ", ")), nil
}

// ServeCallout authenticates an outside cluster's clients until conn, which is
// TheCallout's, closes. Any number of processes may serve it.
func (a *Authority) ServeCallout(conn *nats.Conn, verbs Verbs) error {
	issuer, err := a.secret.calloutIssuer()
	if err != nil {
		return err
	}
	logger := sampled(a.logger)
	answer := func(message *nats.Msg) {
		request, err := jwt.DecodeAuthorizationRequestClaims(string(message.Data))
		var token string
		if err == nil {
			response := jwt.NewAuthorizationResponseClaims(request.UserNkey)
			response.Audience = request.Server.ID
			if response.Jwt, err = a.grant(request, verbs, issuer); err != nil {
				logger.Warn().Err(err).Str("from", request.ClientInformation.Host).Msg("refused a connection")
				response.Error = err.Error()
			}
			token, err = response.Encode(issuer)
		}
		if err == nil {
			err = message.Respond([]byte(token))
		}
		if err != nil {
			logger.Warn().Err(err).Msg("cannot answer an auth callout")
		}
	}
	// Signatures are the cost of a connection, and each subscription has one goroutine.
	for range runtime.GOMAXPROCS(0) {
		if _, err := conn.QueueSubscribe(server.AuthCalloutSubject, "callout", answer); err != nil {
			return fmt.Errorf("listen for auth callouts: %w", err)
		}
	}
	return conn.Flush()
}

func (a *Authority) grant(request *jwt.AuthorizationRequestClaims, verbs Verbs, issuer nkeys.KeyPair) (string, error) {
	identity, ok := a.Check(request.ConnectOptions.Username, request.ConnectOptions.Password)
	if !ok || request.ClientInformation.Kind != "Client" {
		return "", errors.New("no valid credential")
	}
	rights := verbs.Rights(identity)
	user := jwt.NewUserClaims(request.UserNkey)
	user.Name, user.Audience = identity.label(), rights.Account
	user.Pub.Allow, user.Pub.Deny = allowOnly(rights.Publish)
	user.Sub.Allow, user.Sub.Deny = allowOnly(rights.Subscribe)
	return user.Encode(issuer)
}

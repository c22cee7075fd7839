package auth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

const deskTimeout = 10 * time.Second

// The requests of the desk, where the owner manages credentials.
const (
	verbIssue  = "issue"
	verbList   = "list"
	verbRevoke = "revoke"
)

func deskSubject(verb string) string { return "tideline.creds." + verb }

type deskRequest struct {
	Identity Identity `json:"identity,omitzero"`
	User     string   `json:"user,omitempty"`
}

type deskAnswer struct {
	Error      string              `json:"error,omitempty"`
	Enrollment provider.Enrollment `json:"enrollment,omitzero"`
	Issued     []Issued            `json:"issued,omitempty"`
}

// ServeDesk answers the owner until the mirror's connection closes. Enroll
// gives an identity its password and the way to the bus.
func (a *Authority) ServeDesk(enroll func(Identity) provider.Enrollment) error {
	_, err := a.mirror.Log().Conn().QueueSubscribe(deskSubject("*"), "desk", func(message *nats.Msg) {
		if message.Reply == "" {
			return
		}
		answer, err := a.answer(message, enroll)
		if err != nil {
			answer = deskAnswer{Error: err.Error()}
		}
		data, _ := json.Marshal(answer) // plain data, which always encodes
		if err := message.Respond(data); err != nil {
			a.logger.Warn().Err(err).Msg("cannot answer a request about credentials")
		}
	})
	return err
}

func (a *Authority) answer(message *nats.Msg, enroll func(Identity) provider.Enrollment) (answer deskAnswer, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), deskTimeout)
	defer cancel()
	var request deskRequest
	if err := json.Unmarshal(message.Data, &request); err != nil {
		return answer, fmt.Errorf("read the request: %w", err)
	}
	switch message.Subject {
	case deskSubject(verbList):
		answer.Issued = a.List()
	case deskSubject(verbRevoke):
		if err = a.Revoke(ctx, request.User); err == nil {
			a.logger.Info().Str("user", request.User).Msg("revoked a credential")
		}
	case deskSubject(verbIssue):
		identity := request.Identity
		if identity.Kind == Agent && a.managed(identity.Group) {
			return answer, fmt.Errorf("the group %s has a provider, and enrols its own instances; machines can join only a group without one", identity.Group)
		}
		if identity, err = a.Issue(ctx, identity); err == nil {
			answer.Enrollment = enroll(identity)
			a.logger.Info().Str("user", identity.User()).Str("kind", string(identity.Kind)).Msg("issued a credential")
		}
	default:
		err = errors.New("this server does not know the request")
	}
	return answer, err
}

func (a *Authority) managed(name string) (managed bool) {
	if g := a.mirror.Group(name); g != nil {
		g.Read(func(r *group.Replica, _ schemas.LogTime) { managed = r.Managed() })
	}
	return managed
}

// Desk is the owner's client for managing credentials.
type Desk struct{ Conn *nats.Conn }

// Issue makes a credential. Its password is never shown again.
func (d Desk) Issue(ctx context.Context, identity Identity) (provider.Enrollment, error) {
	answer, err := d.ask(ctx, verbIssue, deskRequest{Identity: identity})
	return answer.Enrollment, err
}

// List returns the issued credentials in order of user.
func (d Desk) List(ctx context.Context) ([]Issued, error) {
	answer, err := d.ask(ctx, verbList, deskRequest{})
	return answer.Issued, err
}

// Revoke ends a user's credential.
func (d Desk) Revoke(ctx context.Context, user string) error {
	_, err := d.ask(ctx, verbRevoke, deskRequest{User: user})
	return err
}

func (d Desk) ask(ctx context.Context, verb string, request deskRequest) (answer deskAnswer, err error) {
	if d.Conn.Opts.User != TheOwner.User() {
		return answer, fmt.Errorf("only the owner manages credentials, and this is the credential of %s", d.Conn.Opts.User)
	}
	ctx, cancel := context.WithTimeout(ctx, 2*deskTimeout)
	defer cancel()
	data, _ := json.Marshal(request) // plain data, which always encodes
	reply, err := d.Conn.RequestWithContext(ctx, deskSubject(verb), data)
	if err == nil {
		err = json.Unmarshal(reply.Data, &answer)
	}
	switch {
	case err != nil:
		return answer, fmt.Errorf("ask the server to %s credentials: %w", verb, err)
	case answer.Error != "":
		return answer, errors.New(answer.Error)
	}
	return answer, nil
}

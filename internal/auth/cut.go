package auth

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/tideline/tideline/internal/stage"
)

const (
	// cutPause lets the deletions of a scale-in share one look at the connections.
	cutPause = time.Second
	// cutPeriod catches a connection that was let in just as its credential ended.
	cutPeriod = time.Minute
)

// Connection is a client of one server.
type Connection struct {
	Server string
	ID     uint64
	// Label is the name that the server was told for its user.
	Label string
}

// Connections are the clients of the bus. Asking the servers, rather than
// keeping a list, stays right when this process starts after its clients.
type Connections interface {
	// List returns what it could learn, also with an error.
	List(ctx context.Context) ([]Connection, error)
	// Cut succeeds for a connection that has gone.
	Cut(ctx context.Context, connection Connection) error
}

func (a *Authority) keepCutting(ctx context.Context, connections Connections) {
	for {
		if err := a.cut(ctx, connections); err != nil && ctx.Err() == nil {
			a.logger.Warn().Err(err).Msg("cannot cut the connections of ended credentials; trying again")
			a.wake()
		}
		stage.Sleep(ctx, cutPause)
		select {
		case <-ctx.Done():
			return
		case <-a.revoked:
		case <-time.After(cutPeriod):
		}
	}
}

func (a *Authority) cut(ctx context.Context, connections Connections) error {
	all, err := connections.List(ctx)
	for _, connection := range all {
		if a.ended(connection.Label) {
			err = errors.Join(err, connections.Cut(ctx, connection))
		}
	}
	return err
}

// ended is false for a label that is not the Authority's: the control plane's, or one of a client yet to be let in.
func (a *Authority) ended(label string) bool {
	user, _, labelled := strings.Cut(label, "/")
	if !labelled {
		return false
	}
	identity, ok := a.find(user)
	return !ok || identity.label() != label
}

package auth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

const (
	// rollCall is how long the servers have to say that they are there.
	rollCall      = 500 * time.Millisecond
	systemTimeout = 5 * time.Second
	// connectionsPage keeps an answer to about a megabyte.
	connectionsPage = 2000
)

// Cluster is the Connections of outside servers, reached as TheSystem.
type Cluster struct{ Conn *nats.Conn }

// List returns the clients of every server that answers.
func (c Cluster) List(ctx context.Context) (all []Connection, err error) {
	servers, err := c.servers(ctx)
	for _, id := range servers {
		options := server.ConnzOptions{Username: true, Limit: connectionsPage}
		for more := true; more; options.Offset += connectionsPage {
			var page server.Connz
			err = errors.Join(err, c.ask(ctx, id, "CONNZ", options, &page))
			all = append(all, connectionsOf(&page)...)
			more = len(page.Conns) == connectionsPage
		}
	}
	return all, err
}

// Describe returns the settings and state of every server that answers.
func (c Cluster) Describe(ctx context.Context) (all []*server.Varz, err error) {
	servers, err := c.servers(ctx)
	for _, id := range servers {
		described := new(server.Varz)
		if err := c.ask(ctx, id, "VARZ", struct{}{}, described); err != nil {
			return nil, err
		}
		all = append(all, described)
	}
	return all, err
}

// Cut has a client's server close its connection.
func (c Cluster) Cut(ctx context.Context, connection Connection) error {
	err := c.ask(ctx, connection.Server, "KICK", server.KickClientReq{CID: connection.ID}, nil)
	if _, gone := errors.AsType[*server.ApiError](err); gone { // a server refuses only for a client that has gone
		return nil
	}
	return err
}

func (c Cluster) servers(ctx context.Context) (ids []string, err error) {
	answers, err := c.Conn.SubscribeSync(c.Conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer func() { _ = answers.Unsubscribe() }()
	if err := c.Conn.PublishRequest("$SYS.REQ.SERVER.PING.IDZ", answers.Subject, nil); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, rollCall)
	defer cancel()
	for {
		answer, err := answers.NextMsgWithContext(ctx)
		if err != nil && len(ids) == 0 {
			return nil, fmt.Errorf("find the cluster's servers: %w", err)
		} else if errors.Is(err, context.DeadlineExceeded) {
			return ids, nil
		}
		var id server.ServerID
		if err == nil {
			err = json.Unmarshal(answer.Data, &id)
		}
		if err != nil {
			return ids, err
		}
		ids = append(ids, id.ID)
	}
}

func (c Cluster) ask(ctx context.Context, id, what string, request, data any) error {
	ctx, cancel := context.WithTimeout(ctx, systemTimeout)
	defer cancel()
	body, _ := json.Marshal(request) // plain data, which always encodes
	reply, err := c.Conn.RequestWithContext(ctx, "$SYS.REQ.SERVER."+id+"."+what, body)
	answer := server.ServerAPIResponse{Data: data}
	if err == nil {
		err = json.Unmarshal(reply.Data, &answer)
	}
	if err == nil && answer.Error != nil {
		err = answer.Error
	}
	if err != nil {
		return fmt.Errorf("send %s to the server %s: %w", what, id, err)
	}
	return nil
}

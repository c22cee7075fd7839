package stage

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/tideline/tideline/schemas"
)

// liveTimeout is short, since every caller can do without an answer.
const liveTimeout = time.Second

// AskLive asks a group's collector for its view of the instances.
func AskLive(ctx context.Context, conn *nats.Conn, group string) (*schemas.Live, error) {
	ctx, cancel := context.WithTimeout(ctx, liveTimeout)
	defer cancel()
	reply, err := conn.RequestWithContext(ctx, schemas.LiveSubject(group), nil)
	if err != nil {
		return nil, fmt.Errorf("ask the collector of %s: %w", group, err)
	}
	live := new(schemas.Live)
	if err := json.Unmarshal(reply.Data, live); err != nil {
		return nil, fmt.Errorf("read the answer of the collector of %s: %w", group, err)
	}
	return live, nil
}

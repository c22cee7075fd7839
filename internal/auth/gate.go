package auth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/schemas"
)

const (
	jsPrefix   = "$JS.API."
	gatePrefix = "tideline.gate."
	// gateConsumers is half of a stream's 1,000, so that the control plane always finds room for its own.
	gateConsumers = 500
	gateTimeout   = 5 * time.Second
	// maxConsumerRequest is room for a filter on each of some thousand groups.
	maxConsumerRequest = 256 << 10
)

func gateSubject(request string) string { return gatePrefix + strings.TrimPrefix(request, jsPrefix) }

// ServeGate creates consumers for viewers and operators until the log's
// connection closes. They cannot do it themselves, because a consumer may
// deliver to any subject, and permissions do not see into a request.
func ServeGate(log *bus.Log) error {
	_, err := log.Conn().QueueSubscribe(gatePrefix+">", "gate", func(request *nats.Msg) {
		if request.Reply == "" {
			return
		}
		answer, err := pass(log, request)
		if err != nil {
			answer, _ = json.Marshal(server.ApiResponse{ // plain data, which always encodes
				Type:  server.JSApiConsumerCreateResponseType,
				Error: server.NewJSConsumerCreateError(err),
			})
		}
		_ = request.Respond(answer) // a client that hears nothing asks again
	})
	return err
}

func pass(log *bus.Log, request *nats.Msg) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), gateTimeout)
	defer cancel()
	var wanted server.CreateConsumerRequest
	if len(request.Data) > maxConsumerRequest {
		return nil, fmt.Errorf("the request is larger than %d bytes", maxConsumerRequest)
	} else if err := json.Unmarshal(request.Data, &wanted); err != nil {
		return nil, err
	}
	if to := wanted.Config.DeliverSubject; to != "" && !strings.HasPrefix(to, strings.TrimSuffix(sharedInbox, ">")) {
		return nil, errors.New("a push consumer's deliver subject must begin with _INBOX")
	}
	state, err := log.State(ctx)
	if err != nil {
		return nil, err
	}
	if state.Consumers >= gateConsumers && !consumerExists(ctx, log, wanted.Config.Durable) {
		return nil, fmt.Errorf("the log has %d consumers already: delete some", state.Consumers)
	}
	answer, err := log.Conn().RequestWithContext(ctx, jsPrefix+strings.TrimPrefix(request.Subject, gatePrefix), request.Data)
	if err != nil {
		return nil, err
	}
	return answer.Data, nil
}

func consumerExists(ctx context.Context, log *bus.Log, name string) bool {
	js, err := jetstream.New(log.Conn())
	if err == nil {
		_, err = js.Consumer(ctx, schemas.Stream, name)
	}
	return err == nil || errors.Is(err, jetstream.ErrNotPullConsumer)
}

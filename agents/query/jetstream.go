package query

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tideline/tideline/schemas"
)

// broker is a connection to one NATS server or cluster. It is made at the
// first use, and again at the first use after it was lost.
type broker struct {
	access
	connecting sync.Mutex
	conn       *nats.Conn
	// failure is the outcome of the last try, at tried. It answers for every query that waited for it.
	failure error
	tried   time.Time
}

func newBroker(a access) *broker { return &broker{access: a} }

func (b *broker) close() {
	b.connecting.Lock()
	defer b.connecting.Unlock()
	b.conn.Close()
}

func (b *broker) connection() (*nats.Conn, error) {
	asked := time.Now()
	b.connecting.Lock()
	defer b.connecting.Unlock()
	if (b.conn == nil || b.conn.IsClosed()) && !b.tried.After(asked) {
		b.conn, b.failure = b.connect()
		b.tried = time.Now()
	}
	return b.conn, b.failure
}

func (b *broker) connect() (*nats.Conn, error) {
	options := []nats.Option{
		nats.Name("tideline query"), nats.NoReconnect(), nats.PingInterval(10 * time.Second),
		nats.UserInfo(b.User, b.Password), nats.Token(b.Token),
		// The default handler prints what the server said.
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	}
	if b.Creds != "" {
		options = append(options, nats.UserCredentialBytes([]byte(b.Creds)))
	}
	if config, err := b.tlsConfig(); err != nil {
		return nil, err
	} else if config != nil {
		options = append(options, nats.Secure(config))
	}
	conn, err := nats.Connect(b.URL, options...)
	switch {
	case errors.Is(err, nats.ErrAuthorization):
		return nil, invalidError("the NATS server refused access: see the query's credential")
	case errors.Is(err, nats.ErrNoServers):
		return nil, nats.ErrNoServers
	case err != nil:
		return nil, unreachable(err)
	}
	return conn, nil
}

// backlog counts unacknowledged messages too, so that running jobs keep their instances.
func (b *broker) backlog(ctx context.Context, stream, consumer string) ([]schemas.Series, error) {
	conn, err := b.connection()
	if err != nil {
		return nil, err
	}
	// The client's own calls each serve only pull or only push consumers.
	subject := jetstream.DefaultAPIPrefix + "CONSUMER.INFO." + stream + "." + consumer
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	message, err := conn.RequestWithContext(ctx, subject, nil)
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return nil, errors.New("JetStream does not answer for this account")
	case errors.Is(err, context.DeadlineExceeded):
		return nil, fmt.Errorf("the server did not answer in time, or the user may not ask %s", subject)
	case err != nil:
		return nil, unreachable(err)
	}
	var reply struct {
		jetstream.ConsumerInfo
		Error *jetstream.APIError `json:"error"`
	}
	switch err := json.Unmarshal(message.Data, &reply); {
	case err != nil || reply.Error == nil && reply.Name != consumer:
		return nil, errors.New("the reply is not a consumer's state")
	case reply.Error == nil && reply.Cluster != nil && reply.Cluster.Leader == "":
		return nil, errors.New("the consumer has no leader, so its counts may be behind")
	case reply.Error == nil:
		labels := map[string]string{"stream": stream, "consumer": consumer}
		return []schemas.Series{{Labels: labels, Value: float64(reply.NumPending) + float64(reply.NumAckPending)}}, nil
	case reply.Error.ErrorCode == jetstream.JSErrCodeStreamNotFound:
		return nil, invalidError(fmt.Sprintf("there is no stream %.200s", stream))
	case reply.Error.ErrorCode == jetstream.JSErrCodeConsumerNotFound:
		return nil, invalidError(fmt.Sprintf("the stream %.200s has no consumer %.200s", stream, consumer))
	}
	return nil, fmt.Errorf("JetStream answered with error %d", reply.Error.ErrorCode)
}

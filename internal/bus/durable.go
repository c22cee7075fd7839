package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// durableAckWait is how long the successor of a killed reader waits for the message that was in hand.
const durableAckWait = 3 * time.Second

// ErrNoDurable is returned by FollowDurable when its consumer has been deleted.
var ErrNoDurable = errors.New("the server no longer has the durable consumer")

// CreateDurable makes a named reader of a subject, which starts at since or
// else at the first message. One that exists keeps its place.
func (l *Log) CreateDurable(ctx context.Context, name, subject string, since time.Time) error {
	consumer, err := l.stream.Consumer(ctx, name)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		config := jetstream.ConsumerConfig{
			Durable: name, FilterSubject: subject,
			// One message at a time keeps the order when one is sent again.
			AckPolicy: jetstream.AckExplicitPolicy, MaxAckPending: 1, AckWait: durableAckWait,
			// By then the log has moved past it.
			InactiveThreshold: DefaultRetention.Age,
		}
		if !since.IsZero() {
			config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &since
		}
		consumer, err = l.stream.CreateConsumer(ctx, config)
	}
	if err != nil {
		return fmt.Errorf("open the durable consumer %s: %w", name, err)
	}
	if has := consumer.CachedInfo().Config.FilterSubject; has != subject {
		return fmt.Errorf("the durable consumer %s follows %s, not %s; choose another name", name, has, subject)
	}
	return nil
}

// FollowDurable is Follow from where a named reader left off. A message is
// acknowledged after each has returned nil, so it may come twice but is never lost.
func (l *Log) FollowDurable(ctx context.Context, name string, each func(Message) error) error {
	consumer, err := l.stream.Consumer(ctx, name)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		return fmt.Errorf("%w %s", ErrNoDurable, name)
	} else if err != nil {
		return fmt.Errorf("open the durable consumer %s: %w", name, err)
	}
	messages, err := consumer.Messages(jetstream.PullHeartbeat(time.Second))
	if err != nil {
		return fmt.Errorf("read the log: %w", err)
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	for {
		raw, err := messages.Next()
		if err != nil {
			return fmt.Errorf("read the log: %w", err)
		}
		meta, err := raw.Metadata()
		if err == nil {
			err = each(messageOf(raw, meta))
		}
		if err != nil {
			return err
		}
		// What was handled is acknowledged even during a shutdown. If that fails, it comes again.
		ackCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), durableAckWait)
		_ = raw.DoubleAck(ackCtx)
		cancel()
	}
}

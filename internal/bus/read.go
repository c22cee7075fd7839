package bus

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tideline/tideline/internal/group"
)

// ErrStop ends a read without an error when its callback returns it.
var ErrStop = errors.New("stop reading")

// Message is a stored message, not yet decoded.
type Message struct {
	Subject  string
	Sequence uint64
	// Stored is the server's wall time.
	Stored time.Time
	Data   []byte
	// Pending is how many more messages the query matched when this one was sent.
	Pending uint64
}

// Record decodes the message.
func (m Message) Record() group.Record { return group.Decode(m.Subject, m.Sequence, m.Data) }

// Query selects messages. With no start, it begins at the first.
type Query struct {
	// Subjects may have wildcards. None means all.
	Subjects []string
	// After starts just behind a sequence, and Since at a time of storing.
	After uint64
	Since time.Time
	// LastPerSubject starts with only the last message of each subject.
	LastPerSubject bool
}

// Read calls each for the messages that match now, in order.
func (l *Log) Read(ctx context.Context, query Query, each func(Message) error) error {
	return l.consume(ctx, query, false, each)
}

// Follow calls each for the messages that match, now and later, in order and
// across reconnections, until ctx ends or each returns an error.
func (l *Log) Follow(ctx context.Context, query Query, each func(Message) error) error {
	return l.consume(ctx, query, true, each)
}

func (q Query) config() jetstream.OrderedConsumerConfig {
	// Any reader who knows a consumer's name can take its messages, and the client's own names follow one another.
	config := jetstream.OrderedConsumerConfig{NamePrefix: rand.Text(), FilterSubjects: q.Subjects, InactiveThreshold: 30 * time.Second}
	switch {
	case q.LastPerSubject:
		config.DeliverPolicy = jetstream.DeliverLastPerSubjectPolicy
	case q.After > 0:
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, q.After+1
	case !q.Since.IsZero():
		config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &q.Since
	}
	return config
}

func (l *Log) consume(ctx context.Context, query Query, follow bool, each func(Message) error) error {
	consumer, err := l.stream.OrderedConsumer(ctx, query.config())
	if err != nil {
		return fmt.Errorf("read the log: %w", err)
	}
	defer func() { l.release(consumer.CachedInfo()) }()
	left := consumer.CachedInfo().NumPending
	if !follow && left == 0 {
		return nil
	}
	// The heartbeat bounds how long a consumer that died with its server goes unnoticed.
	messages, err := consumer.Messages(jetstream.PullMaxMessages(1024), jetstream.PullHeartbeat(time.Second))
	if err != nil {
		return fmt.Errorf("read the log: %w", err)
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	for {
		message, err := next(messages)
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			return fmt.Errorf("read the log: %w", err)
		}
		if err := each(message); errors.Is(err, ErrStop) {
			return nil
		} else if err != nil {
			return err
		}
		if left--; !follow && (left == 0 || message.Pending == 0) {
			return nil
		}
	}
}

func next(messages jetstream.MessagesContext) (Message, error) {
	raw, err := messages.Next()
	if err != nil {
		return Message{}, err
	}
	return messageOf(raw)
}

func messageOf(raw jetstream.Msg) (Message, error) {
	meta, err := raw.Metadata()
	if err != nil {
		return Message{}, err
	}
	return Message{
		Subject: raw.Subject(), Sequence: meta.Sequence.Stream, Stored: meta.Timestamp,
		Data: raw.Data(), Pending: meta.NumPending,
	}, nil
}

// release frees a consumer's place, of which a stream has 1,000, without
// waiting. One that is left behind expires.
func (l *Log) release(info *jetstream.ConsumerInfo) {
	if info == nil {
		return
	}
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		_ = l.stream.DeleteConsumer(ctx, info.Name)
	}()
}

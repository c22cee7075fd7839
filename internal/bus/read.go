package bus

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

const (
	// firstPatience is how long a consumer may be silent before it is checked.
	// It doubles with each one in a row that brings nothing, as it may be slow rather than lost.
	firstPatience = 2 * time.Second
	maxPatience   = 16 * time.Second
	// askTimeout is short, since a question that was sent during an election is never answered.
	askTimeout = 3 * time.Second
	// maxAttempts is how many failures in a row end a read.
	maxAttempts = 10
	retryPause  = 500 * time.Millisecond
)

// ErrStop ends a read without an error when its callback returns it.
var ErrStop = errors.New("stop reading")

var errStalled = errors.New("the consumer has lost messages, or lags behind the log")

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
	return (&reader{log: l, query: query, each: each}).run(ctx)
}

// Follow calls each for the messages that match, now and later, in order and across
// reconnections and changes of leader. It returns when ctx ends, when each
// returns an error, or when the log has been out of reach for some time.
func (l *Log) Follow(ctx context.Context, query Query, each func(Message) error) error {
	return (&reader{log: l, query: query, each: each, follow: true}).run(ctx)
}

// A reader goes through one consumer after another. On a cluster a consumer
// lives on any one replica, which may lag or be cut off and still look well.
// So only the stream's leader is believed about where the log ends.
type reader struct {
	log    *Log
	query  Query // After moves on with each message
	each   func(Message) error
	follow bool

	// end is the sequence at which a read that does not follow is complete.
	end uint64
	// failures counts the attempts, and consumers those made, since one last proved to work.
	failures, consumers int
	// verdict is what each returned.
	verdict error
}

func (r *reader) run(ctx context.Context) error {
	for {
		err := r.consume(ctx, min(firstPatience<<r.consumers, maxPatience))
		r.failures++
		switch {
		case errors.Is(r.verdict, ErrStop), err == nil:
			return nil
		case r.verdict != nil:
			return r.verdict
		case ctx.Err() != nil:
			return ctx.Err()
		case !Transient(err) || r.failures == maxAttempts:
			return fmt.Errorf("read the log: %w", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(retryPause * time.Duration(min(r.failures-1, 2))):
		}
	}
}

func (r *reader) consume(ctx context.Context, patience time.Duration) error {
	last, err := r.unread(ctx)
	if err != nil || last == 0 && !r.follow {
		return err
	}
	r.end, r.consumers = cmp.Or(r.end, last), r.consumers+1
	messages, release, err := r.open(ctx, patience)
	if err != nil {
		return err
	}
	defer release()
	// owed is a sequence that the leader had at the last silence.
	for delivered, owed := uint64(0), uint64(0); ; {
		raw, err := messages.Next(jetstream.NextMaxWait(patience))
		if errors.Is(err, nats.ErrTimeout) {
			if owed > r.query.After {
				return errStalled
			}
			if owed, err = r.unread(ctx); err != nil || owed == 0 && !r.follow {
				return err
			} else if owed == 0 {
				r.failures, r.consumers = 0, 0
			}
			continue
		} else if err != nil {
			return err
		}
		meta, err := raw.Metadata()
		if err != nil {
			return err
		}
		if delivered++; meta.Sequence.Consumer != delivered {
			return errStalled
		}
		if meta.Sequence.Stream <= r.query.After {
			continue
		}
		r.query.After, r.failures, r.consumers = meta.Sequence.Stream, 0, 0
		if r.verdict = r.each(messageOf(raw, meta)); r.verdict != nil || !r.follow && r.query.After >= r.end {
			return r.verdict
		}
	}
}

// unread is the sequence of the last message that matches, or 0 if nothing is left to read.
func (r *reader) unread(ctx context.Context) (sequence uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	subjects := r.query.Subjects
	if len(subjects) == 0 {
		subjects = []string{schemas.LogSubjects}
	}
	for _, subject := range subjects {
		last, _, err := r.log.Last(ctx, subject)
		if err != nil {
			return 0, err
		}
		if last.Sequence > r.query.After && (r.query.After > 0 || !last.Stored.Before(r.query.Since)) {
			sequence = max(sequence, last.Sequence)
		}
	}
	return sequence, nil
}

func (r *reader) open(ctx context.Context, patience time.Duration) (messages jetstream.MessagesContext, release func(), err error) {
	config := r.query.config()
	creating, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	consumer, err := r.log.stream.CreateConsumer(creating, config)
	if err != nil {
		return nil, nil, err
	}
	messages, err = consumer.Messages(jetstream.PullMaxMessages(1024), jetstream.PullHeartbeat(patience/2))
	if err != nil {
		return nil, nil, err
	}
	unhook := context.AfterFunc(ctx, messages.Stop)
	return messages, func() {
		unhook()
		messages.Stop()
		go r.log.deleteConsumer(config.Name)
	}, nil
}

func (q Query) config() jetstream.ConsumerConfig {
	config := jetstream.ConsumerConfig{
		// Any reader who knows a consumer's name can take its messages.
		Name: rand.Text(), FilterSubjects: q.Subjects,
		AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: 30 * time.Second,
	}
	if len(q.Subjects) == 1 {
		config.FilterSubject, config.FilterSubjects = q.Subjects[0], nil
	}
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

func messageOf(raw jetstream.Msg, meta *jetstream.MsgMetadata) Message {
	return Message{Subject: raw.Subject(), Sequence: meta.Sequence.Stream, Stored: meta.Timestamp, Data: raw.Data(), Pending: meta.NumPending}
}

// deleteConsumer frees a consumer's place, of which a stream has 1,000. One that is left behind expires.
func (l *Log) deleteConsumer(name string) {
	ctx, cancel := context.WithTimeout(context.Background(), firstPatience)
	defer cancel()
	_ = l.stream.DeleteConsumer(ctx, name)
}

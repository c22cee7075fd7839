// Package bus keeps the log in JetStream: one stream, appended to behind
// fences, read in order and trimmed from its start.
package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

// MaxPayload is the message size that a server must allow: a checkpoint of the largest group.
const MaxPayload = 8 << 20

// duplicateWindow is the least that a server allows. Fences do the work of
// message ids here, and a server reads the whole window again when it starts.
const duplicateWindow = 100 * time.Millisecond

// formatKey is the stream's metadata entry that holds its format version.
const formatKey = "tideline.format"

// ErrNoLog is returned by Open when the server has no Tideline stream.
var ErrNoLog = errors.New("the NATS server has no Tideline log; tideline serve creates it")

// Log is the stream of every group's events. It is safe for concurrent use.
type Log struct {
	conn     *nats.Conn
	js       jetstream.JetStream
	stream   jetstream.Stream
	appender appender
	full     func() bool
}

// Options are the settings of a log.
type Options struct {
	// Replicas is for a new log. Default 1.
	Replicas int
	// Full, if set, says whether the server has run out of disk. It then leaves writes unanswered.
	Full func() bool
}

// Create opens the log, and makes it first if there is none.
func Create(ctx context.Context, conn *nats.Conn, options Options) (*Log, error) {
	log, err := Open(ctx, conn)
	if errors.Is(err, ErrNoLog) {
		log, err = create(ctx, conn, options)
	}
	if err == nil {
		log.full = options.Full
	}
	return log, err
}

func create(ctx context.Context, conn *nats.Conn, options Options) (*Log, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	_, err = js.CreateStream(ctx, jetstream.StreamConfig{
		Name:               schemas.Stream,
		Description:        "The event log of every Tideline group",
		Subjects:           []string{schemas.LogSubjects},
		Storage:            jetstream.FileStorage,
		Compression:        compression(options.Replicas),
		Replicas:           cmp.Or(options.Replicas, 1),
		DenyDelete:         true,
		AllowAtomicPublish: true,
		Duplicates:         duplicateWindow,
		Metadata:           map[string]string{formatKey: strconv.Itoa(schemas.FormatVersion)},
	})
	if err != nil && !errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		return nil, fmt.Errorf("create the log: %w", err)
	}
	return Open(ctx, conn)
}

// Open opens an existing log, unless a newer release wrote it or it is being restored.
func Open(ctx context.Context, conn *nats.Conn) (*Log, error) {
	log, err := open(ctx, conn)
	if err == nil && log.stream.CachedInfo().Config.Metadata[restoringKey] != "" {
		return nil, ErrRestoring
	}
	return log, err
}

func open(ctx context.Context, conn *nats.Conn) (*Log, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	stream, err := js.Stream(ctx, schemas.Stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, ErrNoLog
	} else if err != nil {
		return nil, fmt.Errorf("open the log: %w", err)
	}
	format, err := strconv.Atoi(stream.CachedInfo().Config.Metadata[formatKey])
	if err != nil {
		return nil, fmt.Errorf("the stream %s has no format version, so it is not a Tideline log", schemas.Stream)
	}
	if err := group.CheckFormat(format); err != nil {
		return nil, err
	}
	return &Log{conn: conn, js: js, stream: stream, appender: appender{conn: conn}}, nil
}

// Conn is the connection that the log is reached through.
func (l *Log) Conn() *nats.Conn { return l.conn }

// State is the stream's extent now, from its leader.
func (l *Log) State(ctx context.Context) (jetstream.StreamState, error) {
	// Stream.Info writes to its receiver, so each call has a stream of its own.
	stream, err := l.js.Stream(ctx, schemas.Stream)
	if err != nil {
		return jetstream.StreamState{}, fmt.Errorf("ask for the log's state: %w", err)
	}
	return stream.CachedInfo().State, nil
}

// Groups names every group that has a message of the topic in the log.
func (l *Log) Groups(ctx context.Context, topic schemas.Topic) ([]string, error) {
	stream, err := l.js.Stream(ctx, schemas.Stream)
	if err != nil {
		return nil, fmt.Errorf("list the log's groups: %w", err)
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(schemas.LogSubject("*", topic)))
	if err != nil {
		return nil, fmt.Errorf("list the log's groups: %w", err)
	}
	names := make([]string, 0, len(info.State.Subjects))
	for subject := range info.State.Subjects {
		name, _, _ := schemas.ParseLogSubject(subject)
		names = append(names, name)
	}
	return names, nil
}

// Last returns the last message of a subject, or false if it has none.
func (l *Log) Last(ctx context.Context, subject string) (Message, bool, error) {
	raw, err := l.stream.GetLastMsgForSubject(ctx, subject)
	return found(raw, err, subject)
}

// Next returns the first message of a subject at or after a sequence, or false if there is none.
func (l *Log) Next(ctx context.Context, subject string, sequence uint64) (Message, bool, error) {
	raw, err := l.stream.GetMsg(ctx, max(1, sequence), jetstream.WithGetMsgSubject(subject))
	return found(raw, err, subject)
}

func found(raw *jetstream.RawStreamMsg, err error, subject string) (Message, bool, error) {
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return Message{}, false, nil
	} else if err != nil {
		return Message{}, false, fmt.Errorf("read %s: %w", subject, err)
	}
	return Message{Subject: raw.Subject, Sequence: raw.Sequence, Stored: raw.Time, Data: raw.Data}, true, nil
}

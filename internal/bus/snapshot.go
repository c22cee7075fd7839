package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tideline/tideline/schemas"
)

const (
	// restoringKey is in the metadata of a log that is not fit to be served yet.
	restoringKey = "tideline.restoring"
	chunkSize    = 128 << 10
	chunkTimeout = time.Minute
	routeWait    = 5 * time.Second
)

// ErrRestoring is returned by Open for a log whose restore has not finished.
var ErrRestoring = errors.New("a restore of the log is under way, or was cut short; if so, run tideline restore again")

// Snapshot describes a stream's data in NATS's own backup format.
type Snapshot = server.JSApiStreamRestoreRequest

// TakeSnapshot writes a stream as it is at one moment, with its sequences, times and durable consumers.
func TakeSnapshot(ctx context.Context, conn *nats.Conn, stream string, out io.Writer) (*Snapshot, error) {
	chunks, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer func() { _ = chunks.Unsubscribe() }()
	snapshot, reconnects := new(Snapshot), conn.Stats().Reconnects
	request := server.JSApiStreamSnapshotRequest{DeliverSubject: chunks.Subject, ChunkSize: chunkSize}
	if err := ask(ctx, conn, fmt.Sprintf(server.JSApiStreamSnapshotT, stream), request, snapshot); err != nil {
		return nil, fmt.Errorf("back up the stream %s: %w", stream, err)
	}
	for {
		waiting, cancel := context.WithTimeout(ctx, chunkTimeout)
		chunk, err := chunks.NextMsgWithContext(waiting)
		switch cancel(); {
		case err != nil:
		case conn.Stats().Reconnects != reconnects:
			err = errors.New("the connection broke")
		case len(chunk.Data) > 0:
			if _, err = out.Write(chunk.Data); err == nil && chunk.Reply != "" {
				err = chunk.Respond(nil)
			}
		case chunk.Header.Get("Status") == "" || chunk.Header.Get("Status") == "204":
			return snapshot, nil
		default:
			err = fmt.Errorf("the server gave up: %s", chunk.Header.Get("Description"))
		}
		if err != nil {
			return nil, fmt.Errorf("back up the stream %s: %w", stream, err)
		}
	}
}

// PutSnapshot makes a stream from what TakeSnapshot wrote. The server refuses
// if it has one of that name. Open refuses a log that was put back until Restored is called.
func PutSnapshot(ctx context.Context, conn *nats.Conn, snapshot Snapshot, replicas int, data io.Reader) error {
	name := snapshot.Config.Name
	if snapshot.Config.Replicas = replicas; name == schemas.Stream {
		snapshot.Config.Metadata = map[string]string{formatKey: snapshot.Config.Metadata[formatKey], restoringKey: "true"}
		snapshot.Config.Compression = server.StoreCompression(compression(replicas))
	}
	var accepted server.JSApiStreamRestoreResponse
	err := ask(ctx, conn, fmt.Sprintf(server.JSApiStreamRestoreT, name), snapshot, &accepted)
	// The last chunk is empty.
	for chunk, n := make([]byte, chunkSize), 1; err == nil && n > 0; {
		if n, err = io.ReadFull(data, chunk); err == nil || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			err = exchange(ctx, conn, accepted.DeliverSubject, chunk[:n], nil)
		}
	}
	if err != nil {
		return fmt.Errorf("restore the stream %s: %w", name, err)
	}
	return nil
}

// Restored lets a log that was put back be served.
func (l *Log) Restored(ctx context.Context) error {
	return reconfigure(ctx, l.conn, schemas.Stream, func(config *jetstream.StreamConfig) bool {
		delete(config.Metadata, restoringKey)
		return true
	})
}

// OpenRestoring is Open for whoever restores the log.
func OpenRestoring(ctx context.Context, conn *nats.Conn) (*Log, error) { return open(ctx, conn) }

func ask(ctx context.Context, conn *nats.Conn, subject string, request, answer any) error {
	data, err := json.Marshal(request)
	if err != nil {
		return err
	}
	return exchange(ctx, conn, subject, data, answer)
}

func exchange(ctx context.Context, conn *nats.Conn, subject string, data []byte, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, chunkTimeout)
	defer cancel()
	reply, err := conn.RequestWithContext(ctx, subject, data)
	// On a cluster, word of a new subject can reach this node after the reply that
	// names it. A request that nobody got is safe to send again.
	for began := time.Now(); errors.Is(err, nats.ErrNoResponders) && time.Since(began) < routeWait; {
		time.Sleep(50 * time.Millisecond)
		reply, err = conn.RequestWithContext(ctx, subject, data)
	}
	if err != nil || len(reply.Data) == 0 {
		return err
	}
	var verdict struct {
		Error *jetstream.APIError `json:"error"`
	}
	switch err := json.Unmarshal(reply.Data, &verdict); {
	case err != nil:
		return err
	case verdict.Error != nil:
		return verdict.Error
	case answer == nil:
		return nil
	}
	return json.Unmarshal(reply.Data, answer)
}

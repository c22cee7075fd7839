package bus

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tideline/tideline/schemas"
)

const (
	appendTimeout = 5 * time.Second
	// A server takes batches of up to 1,000 messages.
	maxBatchMessages = 500
	maxBatchBytes    = 4 << 20
)

// ErrFenced is returned by Append when the fence no longer holds. Nothing was stored.
var ErrFenced = errors.New("another writer has moved the fence")

// ErrDiskFull is returned by Append while Options.Full says so. Nothing was stored.
var ErrDiskFull = errors.New("the server's disk is full")

// Fence lets an append through only while a subject's last message is at a
// sequence, or while the subject is empty for 0. The zero Fence always holds.
type Fence struct {
	Subject  string
	Sequence uint64
}

// Append stores an event and returns its sequence once it is on disk. After an
// error other than ErrFenced the event may have been stored, or may yet be.
func (l *Log) Append(ctx context.Context, event schemas.Event, fence Fence) (uint64, error) {
	if l.full != nil && l.full() {
		return 0, ErrDiskFull
	}
	data, err := event.Encode()
	if err != nil {
		return 0, err
	}
	w := &write{subject: schemas.LogSubject(event.Group, event.Data.Topic()), data: data, fence: fence, done: make(chan struct{})}
	l.appender.add(w)
	select {
	case <-w.done:
		if w.err != nil {
			return 0, fmt.Errorf("append to %s: %w", w.subject, w.err)
		}
		return w.sequence, nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

type write struct {
	subject string
	data    []byte
	fence   Fence

	sequence uint64
	err      error
	done     chan struct{}
}

// An appender commits the writes that queue up during one fsync as one atomic
// batch, so that many groups share the next.
type appender struct {
	conn    *nats.Conn
	mu      sync.Mutex
	queue   []*write
	running bool
}

func (a *appender) add(w *write) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.queue = append(a.queue, w)
	if !a.running {
		a.running = true
		go a.drain()
	}
}

func (a *appender) drain() {
	for batch := a.take(); len(batch) > 0; batch = a.take() {
		a.commit(batch)
	}
}

func (a *appender) take() []*write {
	a.mu.Lock()
	defer a.mu.Unlock()
	n, size := 0, 0
	for n < min(len(a.queue), maxBatchMessages) && (n == 0 || size+len(a.queue[n].data) <= maxBatchBytes) {
		size += len(a.queue[n].data)
		n++
	}
	batch := a.queue[:n:n]
	if a.queue = a.queue[n:]; len(a.queue) == 0 {
		a.queue = nil
	}
	a.running = n > 0
	return batch
}

func (a *appender) commit(batch []*write) {
	last, err := a.send(batch)
	// A refused batch stores nothing. Halving it finds the writes at fault, so
	// that one group's lost fence fails no other's write.
	_, refused := errors.AsType[*jetstream.APIError](err)
	if len(batch) > 1 && (refused || errors.Is(err, ErrFenced)) {
		a.commit(batch[:len(batch)/2])
		a.commit(batch[len(batch)/2:])
		return
	}
	for i, w := range batch {
		if w.err = err; err == nil {
			w.sequence = last - uint64(len(batch)-1-i)
		}
		close(w.done)
	}
}

// send returns the sequence of the batch's last message.
func (a *appender) send(batch []*write) (uint64, error) {
	if !a.conn.IsConnected() {
		return 0, nats.ErrDisconnected
	}
	var message *nats.Msg
	id := rand.Text()[:12]
	for i, w := range batch {
		message = &nats.Msg{Subject: w.subject, Data: w.data, Header: nats.Header{"Content-Type": {schemas.ContentType}}}
		if w.fence.Subject != "" {
			message.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(w.fence.Sequence, 10))
			message.Header.Set(jetstream.ExpectedLastSubjSeqSubjHeader, w.fence.Subject)
		}
		if len(batch) == 1 {
			break
		}
		message.Header.Set("Nats-Batch-Id", id)
		message.Header.Set("Nats-Batch-Sequence", strconv.Itoa(i+1))
		if i == len(batch)-1 {
			message.Header.Set("Nats-Batch-Commit", "1")
		} else if err := a.conn.PublishMsg(message); err != nil {
			return 0, err
		}
	}
	reply, err := a.conn.RequestMsg(message, appendTimeout)
	if err != nil {
		return 0, err
	}
	return parseAck(reply.Data)
}

func parseAck(data []byte) (uint64, error) {
	// A failed fence has one code on a lone server and another on a replicated stream.
	const wrongLastSequence, wrongLastSequenceReplicated = 10071, 10164
	var ack struct {
		Sequence uint64              `json:"seq"`
		Error    *jetstream.APIError `json:"error"`
	}
	switch err := json.Unmarshal(data, &ack); {
	case err != nil:
		return 0, fmt.Errorf("read the acknowledgement: %w", err)
	case ack.Error == nil && ack.Sequence == 0:
		return 0, errors.New("the acknowledgement has no sequence")
	case ack.Error == nil:
		return ack.Sequence, nil
	case ack.Error.ErrorCode == wrongLastSequence || ack.Error.ErrorCode == wrongLastSequenceReplicated:
		return 0, ErrFenced
	}
	return 0, ack.Error
}

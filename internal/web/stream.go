package web

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/stage"
	"github.com/tideline/tideline/schemas"
)

const (
	// heartbeatPeriod lets a client tell a quiet stream from a dead one.
	heartbeatPeriod = 5 * time.Second
	// changePause is the least time between two notices of change.
	changePause = 500 * time.Millisecond
)

// An eventStream is a response of server-sent events.
type eventStream struct {
	mu sync.Mutex
	w  http.ResponseWriter
}

func openStream(w http.ResponseWriter) *eventStream {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no") // else nginx holds events back
	return &eventStream{w: w}
}

// send writes the lines of one event, and gives up on a client that does not read.
func (e *eventStream) send(format string, args ...any) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	control := http.NewResponseController(e.w)
	_ = control.SetWriteDeadline(time.Now().Add(writeTimeout)) // every real connection takes one
	if _, err := fmt.Fprintf(e.w, format+"\n\n", args...); err != nil {
		return err
	}
	return control.Flush()
}

// streamDecisions sends each decision as a CloudEvent, with its sequence as the id to resume from.
func (s *Server) streamDecisions(w http.ResponseWriter, r *http.Request) {
	from, gap, err := s.decisionQuery(r)
	if err != nil {
		s.fail(w, r, err)
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	var beating sync.WaitGroup
	defer beating.Wait()
	defer cancel()
	stream := openStream(w)
	// The id comes first, so that a client that is cut off before any decision misses none.
	opening := "retry: 1000"
	if from.Since.IsZero() {
		opening += fmt.Sprintf("\nid: %d", from.After)
	}
	if gap {
		opening += "\nevent: gap\ndata: {\"message\":\"the log no longer has the position to resume from, so decisions may be missing\"}"
	}
	if stream.send("%s", opening) != nil {
		return
	}
	beating.Go(func() {
		for stage.Sleep(ctx, heartbeatPeriod) && stream.send(": alive") == nil {
		}
		cancel()
	})
	// However it ends, the client comes back with its last id.
	_ = s.Mirror.Log().Follow(ctx, from, func(message bus.Message) error {
		record := message.Record()
		if _, valid := record.Data.(*schemas.Decision); !valid {
			return nil
		}
		event, err := record.Encode()
		if err != nil {
			return err
		}
		return stream.send("id: %d\ndata: %s", message.Sequence, event)
	})
}

// decisionQuery is where a stream starts, and whether that is later than the client asked for.
func (s *Server) decisionQuery(r *http.Request) (from bus.Query, gap bool, err error) {
	q := queryOf(r)
	if id := r.Header.Get("Last-Event-ID"); id != "" {
		q.Set("after", id)
	}
	if q.Has("group") {
		q.err = api.CheckName(q.Get("group"))
	}
	state, err := s.Mirror.Log().State(r.Context())
	if err != nil {
		return from, false, err
	}
	from = bus.Query{Subjects: []string{schemas.LogSubject(cmp.Or(q.Get("group"), "*"), schemas.TopicDecision)}, After: q.number("after", state.LastSeq)}
	if q.Has("since") && !q.Has("after") {
		from.After, from.Since = 0, q.time("since", time.Time{})
	}
	gap = from.After > state.LastSeq || from.After > 0 && from.After+1 < state.FirstSeq
	from.After = min(from.After, state.LastSeq) // a log that was restored is shorter than the client remembers
	return from, gap, q.err
}

// streamChanges tells a page when to ask again, and whether the server's own view is current.
func (s *Server) streamChanges(w http.ResponseWriter, r *http.Request) {
	name, changed := r.URL.Query().Get("group"), make(chan struct{}, 1)
	defer s.Mirror.Listen(func(g *stage.Group, _ group.Record, _ error) {
		if name == "" || name == g.Name {
			select {
			case changed <- struct{}{}:
			default:
			}
		}
	})()
	stream := openStream(w)
	for stream.send(`data: {"current":%t}`, s.readError() == nil) == nil && stage.Sleep(r.Context(), changePause) {
		select {
		case <-changed:
		case <-time.After(heartbeatPeriod):
		case <-r.Context().Done():
			return
		}
	}
}

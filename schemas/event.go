package schemas

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	cloudevents "github.com/cloudevents/sdk-go/v2/event"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ContentType is the Content-Type header of a message that holds an event.
const ContentType = "application/cloudevents+json"

// The CloudEvents types.
const (
	TypeSample     = "tideline.sample.v1"
	TypeDirective  = "tideline.directive.v1"
	TypeSpec       = "tideline.spec.v1"
	TypeWindow     = "tideline.window.v1"
	TypeSchedule   = "tideline.schedule.v1"
	TypeHealth     = "tideline.health.v1"
	TypeResize     = "tideline.resize.v1"
	TypeHold       = "tideline.hold.v1"
	TypeInstance   = "tideline.instance.v1"
	TypeCheckpoint = "tideline.checkpoint.v1"
	TypeClaim      = "tideline.claim.v1"
)

// ErrUnknownType is returned by Decode for an event that this release does not know.
var ErrUnknownType = errors.New("unknown event type")

// Data is what an event says: a pointer to one of this package's event types.
type Data interface {
	// Type is the CloudEvents type.
	Type() string
	// Topic is the event's place in the log, or "" if it is not logged.
	Topic() Topic
}

var newData = map[string]func() Data{
	TypeSample:     func() Data { return new(Sample) },
	TypeDirective:  func() Data { return new(Directive) },
	TypeSpec:       func() Data { return new(Spec) },
	TypeWindow:     func() Data { return new(Window) },
	TypeSchedule:   func() Data { return new(Schedules) },
	TypeHealth:     func() Data { return new(Health) },
	TypeResize:     func() Data { return new(Decision) },
	TypeHold:       func() Data { return new(Decision) },
	TypeInstance:   func() Data { return new(Instances) },
	TypeCheckpoint: func() Data { return new(Checkpoint) },
	TypeClaim:      func() Data { return new(Claim) },
}

// Event is a CloudEvent about one group.
type Event struct {
	// ID is unique among the events of one group and topic.
	ID string
	// Group is the CloudEvents subject.
	Group string
	// Time is the wall time of the writer.
	Time time.Time
	// Sequence is the event's position in the stream. It is known once the
	// event is stored, so only exports and watches carry it on the wire.
	Sequence uint64
	Data     Data
}

// Encode writes the event as a structured CloudEvent. Equal events give equal bytes.
func (e Event) Encode() ([]byte, error) {
	data, err := json.Marshal(e.Data, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, fmt.Errorf("encode %s: %w", e.Data.Type(), err)
	}
	out := cloudevents.New()
	out.SetID(e.ID)
	out.SetSource("/tideline/" + e.Group)
	out.SetType(e.Data.Type())
	out.SetSubject(e.Group)
	out.SetTime(e.Time.Truncate(time.Millisecond))
	out.SetDataContentType(cloudevents.ApplicationJSON)
	if e.Sequence > 0 {
		// A CloudEvents integer has only 32 bits.
		out.SetExtension("sequence", strconv.FormatUint(e.Sequence, 10))
	}
	out.DataEncoded = data
	return out.MarshalJSON()
}

// A body is an event's data. It is decoded as it is read if the type came
// first, as Encode writes it, and is otherwise kept until the type is known.
type body struct {
	kind *string
	data Data
	raw  jsontext.Value
}

func (b *body) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	create, known := newData[*b.kind]
	if !known || decoder.PeekKind() != '{' {
		return json.UnmarshalDecode(decoder, &b.raw)
	}
	b.data = create()
	if err := json.UnmarshalDecode(decoder, b.data); err != nil {
		return &dataError{*b.kind, err}
	}
	return nil
}

type dataError struct {
	kind string
	err  error
}

func (e *dataError) Error() string { return fmt.Sprintf("data of %s: %v", e.kind, e.err) }

// Decode reads a structured CloudEvent of one of Tideline's types.
func Decode(message []byte) (Event, error) {
	var envelope struct {
		SpecVersion string    `json:"specversion"`
		ID          string    `json:"id"`
		Type        string    `json:"type"`
		Subject     string    `json:"subject"`
		Time        time.Time `json:"time"`
		Sequence    uint64    `json:"sequence,string"`
		Body        body      `json:"data"`
	}
	envelope.Body.kind = &envelope.Type
	if err := json.Unmarshal(message, &envelope); err != nil {
		if bad, ok := errors.AsType[*dataError](err); ok && jsontext.Value(message).IsValid() {
			return Event{}, bad
		}
		return Event{}, fmt.Errorf("not a CloudEvent in JSON: %w", err)
	}
	data := envelope.Body.data
	if envelope.SpecVersion != cloudevents.CloudEventsVersionV1 || envelope.ID == "" || data == nil && envelope.Body.raw.Kind() != '{' {
		return Event{}, errors.New(`not a CloudEvent with specversion "1.0", an id and an object as data`)
	}
	if data == nil {
		create, known := newData[envelope.Type]
		if !known {
			return Event{}, fmt.Errorf("%w %.80q", ErrUnknownType, envelope.Type)
		}
		data = create()
		if err := json.Unmarshal(envelope.Body.raw, data); err != nil {
			return Event{}, &dataError{envelope.Type, err}
		}
	}
	if data.Type() != envelope.Type {
		return Event{}, fmt.Errorf("an event of type %s has the data of %s", envelope.Type, data.Type())
	}
	return Event{ID: envelope.ID, Group: envelope.Subject, Time: envelope.Time, Sequence: envelope.Sequence, Data: data}, nil
}

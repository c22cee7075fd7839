package group

import (
	"fmt"

	"github.com/tideline/tideline/schemas"
)

// Record is one message of the log. One that is not a valid event for its
// subject has Err set, and is folded only to be counted.
type Record struct {
	// Event always has its Group and Sequence. It is shared, and never changed.
	schemas.Event
	Topic schemas.Topic
	Err   error
}

// NewRecord is the record of a valid event stored at a sequence.
func NewRecord(event schemas.Event, sequence uint64) Record {
	event.Sequence = sequence
	return Record{Event: event, Topic: event.Data.Topic()}
}

// Decode reads a stored message. Its group is the subject's, whatever the event says.
func Decode(subject string, sequence uint64, message []byte) Record {
	name, topic, _ := schemas.ParseLogSubject(subject)
	event, err := schemas.Decode(message)
	if err == nil && (event.Data.Topic() != topic || event.Group != name) {
		err = fmt.Errorf("a %s event about %.80q does not belong on %s", event.Data.Type(), event.Group, subject)
	}
	if err != nil {
		event = schemas.Event{}
	}
	event.Group, event.Sequence = name, sequence
	return Record{Event: event, Topic: topic, Err: err}
}

// Package replay reads an exported log, and proves its decisions by computing them again.
package replay

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tideline/tideline/decider"
	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

// InputError says that the input is not an export.
type InputError struct {
	Line int
	Err  error
}

func (e *InputError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

func (e *InputError) Unwrap() error { return e.Err }

// Read calls each for the events of an export: one CloudEvent a line, all of
// one group, in the order of their sequences but for a checkpoint at the start.
func Read(export io.Reader, each func(line int, record group.Record) error) error {
	lines := bufio.NewScanner(transform.NewReader(export, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(make([]byte, 64<<10), bus.MaxPayload)
	var name string
	var last uint64
	line := 1
	for ; lines.Scan(); line++ {
		text := bytes.TrimSpace(lines.Bytes())
		if len(text) == 0 {
			continue
		}
		event, err := schemas.Decode(text)
		switch {
		case err != nil:
		case event.Sequence == 0 || event.Data.Topic() == "":
			err = errors.New("the event has no place in a log; give the output of tideline export")
		case name != "" && event.Group != name:
			err = fmt.Errorf("an event of group %.80q follows those of %.80q; replay one group at a time", event.Group, name)
		case event.Sequence <= last:
			err = fmt.Errorf("sequence %d follows sequence %d; the events are repeated or out of order", event.Sequence, last)
		}
		if err != nil {
			return &InputError{line, err}
		}
		last = event.Sequence
		if checkpoint, ok := event.Data.(*schemas.Checkpoint); ok && name == "" {
			last = checkpoint.Position
		}
		name = event.Group
		if err := each(line, group.NewRecord(event, event.Sequence)); err != nil {
			return err
		}
	}
	if err := lines.Err(); err != nil {
		return &InputError{line, err}
	} else if name == "" {
		return &InputError{1, errors.New("there are no events; give the output of tideline export")}
	}
	return nil
}

// Start is the replica after the first record of an export or a history: a checkpoint, or the group's creation.
func Start(first group.Record) (*group.Replica, error) {
	switch data := first.Data.(type) {
	case *schemas.Checkpoint:
		return group.RestoreReplica(data, decider.New())
	case *schemas.Spec:
		replica := &group.Replica{State: group.New(first.Group), Follower: decider.New()}
		return replica, replica.Apply(first)
	}
	return nil, errors.New("an export starts with a checkpoint or with the apply that created the group")
}

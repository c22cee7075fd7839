package replay

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tideline/tideline/decider"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

// inFlight is how long a decision that is due at the end of an export may still be on its way.
const inFlight = 30 * time.Second

// Report is the result of Verify.
type Report struct {
	Group  string `json:"group"`
	Events int    `json:"events"`
	// Verified decisions were computed again and came out the same, byte for byte.
	Verified int `json:"verified"`
	// Unverified decisions are of another rules version, or rest on events from before the export.
	Unverified int `json:"unverified"`
	// CatchUps are the decisions that covered a backlog.
	CatchUps int `json:"catchUps"`
	// Difference is the first one found, where verifying stopped.
	Difference *Difference `json:"difference,omitempty"`
}

// Difference is a recorded decision that the log does not give, or one that the log gives and that is not recorded.
type Difference struct {
	Line     int    `json:"line"`
	Sequence uint64 `json:"sequence"`
	Message  string `json:"message"`
}

func (d *Difference) Error() string {
	return fmt.Sprintf("line %d (sequence %d): %s", d.Line, d.Sequence, d.Message)
}

// Verify computes every decision of an export again, at its recorded position.
// A difference is in the report; an error means that the input is no export.
func Verify(export io.Reader) (Report, error) {
	var v Verifier
	err := Read(export, v.Add)
	if _, differs := errors.AsType[*Difference](err); err != nil && !differs {
		return v.report, err
	}
	return v.Finish(), nil
}

// Verifier is Verify for records that come one at a time. The zero value is ready.
type Verifier struct {
	replica *group.Replica
	report  Report
	start   uint64
	// due has what the decider would have logged at each position since the last decision.
	due      map[uint64]schemas.Event
	dueLine  int
	dueSince uint64
	dueAt    schemas.LogTime
	// foreign says that the history was built by other rules, so that ours cannot be held to it.
	foreign bool
}

// Add takes the next record. It returns a *Difference, or an *InputError.
func (v *Verifier) Add(line int, record group.Record) error {
	v.report.Events++
	if v.replica == nil {
		return v.begin(line, record)
	}
	switch data := record.Data.(type) {
	case *schemas.Decision:
		if message := v.check(record.Event, data); message != "" {
			v.report.Difference = &Difference{line, record.Sequence, message}
			return v.report.Difference
		}
	case *schemas.Checkpoint:
		// From the first checkpoint under this release's rules, its decisions can be verified again.
		if v.foreign && data.Position == v.replica.Position && rulesOf(data) == decider.RulesVersion {
			return v.begin(line, record)
		}
	}
	if v.replica.Apply(record) == nil && record.Topic == schemas.TopicDecision {
		clear(v.due)
	}
	v.note(line)
	return nil
}

func (v *Verifier) begin(line int, record group.Record) (err error) {
	if v.replica, err = Start(record); err != nil {
		return &InputError{line, err}
	}
	checkpoint, ok := record.Data.(*schemas.Checkpoint)
	v.foreign = ok && rulesOf(checkpoint) != decider.RulesVersion
	v.report.Group, v.start, v.due = record.Group, v.replica.Position, map[uint64]schemas.Event{}
	v.note(line)
	return nil
}

func rulesOf(checkpoint *schemas.Checkpoint) int {
	var core struct {
		RulesVersion int `json:"rulesVersion"`
	}
	_ = json.Unmarshal(checkpoint.Decider, &core) // one that does not parse is of no known version
	return core.RulesVersion
}

func (v *Verifier) note(line int) {
	event, due := decider.Of(v.replica).Decide(v.replica.State)
	decision, _ := event.Data.(*schemas.Decision)
	if !due {
		clear(v.due)
		return
	}
	if len(v.due) == 0 {
		v.dueLine, v.dueSince, v.dueAt = line, decision.DueSince, decision.At
	}
	v.due[decision.Position] = event
}

// check returns what is wrong with a recorded decision, or "".
func (v *Verifier) check(recorded schemas.Event, decision *schemas.Decision) string {
	computed, due := v.due[decision.Position]
	v.foreign = v.foreign || decision.RulesVersion != decider.RulesVersion
	// The fold takes no decision that lands late: after the group was deleted, or behind a newer one.
	last := v.replica.Decision
	ignored := !v.replica.Exists() || v.replica.Deleting || last != nil && decision.Position <= last.Position
	switch {
	case v.foreign || !due && (ignored || decision.Position < v.start):
		v.report.Unverified++
		return ""
	case !due:
		return fmt.Sprintf("a decision for size %d is recorded at position %d, where the log gives none", decision.TargetSize, decision.Position)
	case decision.DueSince > v.dueSince:
		return fmt.Sprintf("the decision that fell due at position %d (line %d) is missing", v.dueSince, v.dueLine)
	}
	recorded.Sequence = 0
	if message := compare(recorded, computed); message != "" {
		return message
	}
	if v.report.Verified++; decision.DueSince != decision.Position {
		v.report.CatchUps++
	}
	return ""
}

// compare names the first field in which two events differ.
func compare(recorded, computed schemas.Event) string {
	a, errA := recorded.Encode()
	b, errB := computed.Encode()
	if err := errors.Join(errA, errB); err != nil {
		return err.Error()
	} else if bytes.Equal(a, b) {
		return ""
	}
	fieldsA, fieldsB := fields(a), fields(b)
	both := maps.Clone(fieldsA)
	maps.Copy(both, fieldsB)
	for _, name := range append([]string{"targetSize", "recommendedSize"}, slices.Sorted(maps.Keys(both))...) {
		if !bytes.Equal(fieldsA[name], fieldsB[name]) {
			return fmt.Sprintf("%s is recorded as %s, but the log gives %s", name, orAbsent(fieldsA[name]), orAbsent(fieldsB[name]))
		}
	}
	return "the decision differs from the one that the log gives"
}

// fields has an encoded event's attributes and the fields of its data.
func fields(event []byte) map[string]jsontext.Value {
	var all map[string]jsontext.Value
	_ = json.Unmarshal(event, &all) // Encode wrote it
	data := all["data"]
	delete(all, "data")
	_ = json.Unmarshal(data, &all)
	return all
}

func orAbsent(value jsontext.Value) string {
	if value == nil {
		return "absent"
	}
	return value.String()
}

// Finish checks the end of the export, and returns the report.
func (v *Verifier) Finish() Report {
	if v.report.Difference == nil && len(v.due) > 0 && !v.foreign && v.replica.Now.Sub(v.dueAt) > inFlight {
		v.report.Difference = &Difference{v.dueLine, v.dueSince, fmt.Sprintf(
			"a decision fell due here and is missing from the %s of log that follow", v.replica.Now.Sub(v.dueAt).Round(time.Second))}
	}
	return v.report
}

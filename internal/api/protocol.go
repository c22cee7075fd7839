// Package api is how operators read and change groups: requests and replies in
// JSON on the bus. The server is the only writer of spec events. The views that
// it answers with are plain functions of a mirror, which the dashboard shares.
package api

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"

	"github.com/tideline/tideline/schemas"
	"github.com/tideline/tideline/schemas/groupfile"
)

// The verbs that are not an action. Each action's verb is its name in lower case.
const (
	VerbPing    = "ping"
	VerbList    = "list"
	VerbGet     = "get"
	VerbExplain = "explain"
	VerbMetrics = "metrics"
	VerbApply   = "apply"
	// VerbDashboard is answered by a server that serves HTTP, with a link that signs in.
	VerbDashboard = "dashboard"
)

// actions are those that a ChangeRequest may ask for over the bus.
var actions = []schemas.Action{
	schemas.ActionResize, schemas.ActionUnpin, schemas.ActionPause, schemas.ActionResume, schemas.ActionDelete,
	schemas.ActionProtect, schemas.ActionReplace, schemas.ActionRollback, schemas.ActionAdopt, schemas.ActionSeed,
}

// The verbs that each kind of credential needs.
var (
	// ReadVerbs change nothing.
	ReadVerbs = []string{VerbPing, VerbMetrics, VerbList, VerbGet, VerbExplain, VerbDashboard}
	// WriteVerbs append to the log. An operator needs ReadVerbs too.
	WriteVerbs = writeVerbs()
)

func writeVerbs() []string {
	verbs := []string{VerbApply}
	for _, action := range actions {
		verbs = append(verbs, verbOf(action))
	}
	return verbs
}

func verbOf(action schemas.Action) string { return strings.ToLower(string(action)) }

const subjectPrefix = "tideline.api."

// Subject is where a user sends a request. The bus lets a credential publish
// only under its own name, so the subject says who asks.
func Subject(user, verb string) string { return subjectPrefix + user + "." + verb }

// Code is the kind of an Error.
type Code string

// The codes.
const (
	// Invalid is a request that could never succeed.
	Invalid Code = "INVALID"
	// NotFound is a group, an instance or a history that does not exist.
	NotFound Code = "NOT_FOUND"
	// Refused is a request that the group's present state does not allow.
	Refused Code = "REFUSED"
	// Conflict is an apply whose IfRevision is no longer the group's.
	Conflict Code = "CONFLICT"
	// Denied is a request beyond the credential's rights.
	Denied Code = "DENIED"
	// Failed is a fault of the control plane. The message says whether a change may have been stored.
	Failed Code = "FAILED"
)

// Error is the server's answer to a request that it did not carry out.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an *Error.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// CodeOf is the code of an *Error, Invalid for a bad group file, "" for nil and Failed for anything else.
func CodeOf(err error) Code {
	if err == nil {
		return ""
	} else if known, ok := errors.AsType[*Error](err); ok {
		return known.Code
	} else if _, ok := errors.AsType[*groupfile.Error](err); ok {
		return Invalid
	}
	return Failed
}

const (
	// errorHeader marks a reply whose body is an Error.
	errorHeader    = "Tideline-Error"
	encodingHeader = "Content-Encoding"
	// compressAbove keeps the largest group's instances well within one message.
	compressAbove = 1 << 20
)

func encodeReply(subject string, result any, failure error) (*nats.Msg, error) {
	reply := nats.NewMsg(subject)
	if failure != nil {
		result = &Error{Code: CodeOf(failure), Message: failure.Error()}
		reply.Header.Set(errorHeader, string(CodeOf(failure)))
	}
	var err error
	if reply.Data, err = json.Marshal(result, jsontext.AllowInvalidUTF8(true)); err != nil || len(reply.Data) <= compressAbove {
		return reply, err
	}
	var packed bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // the level is valid
	_, err = packer.Write(reply.Data)
	err = errors.Join(err, packer.Close())
	reply.Data = packed.Bytes()
	reply.Header.Set(encodingHeader, "gzip")
	return reply, err
}

func decodeReply(reply *nats.Msg, result any) error {
	var failure *Error
	if reply.Header.Get(errorHeader) != "" {
		failure = new(Error)
		result = failure
	}
	if result == nil {
		return nil
	}
	if err := decodeBody(reply, result); err != nil {
		return fmt.Errorf("read the server's answer: %w", err)
	}
	if failure != nil {
		return failure
	}
	return nil
}

func decodeBody(reply *nats.Msg, result any) error {
	if reply.Header.Get(encodingHeader) == "" {
		return json.Unmarshal(reply.Data, result)
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(reply.Data))
	if err != nil {
		return err
	}
	return json.UnmarshalRead(unpacked, result)
}

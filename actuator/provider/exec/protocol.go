package exec

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/schemas"
)

// Protocol is the version of the messages. A request may gain fields and
// optional operations within a version.
const Protocol = 1

// maxMessage bounds a request or reply. A listing of the largest group takes about 5 MiB.
const maxMessage = 32 << 20

// The operations. A program must answer the first three.
const (
	opList   = "list"
	opCreate = "create"
	opDelete = "delete"
	opAttach = "attach"
	opDetach = "detach"
	opCheck  = "check"
)

// unsupported is the error kind for an operation that the program does not know.
const unsupported provider.Kind = "unsupported"

// request is what the program reads on stdin.
type request struct {
	Protocol  int      `json:"protocol"`
	Operation string   `json:"operation"`
	Group     string   `json:"group"`
	Zones     []string `json:"zones,omitempty"`
	StateDir  string   `json:"stateDir"`
	// TimeoutSec is how long the program has before it is killed.
	TimeoutSec float64 `json:"timeoutSec"`
	// Config is set for the user's program, and Provider for one of Tideline's.
	Config   map[string]any    `json:"config,omitzero"`
	Provider *schemas.Provider `json:"provider,omitempty"`

	Instance provider.Instance   `json:"instance,omitzero"`
	Agent    provider.Enrollment `json:"agent,omitzero"`
	UserData string              `json:"userData,omitempty"`
	GraceSec *float64            `json:"graceSec,omitempty"`
}

// reply is what the program writes on stdout.
type reply struct {
	// Instances is nil when it is left out, which is not the same as empty.
	Instances []provider.Instance `json:"instances,omitzero"`
	// UnseenZones are those that Instances says nothing of.
	UnseenZones []string           `json:"unseenZones,omitempty"`
	Instance    *provider.Instance `json:"instance,omitempty"`
	Error       *failure           `json:"error,omitempty"`
}

type failure struct {
	Kind          provider.Kind `json:"kind,omitempty"`
	Message       string        `json:"message"`
	RetryAfterSec float64       `json:"retryAfterSec,omitzero"`
}

// decode reads exactly one JSON value. It refuses unknown fields, because a
// misspelt label would make an instance read as someone else's.
func decode(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff"))))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("more follows the JSON object")
	}
	return nil
}

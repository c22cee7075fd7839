package actuator

import (
	"time"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/schemas"
)

// Op is what a Call does.
type Op string

// The provider's operations, and OpLook, which asks the collector for its live view.
const (
	OpList   Op = "list"
	OpCreate Op = "create"
	OpDelete Op = "delete"
	OpAttach Op = "attach"
	OpDetach Op = "detach"
	OpLook   Op = "look"
)

// Call is I/O that the core wants done. Each is answered by one Result.
type Call struct {
	Op Op
	// Template says which of the group's providers to call.
	Template string
	Instance provider.Instance
	// Grace is that of a delete.
	Grace   time.Duration
	Timeout time.Duration
	Began   schemas.LogTime
}

// Result is how a Call ended.
type Result struct {
	Call
	Err error
	// Created answers OpCreate, Listed answers OpList, and Live answers OpLook.
	Created provider.Instance
	Listed  []provider.Instance
	Live    *schemas.Live
}

// Plan is what to do next. Its calls rest only on what the log already holds,
// so they need not wait for its event.
type Plan struct {
	// Event is to be logged, and folded before the next Step. It is nil when there is no news.
	Event *schemas.Instances
	Calls []Call
	// Cancel names the incarnations whose call in flight is no longer wanted.
	Cancel []string
	// Wake is when to step again if nothing else happens.
	Wake schemas.LogTime
}

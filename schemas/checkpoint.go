package schemas

import "github.com/go-json-experiment/json/jsontext"

// FormatVersion is the version of all that Tideline stores. A release opens
// its own and every earlier one, and refuses a newer one.
const FormatVersion = 1

// Checkpoint is a group's state as of a log position. Reading goes on from
// there, and the log before it may be trimmed.
type Checkpoint struct {
	Format   int    `json:"format"`
	Position uint64 `json:"position"`
	// Group is the fold that all roles share: spec, target size and roster.
	Group jsontext.Value `json:"group"`
	// Decider is the history behind stabilization and the forecasts.
	Decider jsontext.Value `json:"decider"`
}

// Claim says that a writer has taken a role over for a group. Each later write
// of that role is stored only while its claim is the last one.
type Claim struct {
	Role   Role   `json:"role"`
	Writer string `json:"writer"`
}

// Type is the CloudEvents type.
func (*Checkpoint) Type() string { return TypeCheckpoint }

// Topic is the place in the log, if any.
func (*Checkpoint) Topic() Topic { return TopicCheckpoint }

// Type is the CloudEvents type.
func (*Claim) Type() string { return TypeClaim }

// Topic is the place in the log, if any.
func (c *Claim) Topic() Topic { return ClaimTopic(c.Role) }

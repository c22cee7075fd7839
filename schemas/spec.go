package schemas

// Action is what an operator did to a group.
type Action string

// The actions. Each uses the fields of Spec that it names.
const (
	// ActionApply creates or updates the group: Group and Template, and Size for a new group's start.
	ActionApply Action = "APPLY"
	// ActionResize sets the target size: Size, and ForSec to pin it in any mode.
	ActionResize Action = "RESIZE"
	// ActionUnpin ends a pinned size early.
	ActionUnpin Action = "UNPIN"
	// ActionPause stops every create, delete and repair until ActionResume.
	ActionPause  Action = "PAUSE"
	ActionResume Action = "RESUME"
	// ActionDelete removes the group, and its instances unless KeepInstances.
	ActionDelete Action = "DELETE"
	// ActionProtect spares Instance from removal for ForSec; 0 ends the lease.
	ActionProtect Action = "PROTECT"
	// ActionReplace rolls the applied template through the group: Rollout.
	ActionReplace Action = "REPLACE"
	// ActionRollback makes the last good template the applied one, and rolls it through: Rollout.
	ActionRollback Action = "ROLLBACK"
	// ActionAdopt takes over the instances of Installations; with none, it leaves them alone for good.
	ActionAdopt Action = "ADOPT"
	// ActionRestore marks a log that came from a backup, whose history is no longer current.
	ActionRestore Action = "RESTORE"
	// ActionSeed gives a signal's forecast a history: Seed.
	ActionSeed Action = "SEED"
)

// Spec is an operator's change to a group.
type Spec struct {
	Action Action `json:"action"`
	// Revision is one more than that of the group's previous Spec.
	Revision int `json:"revision"`
	// By is the name of the credential that made the change.
	By string  `json:"by"`
	At LogTime `json:"at"`

	Group *Group `json:"group,omitzero"`
	// Template is the TemplateID of Group's provider.
	Template      string   `json:"template,omitempty"`
	Size          *int     `json:"size,omitempty"`
	ForSec        int      `json:"forSec,omitzero"`
	KeepInstances bool     `json:"keepInstances,omitzero"`
	Instance      string   `json:"instance,omitempty"`
	Rollout       *Rollout `json:"rollout,omitzero"`
	Installations []string `json:"installations,omitempty"`
	Seed          *Seed    `json:"seed,omitzero"`
}

// Rollout limits a replacement. At least one of the two is above 0.
type Rollout struct {
	// MaxSurge is how many instances may exist beyond the target size.
	MaxSurge int `json:"maxSurge"`
	// MaxUnavailable is how many fewer than the target size may serve.
	MaxUnavailable int `json:"maxUnavailable"`
}

// Seed is past load of one signal, at even steps.
type Seed struct {
	Signal string `json:"signal"`
	// StartUnix is the wall time of the first value, in seconds.
	StartUnix int64 `json:"startUnix"`
	StepSec   int   `json:"stepSec"`
	// Totals are in the signal's unit, summed over the group. A negative one is a gap.
	Totals []float64 `json:"totals"`
}

// Type is the CloudEvents type.
func (*Spec) Type() string { return TypeSpec }

// Topic is the place in the log, if any.
func (*Spec) Topic() Topic { return TopicSpec }

package schemas

// InstanceState is a step in an instance's life. Creating and Deleting are
// logged before the provider is called.
type InstanceState string

// The states, in order. Only Draining can lead back.
const (
	// Creating is asked for, and may or may not exist at the provider.
	Creating InstanceState = "CREATING"
	// Starting runs, but is not ready for work.
	Starting InstanceState = "STARTING"
	// Running is ready, and is given to balancers.
	Running InstanceState = "RUNNING"
	// Draining takes no new work and finishes what it has.
	Draining InstanceState = "DRAINING"
	// Deleting is never taken back.
	Deleting InstanceState = "DELETING"
	// Deleted is gone, or was refused by the provider.
	Deleted InstanceState = "DELETED"
)

// Cause is why an instance is created or removed.
type Cause string

// The causes.
const (
	CauseResize      Cause = "RESIZE"
	CauseUnhealthy   Cause = "UNHEALTHY"
	CauseStopped     Cause = "STOPPED"
	CauseNeverReady  Cause = "NEVER_READY"
	CauseRefused     Cause = "REFUSED"
	CauseReplace     Cause = "REPLACE"
	CauseAdopted     Cause = "ADOPTED"
	CauseStray       Cause = "STRAY"
	CauseGroupDelete Cause = "GROUP_DELETED"
)

// Instance is all that the log says of one instance's life.
type Instance struct {
	Name string `json:"name"`
	// Incarnation is unique to one creation. A repaired instance keeps its name and gets a new one.
	Incarnation string        `json:"incarnation"`
	State       InstanceState `json:"state"`
	// Since is when it entered State.
	Since LogTime `json:"since"`
	// Cause is why it was created or, from Draining on, why it is removed.
	Cause Cause `json:"cause"`
	// Note tells an operator more about the last change.
	Note string `json:"note,omitempty"`
	// Template is the TemplateID that it was made from.
	Template string `json:"template,omitempty"`
	Zone     string `json:"zone,omitempty"`
	// Installation is set if it carries another installation's label and was adopted.
	Installation string `json:"installation,omitempty"`
	// ID is the provider's own.
	ID      string `json:"id,omitempty"`
	Address string `json:"address,omitempty"`
	// Port is set if the instance has one of its own.
	Port int `json:"port,omitzero"`
	// Started is when the provider first said that it runs.
	Started LogTime `json:"started,omitzero"`
	// Reported says that its agent has been heard.
	Reported bool `json:"reported,omitzero"`
	// Ready says that it has been Running.
	Ready bool `json:"ready,omitzero"`
	// Attached says that it is a member of the provider's own balancer.
	Attached bool `json:"attached,omitzero"`
	// Deadline is when a removal stops waiting for work to finish.
	Deadline LogTime `json:"deadline,omitzero"`
	// Recreate says that a new incarnation follows the removal.
	Recreate bool `json:"recreate,omitzero"`
	// Failures counts the incarnations before this one that failed early, in a row.
	Failures int `json:"failures,omitzero"`
}

// Counts says whether the instance counts towards the target size, as one under repair does.
func (i *Instance) Counts() bool { return i.InService() || i.Recreate }

// InService says whether the instance takes work or is on its way to.
func (i *Instance) InService() bool {
	return i.State == Creating || i.State == Starting || i.State == Running
}

// RolloutPhase is how far a replacement has come.
type RolloutPhase string

// The phases. New instances use the last good template until PhaseRolling.
const (
	PhaseCanary  RolloutPhase = "CANARY"
	PhaseRolling RolloutPhase = "ROLLING"
	PhaseFailed  RolloutPhase = "FAILED"
	PhaseDone    RolloutPhase = "DONE"
)

// Instances says that instances are about to change state, did, or failed to.
type Instances struct {
	// Changes replace the earlier records of the same names, in order.
	Changes []Instance `json:"changes,omitempty"`
	// StatusDetails replace those of the previous Instances.
	StatusDetails []StatusDetail `json:"statusDetails,omitempty"`
	// Found is the number of instances that the provider listed, when some of
	// them were unknown to the log. The group starts from at least that size.
	Found int `json:"found,omitzero"`
	// Listed says that this follows the provider's first listing since a restore.
	Listed bool `json:"listed,omitzero"`
	// Foreign are the other installations whose instances block creation. They replace the previous ones.
	Foreign []string `json:"foreign,omitempty"`
	// Rollout is set when a replacement moves to another phase.
	Rollout *RolloutStep `json:"rollout,omitempty"`
	// Gone says that a deleted group has nothing left.
	Gone bool `json:"gone,omitzero"`
}

// RolloutStep moves the replacement that the Spec of some revision began.
type RolloutStep struct {
	Revision int          `json:"revision"`
	Phase    RolloutPhase `json:"phase"`
	Note     string       `json:"note,omitempty"`
}

// Type is the CloudEvents type.
func (*Instances) Type() string { return TypeInstance }

// Topic is the place in the log, if any.
func (*Instances) Topic() Topic { return TopicInstance }

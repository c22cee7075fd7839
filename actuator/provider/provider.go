// Package provider is the boundary between the actuator and whatever makes
// instances. Each provider has a package beneath this one.
package provider

import (
	"context"
	"regexp"
	"time"

	"github.com/rs/zerolog"

	"github.com/tideline/tideline/schemas"
)

// Provider makes the instances of one group from one template. Its methods are
// called in parallel, may be repeated or cut short at any point, and return
// soon after their context ends. If it holds resources it is also an io.Closer.
type Provider interface {
	// Traits never change and need no I/O.
	Traits() Traits
	// List returns every instance labelled with the group, whatever its
	// installation, or an error: a partial list would read as instances gone.
	// Only with the error Unseen does it also return those of the other zones.
	List(ctx context.Context) ([]Instance, error)
	// Create returns once the instance runs and has an address. If that
	// incarnation exists already, whole or in part, it finishes and returns it.
	Create(ctx context.Context, request CreateRequest) (Instance, error)
	// Delete asks the instance to shut down, forces it after the grace period,
	// and removes all that belongs to it. It touches only an instance whose
	// labels all match, and succeeds when there is none.
	Delete(ctx context.Context, request DeleteRequest) error
}

// Balancer is a Provider with a load balancer of its own. It is used when Traits.Balancer is set.
type Balancer interface {
	// Attach makes the instance a member. It succeeds if it is one.
	Attach(ctx context.Context, instance Instance) error
	// Detach ends the membership, and returns once the balancer has drained the
	// instance. It succeeds if it is no member.
	Detach(ctx context.Context, instance Instance) error
}

// Checker is a Provider that can try its access and template without creating anything.
type Checker interface {
	Check(ctx context.Context) error
}

// Traits are what the actuator must know of a provider. A zero field takes its default.
type Traits struct {
	// Zones are where instances can go. Default: one place with no name.
	Zones []string
	// ListInterval is the time between listings. Default 30 s.
	ListInterval time.Duration
	// ListingLag is how long a listing may leave out an instance that exists. Default: never.
	ListingLag time.Duration
	// CreateTimeout bounds one Create. Default 10 minutes.
	CreateTimeout time.Duration
	// Parallel is the most calls in flight for the group. Default 16.
	Parallel int
	// BillingPeriod is set where each started period is billed whole.
	BillingPeriod time.Duration
	// Balancer says that the template names a balancer of the provider's.
	Balancer bool
}

// Identity is what a provider labels an instance with, beside the group's name.
type Identity struct {
	// Name is valid by schemas.ValidName and unique in the group at any one time.
	Name string `json:"name"`
	// Incarnation and Installation are lower-case letters and digits, at most 32.
	Incarnation  string `json:"incarnation"`
	Installation string `json:"installation"`
}

var idPattern = regexp.MustCompile(`^[a-z0-9]{1,32}$`)

// Valid says whether some installation could have given an instance these labels.
func (i Identity) Valid() bool {
	return schemas.ValidName(i.Name) && idPattern.MatchString(i.Incarnation) && idPattern.MatchString(i.Installation)
}

// Instance is an instance as its provider sees it.
type Instance struct {
	Identity
	// Template is the one given to Create.
	Template string `json:"template,omitempty"`
	// ID is the provider's own, if it has any.
	ID      string `json:"id,omitempty"`
	Zone    string `json:"zone,omitempty"`
	Address string `json:"address,omitempty"`
	// Port is set if the instance has one of its own.
	Port int `json:"port,omitzero"`
	// Stopped says that it has ended and will not run again by itself, or that only parts of it remain.
	Stopped bool `json:"stopped,omitzero"`
	// Detail is the provider's word on why it stopped.
	Detail string `json:"detail,omitempty"`
}

// CreateRequest asks for one incarnation.
type CreateRequest struct {
	Identity
	// Template is an id to keep as a label.
	Template string `json:"template"`
	Zone     string `json:"zone,omitempty"`
	// Agent is what the instance's agent needs. It holds a secret.
	Agent Enrollment `json:"agent"`
}

// DeleteRequest asks for the end of one incarnation. ID is empty if no Create ever answered.
type DeleteRequest struct {
	Instance
	// Grace is how long a clean shutdown may take.
	Grace time.Duration `json:"-"`
}

// Enrollment lets a new instance fetch, check and run its agent.
type Enrollment struct {
	Config schemas.AgentConfig `json:"config"`
	// Downloads has the agent's binary for each GOARCH that the control plane
	// can hand out, over HTTPS under Config.CA. It is empty on loopback.
	Downloads map[string]Download `json:"downloads,omitempty"`
	// Needed says that the group scales on what this agent reports.
	Needed bool `json:"needed,omitzero"`
}

// Download is where a file is, and its checksum.
type Download struct {
	URL    string `json:"url"`
	SHA256 string `json:"sha256"`
}

// Options are what a provider is opened with.
type Options struct {
	Group    string
	Template *schemas.Provider
	// Zones are the group file's, if it has any.
	Zones []string
	// Dir is a private folder for this group that outlives the process. It may not exist yet.
	Dir string
	Log zerolog.Logger
}

// Open makes a Provider. It does no network I/O: connections are made, and made again, by the calls.
type Open func(Options) (Provider, error)

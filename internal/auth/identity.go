// Package auth decides who may connect to the bus and what they may do there.
// One Authority serves the embedded server, an outside cluster's auth callout
// and the dashboard.
package auth

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/tideline/tideline/schemas"
)

// Kind is what a credential is for.
type Kind string

// The kinds. The first five are issued by the owner.
const (
	// Agent is a machine that Tideline did not create.
	Agent    Kind = "agent"
	Balancer Kind = "lb"
	Pusher   Kind = "pusher"
	Viewer   Kind = "viewer"
	Operator Kind = "operator"
	// Instance is one incarnation of an instance that Tideline created.
	Instance Kind = "instance"
	// Owner is whoever can read the data folder.
	Owner Kind = "owner"
	// Control is the control plane itself.
	Control Kind = "control"
)

// Grouped says whether an issued credential of the kind is for one group.
func (k Kind) Grouped() bool { return k == Agent || k == Balancer || k == Pusher }

// Identity is who holds a credential. It has no secret.
type Identity struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
	// Group is the one group that an instance, agent, balancer or pusher reports on.
	Group string `json:"group,omitempty"`
	// Nonce tells the credential from an earlier one of its name. An instance's is its incarnation.
	Nonce string `json:"nonce,omitempty"`
}

// The identities that every installation has.
var (
	TheOwner = Identity{Kind: Owner, Name: string(Owner)}
	// TheViewer is issued by the server itself, into the data folder.
	TheViewer  = Identity{Kind: Viewer, Name: string(Viewer)}
	TheControl = Identity{Kind: Control, Name: string(Control)}
)

// OfInstance is the identity of an instance that Tideline creates.
func OfInstance(group, name, incarnation string) Identity {
	return Identity{Kind: Instance, Group: group, Name: name, Nonce: incarnation}
}

// User is the name to connect with. A machine's begins with its group.
func (i Identity) User() string {
	switch i.Kind {
	case Instance:
		return i.Group + "." + i.Name + "." + i.Nonce
	case Agent, Balancer:
		return i.Group + "." + i.Source()
	}
	return i.Name
}

// Source is the name that the identity publishes samples under.
func (i Identity) Source() string {
	switch i.Kind {
	case Instance, Agent:
		return i.Name
	case Balancer:
		return schemas.BalancerSource + i.Name
	}
	return schemas.PushSource + i.Name
}

// Reads says whether the identity may see every group and its log.
func (i Identity) Reads() bool { return i.Kind == Viewer || i.Writes() }

// Writes says whether the identity may change groups.
func (i Identity) Writes() bool { return i.Kind == Operator || i.Kind == Owner || i.Kind == Control }

// label names the identity's connections, so that those of a revoked credential
// can be told from those of a new one with the same user.
func (i Identity) label() string { return i.User() + "/" + i.Nonce }

// Secret is the installation's key.
type Secret []byte

// Password is the identity's password. It cannot be had without the secret, which is never on the bus.
func (s Secret) Password(i Identity) string {
	return hex.EncodeToString(s.derive("password", string(i.Kind), i.Group, i.Name, i.Nonce))
}

func (s Secret) derive(parts ...string) []byte {
	mac := hmac.New(sha256.New, s)
	mac.Write([]byte(strings.Join(parts, "\x00")))
	return mac.Sum(nil)
}

func (s Secret) verify(i Identity, password string) bool {
	return hmac.Equal([]byte(s.Password(i)), []byte(password))
}

// CheckIssuable says why the owner cannot issue the identity.
func (i Identity) CheckIssuable() error {
	grouped := i.Kind.Grouped()
	switch {
	case !grouped && i.Kind != Viewer && i.Kind != Operator:
		return fmt.Errorf("the kind %.80q is none of agent, lb, pusher, viewer and operator", i.Kind)
	case !schemas.ValidName(i.Name):
		return fmt.Errorf("the name %.80q must be %s", i.Name, schemas.NameRule)
	case grouped && !schemas.ValidName(i.Group):
		return fmt.Errorf("the group %.80q must be %s", i.Group, schemas.NameRule)
	case !grouped && i.Group != "":
		return fmt.Errorf("a credential of kind %s is for every group", i.Kind)
	case i.User() == TheOwner.User() || i.User() == TheControl.User() || i.User() == TheViewer.User() && i.Kind != Viewer:
		return fmt.Errorf("the name %q is reserved", i.Name)
	}
	return nil
}

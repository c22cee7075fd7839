// Package cloud holds what the providers of rented machines share: how an
// instance is named and labelled, how errors get their kind, and how to wait.
package cloud

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"strings"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/schemas"
)

// The keys of Tideline's labels, in a form that every cloud takes.
const (
	LabelGroup        = schemas.ReservedLabelPrefix + "group"
	LabelName         = schemas.ReservedLabelPrefix + "name"
	LabelIncarnation  = schemas.ReservedLabelPrefix + "incarnation"
	LabelInstallation = schemas.ReservedLabelPrefix + "installation"
	LabelTemplate     = schemas.ReservedLabelPrefix + "template"
)

// Key is all that makes a machine one particular instance. A machine is
// changed or deleted only if the key in its labels equals the one asked for.
type Key struct {
	Group string
	provider.Identity
}

// KeyOf reads a machine's labels.
func KeyOf(labels map[string]string) Key {
	return Key{Group: labels[LabelGroup], Identity: provider.Identity{
		Name:         labels[LabelName],
		Incarnation:  labels[LabelIncarnation],
		Installation: labels[LabelInstallation],
	}}
}

// InGroup says whether labels are those that some installation gave an instance
// of the group. A stranger's machine with the group's label alone has none such.
func InGroup(labels map[string]string, group string) bool {
	key := KeyOf(labels)
	return key.Group == group && key.Valid()
}

// InstanceOf is the part of an instance that its labels hold.
func InstanceOf(labels map[string]string) provider.Instance {
	return provider.Instance{Identity: KeyOf(labels).Identity, Template: labels[LabelTemplate]}
}

// Labels are those of a new machine: the user's, of which later sets win, and then Tideline's.
func (k Key) Labels(template string, users ...map[string]string) map[string]string {
	labels := map[string]string{}
	for _, set := range users {
		maps.Copy(labels, set)
	}
	labels[LabelGroup] = k.Group
	labels[LabelName] = k.Name
	labels[LabelIncarnation] = k.Incarnation
	labels[LabelInstallation] = k.Installation
	labels[LabelTemplate] = template
	return labels
}

// Digest is 64 hexadecimal digits that depend on the whole key and on parts.
func (k Key) Digest(parts ...string) string {
	all := append([]string{k.Installation, k.Group, k.Name, k.Incarnation}, parts...)
	sum := sha256.Sum256([]byte(strings.Join(all, "\x00")))
	return hex.EncodeToString(sum[:])
}

// Hostname is the machine's name at its cloud: the instance's name and a suffix
// from the whole key. Clouds keep names unique, so a repeated create collides
// with its own machine, and never with another incarnation's or a stranger's.
func (k Key) Hostname() string {
	const longest, suffix = 63, 8
	return k.Name[:min(len(k.Name), longest-suffix-1)] + "-" + k.Digest()[:suffix]
}

// Zones are the group file's if it has any, or else the provider block's.
func Zones(options provider.Options, block []string) []string {
	if len(options.Zones) > 0 {
		return options.Zones
	}
	return block
}

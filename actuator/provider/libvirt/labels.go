package libvirt

import (
	"encoding/xml"
	"fmt"
	"strings"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/schemas"
)

// namespace is the XML namespace of a domain's labels.
const namespace = "urn:tideline:instance:1"

// The ends of a guest's volume names.
const (
	diskSuffix = "qcow2"
	seedSuffix = "iso"
)

// labels say whose a domain or volume is. Every name and id of a guest derives from them.
type labels struct {
	Group string
	provider.Identity
}

func (l labels) valid() bool { return schemas.ValidName(l.Group) && l.Valid() }

func (l labels) volume(suffix string) string {
	return schemas.LibvirtVolumePrefix + strings.Join([]string{l.Group, l.Name, l.Incarnation, l.Installation, suffix}, ".")
}

// uuid finds the domain that has all these labels, and no other. A clone of a
// guest has its metadata and another UUID, and so is nobody's instance.
func (l labels) uuid() uuid.UUID { return uuid.NewSHA1(uuid.NameSpaceURL, []byte(l.volume(namespace))) }

// mac has 40 bits of its own, where libvirt's choice has 24 and would collide in a large group.
func (l labels) mac() string {
	id := l.uuid()
	return fmt.Sprintf("52:%02x:%02x:%02x:%02x:%02x", id[0], id[1], id[2], id[3], id[4])
}

// volumeLabels reverses labels.volume.
func volumeLabels(name string) (labels, bool) {
	rest, ok := strings.CutPrefix(name, schemas.LibvirtVolumePrefix)
	parts := strings.Split(rest, ".")
	if !ok || len(parts) != 5 || (parts[4] != diskSuffix && parts[4] != seedSuffix) {
		return labels{}, false
	}
	found := labels{parts[0], provider.Identity{Name: parts[1], Incarnation: parts[2], Installation: parts[3]}}
	return found, found.valid()
}

// domainLabels reads the metadata of a domain; ok is false if it is not an instance.
func (s *session) domainLabels(domain virt.Domain) (found labels, template string, ok bool, err error) {
	text, err := s.DomainGetMetadata(domain, int32(virt.DomainMetadataElement), virt.OptString{namespace}, virt.DomainAffectCurrent)
	if err != nil {
		return found, "", false, unless(err, virt.ErrNoDomainMetadata, virt.ErrNoDomain)
	}
	var element struct {
		Group        string `xml:"group,attr"`
		Name         string `xml:"name,attr"`
		Incarnation  string `xml:"incarnation,attr"`
		Installation string `xml:"installation,attr"`
		Template     string `xml:"template,attr"`
	}
	if err := xml.Unmarshal([]byte(text), &element); err != nil {
		return found, "", false, fmt.Errorf("read the metadata of %s: %w", domain.Name, err)
	}
	found = labels{element.Group, provider.Identity{Name: element.Name, Incarnation: element.Incarnation, Installation: element.Installation}}
	return found, element.Template, virt.UUID(found.uuid()) == domain.UUID, nil
}

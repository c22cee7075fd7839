package schemas

import (
	"fmt"
	"strings"
)

// GCEProvider runs instances on Google Compute Engine. It signs in with the
// actuator's application default credentials.
type GCEProvider struct {
	// Project is the id of the project that holds the instances.
	Project string `json:"project"`
	// InstanceTemplate is the name of a global template in the project, or a template's path or URL,
	// such as regions/europe-west1/instanceTemplates/web.
	InstanceTemplate string `json:"instanceTemplate"`
	// Zones are the group's zones, such as europe-west1-b.
	Zones []string `json:"zones"`
	// Labels are added to those of the template. Keys that begin with "tideline-" are reserved.
	Labels map[string]string `json:"labels,omitempty"`
	// InstanceGroup names an unmanaged instance group that exists in each zone, as
	// a load balancer's backend. Ready instances become its members.
	InstanceGroup string `json:"instanceGroup,omitempty"`
	// UsePublicAddress makes Tideline reach instances at their external address, not their internal one.
	UsePublicAddress bool `json:"usePublicAddress,omitzero"`
}

var (
	gceProject  = compileLazily(`^([a-z0-9.-]+:)?[a-z][-a-z0-9]*$`)
	gceZone     = compileLazily(`^[a-z]+(-[a-z]+)+[0-9]+-[a-z0-9]+$`)
	gceTemplate = compileLazily(`^(?:(?:(?:https://[a-z.]+/compute/[a-z0-9]+/)?projects/([-a-z0-9.:]+)/)?` +
		`(?:global|regions/([-a-z0-9]+))/instanceTemplates/)?([a-z][-a-z0-9]{0,62})$`)
	gceLabelKey   = compileLazily(`^[\p{Ll}\p{Lo}][-_\p{Ll}\p{Lo}\p{N}]{0,62}$`)
	gceLabelValue = compileLazily(`^[-_\p{Ll}\p{Lo}\p{N}]{0,63}$`)
)

// TemplatePath takes InstanceTemplate apart. The region is empty for a global
// template, and the name is empty if the field is not valid.
func (p *GCEProvider) TemplatePath() (project, region, name string) {
	parts := gceTemplate().FindStringSubmatch(p.InstanceTemplate)
	switch {
	case parts == nil:
		return "", "", ""
	case parts[1] == "":
		return p.Project, parts[2], parts[3]
	}
	return parts[1], parts[2], parts[3]
}

// GCERegion is the region that a zone lies in.
func GCERegion(zone string) string { return zone[:max(0, strings.LastIndex(zone, "-"))] }

// Problems reports what can be seen to be wrong without asking Google.
func (p *GCEProvider) Problems() []Problem {
	var c cloudCheck
	c.field("project", p.Project, gceProject, "a project's id, such as my-project")
	c.field("instanceTemplate", p.InstanceTemplate, gceTemplate,
		"a template's name, or a path such as regions/europe-west1/instanceTemplates/web")
	c.zones("zones", p.Zones, gceZone, "a zone such as europe-west1-b")
	c.optional("instanceGroup", p.InstanceGroup, namePattern, "the name of an unmanaged instance group")
	c.labels("labels", p.Labels, gceLabelKey, gceLabelValue,
		"up to 63 lower-case letters, digits, hyphens and underscores; a key begins with a letter")
	_, region, _ := p.TemplatePath()
	for i, zone := range p.Zones {
		if region != "" && gceZone.MatchString(zone) && GCERegion(zone) != region {
			c.add(fmt.Sprintf("zones[%d]", i), "is %q, but the instance template serves only %s", zone, region)
		}
	}
	return c.problems
}

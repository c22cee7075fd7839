package schemas

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// ReservedLabelPrefix begins the keys of the labels and tags by which Tideline knows its cloud instances.
const ReservedLabelPrefix = "tideline-"

var anyText = compileLazily(`\S`)

// cloudCheck gathers the problems of a cloud's provider block.
type cloudCheck struct{ problems []Problem }

func (c *cloudCheck) add(path, format string, args ...any) {
	c.problems = append(c.problems, Problem{Path: path, Message: fmt.Sprintf(format, args...)})
}

// field checks a value that must be given.
func (c *cloudCheck) field(path, value string, pattern lazyPattern, want string) {
	if value == "" {
		c.add(path, "is missing; it must be %s", want)
	}
	c.optional(path, value, pattern, want)
}

func (c *cloudCheck) optional(path, value string, pattern lazyPattern, want string) {
	if value != "" && !pattern.MatchString(value) {
		c.add(path, "is %q; it must be %s", value, want)
	}
}

func (c *cloudCheck) list(path string, values []string, pattern lazyPattern, want string) {
	seen := make(map[string]bool, len(values))
	for i, value := range values {
		at := fmt.Sprintf("%s[%d]", path, i)
		c.field(at, value, pattern, want)
		if seen[value] {
			c.add(at, "%q is listed twice", value)
		}
		seen[value] = true
	}
}

// zones checks a list that needs at least one entry.
func (c *cloudCheck) zones(path string, values []string, pattern lazyPattern, want string) {
	if len(values) == 0 {
		c.add(path, "is missing; it must list at least %s", want)
	}
	c.list(path, values, pattern, want)
}

func (c *cloudCheck) labels(path string, labels map[string]string, keys, values lazyPattern, want string) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		switch at := path + "." + key; {
		case strings.HasPrefix(key, ReservedLabelPrefix):
			c.add(at, "keys that begin with %q are Tideline's own", ReservedLabelPrefix)
		case !keys.MatchString(key):
			c.add(at, "the key is %q; keys and values must be %s", key, want)
		case !values.MatchString(labels[key]):
			c.add(at, "is %q; keys and values must be %s", labels[key], want)
		}
	}
}

// Rented says whether the instances are a cloud's, and so far from the control plane's host.
func (p *Provider) Rented() bool {
	return p != nil && (p.Hetzner != nil || p.GCE != nil || p.EC2 != nil)
}

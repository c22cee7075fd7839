// Package filter parses the filter of a custom metric: terms of the form
// selector = "value", joined by AND.
package filter

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Filter is a parsed filter. The zero value selects every series.
type Filter struct {
	// Metric is the value of metric.type.
	Metric string
	// ResourceType is the value of resource.type, which only sets the scope.
	ResourceType string
	// Labels are the metric and resource labels that a series must carry.
	Labels map[string]string
	// HasResourceLabels says that some of Labels were given as resource labels.
	HasResourceLabels bool
}

// InstanceResource is the resource type of a per-instance metric.
const InstanceResource = "gce_instance"

// PerGroup says whether the filter makes its metric one value for the whole group.
func (f Filter) PerGroup() bool { return f.ResourceType != "" && f.ResourceType != InstanceResource }

var (
	termPattern  = regexp.MustCompile(`^([A-Za-z_][\w.-]*)\s*=\s*("(?:[^"\\]|\\.)*")`)
	andPattern   = regexp.MustCompile(`^\s+AND\s+`)
	labelPattern = regexp.MustCompile(`^(?:(metric|resource)\.)?labels?\.([A-Za-z_][\w.-]*)$`)
)

// Parse reads a filter.
func Parse(text string) (Filter, error) {
	var f Filter
	for rest := strings.TrimSpace(text); rest != ""; {
		term := termPattern.FindStringSubmatch(rest)
		if term == nil {
			return Filter{}, fmt.Errorf(`expected selector = "value" with straight double quotes at %.40q; other operators and functions are not allowed`, rest)
		}
		if err := f.add(term[1], term[2]); err != nil {
			return Filter{}, err
		}
		rest = rest[len(term[0]):]
		and := andPattern.FindString(rest)
		if rest != "" && and == "" {
			return Filter{}, fmt.Errorf("expected AND, in capitals, and another term at %.40q; OR is not allowed", strings.TrimSpace(rest))
		}
		rest = rest[len(and):]
	}
	return f, nil
}

func (f *Filter) add(selector, quoted string) error {
	value, err := strconv.Unquote(quoted)
	if err != nil {
		return fmt.Errorf("the value %.80s of %s has a bad escape", quoted, selector)
	}
	if !utf8.ValidString(value) {
		return fmt.Errorf("the value %.80s of %s is not UTF-8 text", quoted, selector)
	}
	if strings.Contains(value, "*") {
		return fmt.Errorf("the value %.80s of %s has a wildcard; give the exact value", quoted, selector)
	}
	var earlier string
	var repeated bool
	switch label := labelPattern.FindStringSubmatch(selector); {
	case value == "" && (selector == "metric.type" || selector == "resource.type"):
		return fmt.Errorf("the value of %s is empty; give one or remove the term", selector)
	case selector == "metric.type":
		earlier, f.Metric = f.Metric, value
	case selector == "resource.type":
		earlier, f.ResourceType = f.ResourceType, value
	case label != nil:
		if f.Labels == nil {
			f.Labels = map[string]string{}
		}
		earlier, repeated = f.Labels[label[2]]
		f.Labels[label[2]] = value
		f.HasResourceLabels = f.HasResourceLabels || label[1] == "resource"
	default:
		return fmt.Errorf("unknown selector %s; use metric.type, metric.labels.KEY, resource.type or resource.labels.KEY", selector)
	}
	if (repeated || earlier != "") && earlier != value {
		return fmt.Errorf("%s is both %q and %q, so nothing can match", selector, earlier, value)
	}
	return nil
}

package schemas

import (
	"strings"
)

// Stream is the JetStream stream that holds every group's log.
const Stream = "TIDELINE"

// LogSubjects matches the whole log.
const LogSubjects = logPrefix + ">"

const logPrefix = "tideline.log."

// Topic is the part of a log subject after the group's name.
type Topic string

// The topics of a group's log. Claims have one topic for each role.
const (
	TopicSpec       Topic = "spec"
	TopicWindow     Topic = "window"
	TopicSchedule   Topic = "schedule"
	TopicHealth     Topic = "health"
	TopicDecision   Topic = "decision"
	TopicInstance   Topic = "instance"
	TopicCheckpoint Topic = "checkpoint.decider"
)

// Role is a part of the control plane that has one writer for each group.
type Role string

// The roles.
const (
	RoleCollector Role = "collector"
	RoleDecider   Role = "decider"
	RoleActuator  Role = "actuator"
	RoleSchedule  Role = "schedule"
	RoleHealth    Role = "health"
	RoleQuery     Role = "query"
)

// ClaimTopic is where a role's writers log that they have taken a group over.
func ClaimTopic(role Role) Topic { return Topic("claim." + role) }

// LogSubject is the subject of one topic of a group's log. Either may be a wildcard.
func LogSubject(group string, topic Topic) string { return logPrefix + group + "." + string(topic) }

// ParseLogSubject undoes LogSubject.
func ParseLogSubject(subject string) (group string, topic Topic, ok bool) {
	rest, isLog := strings.CutPrefix(subject, logPrefix)
	group, tail, hasTopic := strings.Cut(rest, ".")
	return group, Topic(tail), isLog && hasTopic
}

// SampleSubject is where a source publishes its samples. The subject, which
// the bus authorizes, is the source's identity.
func SampleSubject(group, source string) string { return "tideline.sample." + group + "." + source }

// DirectiveSubject is where a source receives its Directive.
func DirectiveSubject(group, source string) string {
	return "tideline.directive." + group + "." + source
}

// LiveSubject answers any request with the group's Live view.
func LiveSubject(group string) string { return "tideline.live." + group }

// A source is an instance's name, or a name with one of these prefixes. No
// instance's name has an underscore.
const (
	// BalancerSource starts the name of one balancer node's agent.
	BalancerSource = "lb_"
	// PushSource starts the name of a user who pushes per-group metrics.
	PushSource = "push_"
	// QuerySource starts the name of the query agent's sources.
	QuerySource = "query_"
)

var namePattern = compileLazily(`^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$`)

// NameRule says in words what ValidName accepts.
const NameRule = "up to 63 lower-case letters, digits and hyphens, starting with a letter and not ending with a hyphen"

// ValidName says whether a group, instance, schedule or user may have the
// name. A valid name is safe in a subject, a path and a host name.
func ValidName(name string) bool { return namePattern.MatchString(name) }

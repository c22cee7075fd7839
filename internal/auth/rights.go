package auth

import (
	"slices"
	"strings"

	"github.com/tideline/tideline/schemas"
)

// The accounts. Whoever sends a request chooses where its answer goes, and no
// permission limits that choice. So those who may send requests, and are not
// trusted with the log, are kept in accounts where the log's subjects lead nowhere.
const (
	// MainAccount has the log, the control plane, the owner, the agents, whom
	// nothing answers, and the pushers, whom the API answers only in their own inbox.
	MainAccount     = "TIDELINE"
	ViewerAccount   = "TIDELINE_VIEWERS"
	OperatorAccount = "TIDELINE_OPERATORS"
)

const (
	// ControlInbox is the inbox prefix that the control plane must connect
	// with, since _INBOX is open to viewers.
	ControlInbox = "tideline.control"
	sharedInbox  = "_INBOX.>"
)

// InboxPrefix is the inbox prefix that only the user can read.
func InboxPrefix(user string) string { return "tideline.inbox." + user }

// MayAnswer says whether a user's request may be answered on its reply subject:
// the user's own inbox, or the server's stand-in for a subject in another
// account, which no client can choose.
func MayAnswer(user, reply string) bool {
	return strings.HasPrefix(reply, InboxPrefix(user)+".") || strings.HasPrefix(reply, "_R_.")
}

// Verbs are the API's, by who may use them.
type Verbs struct{ Push, Read, Write []string }

// Rights are all that a connection may do. An empty list allows nothing.
type Rights struct {
	Account            string
	Publish, Subscribe []string
}

// The JetStream requests that read the log. Consumers cannot be listed, so
// that nobody learns the names of the control plane's own.
var (
	logQuestions = []string{
		"$JS.API.INFO",
		"$JS.API.STREAM.NAMES",
		"$JS.API.STREAM.LIST",
		"$JS.API.STREAM.INFO." + schemas.Stream,
		"$JS.API.STREAM.MSG.GET." + schemas.Stream,
		"$JS.API.CONSUMER.INFO." + schemas.Stream + ".*",
		"$JS.API.CONSUMER.DELETE." + schemas.Stream + ".*",
		"$JS.ACK." + schemas.Stream + ".>",
		"$JS.ACK.*.*." + schemas.Stream + ".>",
		"$JS.FC." + schemas.Stream + ".>",
		"$JS.FC.*.*." + schemas.Stream + ".>",
	}
	logPull           = "$JS.API.CONSUMER.MSG.NEXT." + schemas.Stream + ".*"
	consumerCreations = []string{
		"$JS.API.CONSUMER.CREATE." + schemas.Stream,
		"$JS.API.CONSUMER.CREATE." + schemas.Stream + ".>",
		"$JS.API.CONSUMER.DURABLE.CREATE." + schemas.Stream + ".*",
	}
	// snapshots are the owner's alone: they go to any subject that is asked for.
	snapshots  = []string{"$JS.API.STREAM.SNAPSHOT.*", "$JS.SNAPSHOT.ACK.>"}
	logReading = slices.Concat(logQuestions, []string{logPull}, consumerCreations)
)

// Rights are those of an identity that Check returned.
func (v Verbs) Rights(i Identity) Rights {
	name := i.Name
	inbox := InboxPrefix(name) + ".>"
	reader := []string{schemas.LogSubjects, inbox}
	pushAnywhere := []string{schemas.SampleSubject("*", i.Source())}
	switch i.Kind {
	case Instance, Agent, Balancer:
		return Rights{MainAccount, []string{schemas.SampleSubject(i.Group, i.Source())}, []string{schemas.DirectiveSubject(i.Group, i.Source())}}
	case Pusher:
		return Rights{MainAccount, append(requests(name, v.Push), schemas.SampleSubject(i.Group, i.Source())), []string{inbox}}
	case Viewer:
		return Rights{ViewerAccount, slices.Concat(logReading, requests(name, v.Read)), append(reader, sharedInbox)}
	case Operator:
		return Rights{OperatorAccount, slices.Concat(logReading, requests(name, v.Read), requests(name, v.Write), pushAnywhere), reader}
	case Owner:
		return Rights{MainAccount, slices.Concat(logReading, requests(name, []string{">"}), pushAnywhere, snapshots, []string{deskSubject("*")}), reader}
	}
	return Rights{Account: ViewerAccount}
}

func requests(user string, verbs []string) (subjects []string) {
	for _, verb := range verbs {
		subjects = append(subjects, "tideline.api."+user+"."+verb)
	}
	return subjects
}

// allowOnly gives the allow and deny lists for subjects. To a server, an empty allow list allows everything.
func allowOnly(subjects []string) (allow, deny []string) {
	if len(subjects) == 0 {
		return nil, []string{">"}
	}
	return subjects, nil
}

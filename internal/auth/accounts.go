package auth

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tideline/tideline/schemas"
)

// A crossing is a subject that passes between MainAccount and others.
type crossing struct {
	// kind is "service" for requests that go in, or "stream" for messages that come out.
	kind    string
	subject string
	// as is the subject in the other accounts, if it differs.
	as string
	// many says that a request has many answers.
	many     bool
	accounts []string
}

func (v Verbs) crossings() (all []crossing) {
	both, operators := []string{ViewerAccount, OperatorAccount}, []string{OperatorAccount}
	for _, subject := range slices.Concat(logQuestions, requests("*", v.Read)) {
		all = append(all, crossing{kind: "service", subject: subject, accounts: both})
	}
	for _, subject := range consumerCreations {
		all = append(all, crossing{kind: "service", subject: gateSubject(subject), as: subject, accounts: both})
	}
	for _, subject := range append(requests("*", v.Write), schemas.SampleSubject("*", "*")) {
		all = append(all, crossing{kind: "service", subject: subject, accounts: operators})
	}
	return append(all,
		crossing{kind: "service", subject: logPull, many: true, accounts: both},
		crossing{kind: "stream", subject: schemas.LogSubjects, accounts: both},
		crossing{kind: "stream", subject: sharedInbox, accounts: []string{ViewerAccount}},
	)
}

// Accounts is the part of a NATS server's configuration that goes inside
// "accounts { }". The main text is added to MainAccount's block: an outside
// cluster lists the control plane's user there.
func (v Verbs) Accounts(main string) string {
	var out strings.Builder
	crossings := v.crossings()
	fmt.Fprintf(&out, "%s {\n  jetstream: enabled\n  %s\n  exports: [\n", MainAccount, main)
	for _, c := range crossings {
		fmt.Fprintf(&out, "    {%s: %q, accounts: [%s]", c.kind, c.subject, strings.Join(c.accounts, ", "))
		if c.many {
			out.WriteString(", response_type: stream")
		}
		out.WriteString("}\n")
	}
	out.WriteString("  ]\n}\n")
	for _, account := range []string{ViewerAccount, OperatorAccount} {
		fmt.Fprintf(&out, "%s {\n  imports: [\n", account)
		for _, c := range crossings {
			if !slices.Contains(c.accounts, account) {
				continue
			}
			fmt.Fprintf(&out, "    {%s: {account: %s, subject: %q}", c.kind, MainAccount, c.subject)
			if c.as != "" {
				fmt.Fprintf(&out, ", to: %q", c.as)
			}
			out.WriteString("}\n")
		}
		out.WriteString("  ]\n}\n")
	}
	return out.String()
}

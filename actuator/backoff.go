package actuator

import (
	"cmp"
	"strings"
	"time"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/schemas"
)

const (
	maxProviderWait = 5 * time.Minute
	// maxErrorText bounds a provider's words in the log.
	maxErrorText = 400
)

// backoff is the wait after some failures in a row: none after 0, first after 1, and factor times longer after each more.
func backoff(first time.Duration, factor, failures int, most time.Duration) time.Duration {
	if failures <= 0 {
		return 0
	}
	for ; failures > 1 && first < most; failures-- {
		first *= time.Duration(factor)
	}
	return min(first, most)
}

// recreateWait keeps a broken image from burning money in a loop: 1 s, 4 s, 16 s and so on to half an hour.
func recreateWait(failures int) time.Duration {
	return backoff(time.Second, 4, failures, 30*time.Minute)
}

// A refusal keeps creates out of a zone. Once it has run out, one create tries the zone again.
type refusal struct {
	kind     provider.Kind
	why      string
	failures int
	until    schemas.LogTime
}

func (s *step) refuse(zone string, err error) {
	r := s.refusals[zone]
	if r == nil {
		r = new(refusal)
		s.refusals[zone] = r
	}
	kind, retryAfter := provider.Classify(err)
	if kind != r.kind {
		r.kind, r.why = kind, errorText(err)
	}
	if r.until <= s.now { // the calls that were in flight together count as one failure
		r.failures++
		r.until = s.now.Add(max(min(retryAfter, time.Hour), backoff(10*time.Second, 2, r.failures, maxProviderWait)))
	}
}

// A rateLimit holds back every call of the group.
type rateLimit struct {
	why      string
	failures int
	until    schemas.LogTime
}

func (l *rateLimit) observe(err error, kind provider.Kind, retryAfter time.Duration, now schemas.LogTime) {
	switch {
	case kind == provider.RateLimit:
		if l.until <= now {
			l.failures++
		}
		l.why = cmp.Or(l.why, errorText(err))
		l.until = max(l.until, now.Add(cmp.Or(min(retryAfter, time.Hour), backoff(2*time.Second, 2, l.failures, maxProviderWait))))
	case l.until <= now:
		*l = rateLimit{}
	}
}

func errorText(err error) string { return providerText(err.Error()) }

func providerText(text string) string {
	text = strings.Join(strings.Fields(text), " ")
	if len(text) > maxErrorText {
		text = text[:maxErrorText] + "..."
	}
	return strings.ToValidUTF8(text, "")
}

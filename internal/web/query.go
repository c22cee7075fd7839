package web

import (
	"cmp"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/prometheus/common/model"

	"github.com/tideline/tideline/internal/api"
)

// A query reads a request's parameters, and keeps the first error.
type query struct {
	url.Values
	now time.Time
	err error
}

func queryOf(r *http.Request) *query { return &query{Values: r.URL.Query(), now: time.Now()} }

func (q *query) refuse(name, allowed string) {
	q.err = cmp.Or(q.err, api.Errorf(api.Invalid, "%s=%.60q is not %s", name, q.Get(name), allowed))
}

func (q *query) number(name string, otherwise uint64) uint64 {
	if !q.Has(name) {
		return otherwise
	}
	number, err := strconv.ParseUint(q.Get(name), 10, 63)
	if err != nil {
		q.refuse(name, "a whole number")
	}
	return number
}

func (q *query) time(name string, otherwise time.Time) time.Time {
	if !q.Has(name) {
		return otherwise
	}
	text := q.Get(name)
	if seconds, err := strconv.ParseUint(text, 10, 33); err == nil {
		return time.Unix(int64(seconds), 0)
	} else if ago, err := model.ParseDuration(text); err == nil {
		return q.now.Add(-time.Duration(ago))
	}
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		q.refuse(name, "a time: Unix seconds, 2027-01-02T15:04:05Z, or a time ago such as 90m or 7d")
	}
	return at
}

// span is the time between the parameters since and until, by default the last hour.
func (q *query) span() (since, until time.Time) {
	until = q.time("until", q.now)
	if since = q.time("since", until.Add(-time.Hour)); !since.Before(until) {
		q.refuse("since", "before until, which is now unless it is given")
	} else if until.Unix() <= 0 {
		q.refuse("until", "after 1970")
	}
	return since, until
}

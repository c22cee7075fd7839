// Package query publishes per-group metrics that it fetches: the result of a
// PromQL query, or the backlog of a JetStream consumer. What it cannot learn in
// full it leaves out, so the metric is missing and never too low.
package query

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"sync"
	"time"

	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/stage"
	"github.com/tideline/tideline/schemas"
)

// timeout leaves room for another try or two before a value stops counting.
const timeout = schemas.Freshness / 3

// Role runs every group's queries, over connections that they share.
type Role struct {
	secrets secrets
	web     pool[*prometheus]
	nats    pool[*broker]
}

// New returns the role of a host whose secrets are in the data folder.
func New(dataFolder string) *Role { return &Role{secrets: secretsIn(dataFolder)} }

// Name is the role's name in claims.
func (*Role) Name() schemas.Role { return schemas.RoleQuery }

// Wants says whether the group has a query.
func (*Role) Wants(state *group.State) bool {
	return state.Spec.Metrics != nil && len(state.Spec.Metrics.Queries) > 0
}

// job is one query, and the signal that picks from its result.
type job struct {
	metric string
	query  schemas.Query
	signal schemas.Signal
}

// counts says whether the metric's growth is what matters.
func (j job) counts() bool { return j.signal.Type != "" && j.signal.Type != schemas.Gauge }

func jobsOf(state *group.State) map[string]job {
	jobs := map[string]job{}
	if !state.Exists() || state.Spec.Metrics == nil {
		return jobs
	}
	for metric, query := range state.Spec.Metrics.Queries {
		j := job{metric: metric, query: query}
		for _, signal := range state.Signals {
			if signal.Metric == metric {
				j.signal = schemas.Signal{Labels: signal.Labels, Type: signal.Type}
			}
		}
		jobs[metric] = j
	}
	return jobs
}

// Run keeps a goroutine going for each query, so that a hung one delays no other.
func (r *Role) Run(ctx context.Context, session *stage.Session) error {
	type worker struct {
		job
		stop context.CancelFunc
	}
	var running sync.WaitGroup
	defer running.Wait()
	workers := map[string]worker{}
	for revision := 0; ; {
		var jobs map[string]job
		session.Read(func(replica *group.Replica, _ schemas.LogTime) {
			if replica.Revision != revision {
				revision, jobs = replica.Revision, jobsOf(replica.State)
			}
		})
		for metric, w := range workers {
			if jobs != nil && !reflect.DeepEqual(w.job, jobs[metric]) {
				w.stop()
				delete(workers, metric)
			}
		}
		for metric, j := range jobs {
			if _, started := workers[metric]; !started {
				ctx, stop := context.WithCancel(ctx)
				workers[metric] = worker{j, stop}
				running.Go(func() { r.poll(ctx, session, j) })
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-session.Changed():
		}
	}
}

// source is the name that a metric's samples come from. A metric's own name may not fit in a subject.
func source(metric string) string {
	return fmt.Sprintf("%s%.8x", schemas.QuerySource, sha256.Sum256([]byte(metric)))
}

func (r *Role) poll(ctx context.Context, session *stage.Session, j job) {
	fetch, release := r.fetcher(j.query)
	defer release()
	ticker := time.NewTicker(j.query.Interval())
	defer ticker.Stop()
	logger := session.Logger.With().Str("metric", j.metric).Logger()
	run, began, failing := rand.Text(), time.Now(), ""
	counter := counterWatch{sent: began}
	for {
		limited, cancel := context.WithTimeout(ctx, timeout)
		series, err := fetch(limited)
		cancel()
		if ctx.Err() != nil {
			return
		}
		sample := &schemas.Sample{Run: run, Clock: 1 + time.Since(began).Milliseconds()}
		if err == nil {
			sample.Series, err = j.pick(series)
		}
		if err == nil && j.counts() && !counter.news(sample.Series[0].Value, time.Now(), j.query.Interval()) {
			sample.Series = nil
		}
		if reason, invalid := errors.AsType[invalidError](err); invalid {
			sample.Invalid = map[string]string{j.metric: string(reason)}
		}
		switch err = errors.Join(err, publish(session, source(j.metric), sample)); {
		case err != nil && err.Error() != failing:
			failing = err.Error()
			logger.Warn().Err(err).Msg("the query gives no value; will keep trying")
		case err == nil && failing != "":
			failing = ""
			logger.Info().Msg("the query gives a value again")
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func publish(session *stage.Session, source string, sample *schemas.Sample) error {
	event := schemas.Event{ID: sample.Run + "." + strconv.FormatInt(sample.Clock, 10), Group: session.Name, Time: time.Now().UTC(), Data: sample}
	message, err := event.Encode()
	if err != nil {
		return err
	}
	return session.Conn().Publish(schemas.SampleSubject(session.Name, source), message)
}

type fetchFunc func(context.Context) ([]schemas.Series, error)

// fetcher reads the secret anew for each fetch, so that a changed one needs no restart.
func (r *Role) fetcher(query schemas.Query) (fetch fetchFunc, release func()) {
	if q := query.Prometheus; q != nil {
		held := lease[*prometheus]{pool: &r.web, open: newPrometheus}
		return func(ctx context.Context) ([]schemas.Series, error) {
			access, err := r.secrets.access(q.Credential, q.URL)
			if err != nil {
				return nil, err
			}
			return held.get(access).query(ctx, q.Query)
		}, held.release
	}
	q, held := query.JetStream, lease[*broker]{pool: &r.nats, open: newBroker}
	return func(ctx context.Context) ([]schemas.Series, error) {
		if q == nil {
			return nil, invalidError("the query is of a kind that this release does not know")
		}
		access, err := r.secrets.access(q.Credential, q.URL)
		if err != nil {
			return nil, err
		}
		return held.get(access).backlog(ctx, q.Stream, q.Consumer)
	}, held.release
}

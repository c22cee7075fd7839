// Package conformance checks that a provider keeps the promises that the
// actuator relies on. It makes real instances, at most three at a time, in
// groups with random names, and removes them again. In a test:
//
//	report := conformance.Run(t.Context(), conformance.Config{Open: Open, Options: options})
//	require.NoError(t, report.Err())
package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tideline/tideline/actuator/provider"
)

// Config says what to check. Open and Options are required.
type Config struct {
	Open provider.Open
	// Options.Group is replaced by the suite's own groups, which get folders beneath Options.Dir.
	Options provider.Options
	// Enroll gives an instance its agent. Default: a made-up credential for an address that cannot exist.
	Enroll func(group string, identity provider.Identity) provider.Enrollment
	// Settle is how long to wait before believing a listing that shows no
	// change. Set it to the listing lag against a real service. Default 0.
	Settle time.Duration
	// Patience bounds each wait for a listing, and each call other than a create. Default 5 minutes.
	Patience time.Duration
	// Poll is the pause between listings and before a retry. Default 20 ms.
	Poll time.Duration
	// Grace is given to each delete. Default 1 s.
	Grace time.Duration
	// SkipBalancer keeps the suite's instances out of the template's balancer.
	SkipBalancer bool
	// BreakListing, if set, makes listings fail until mend is called.
	BreakListing func() (mend func())
	// Progress, if set, hears of each result as it comes.
	Progress func(Result)
}

// Outcome is how a check ended.
type Outcome string

// The outcomes.
const (
	Passed  Outcome = "passed"
	Failed  Outcome = "failed"
	Skipped Outcome = "skipped"
)

// Result is the end of one check.
type Result struct {
	Check   string  `json:"check"`
	Outcome Outcome `json:"outcome"`
	// Detail says why it failed or was skipped.
	Detail  string  `json:"detail,omitempty"`
	Seconds float64 `json:"seconds"`
}

// Report is the result of every check that ran.
type Report struct {
	// Groups are the names that the suite's instances were labelled with.
	Groups  []string `json:"groups"`
	Results []Result `json:"results"`
}

// Err describes every failed check, or is nil.
func (r Report) Err() error {
	var failures []error
	for _, result := range r.Results {
		if result.Outcome == Failed {
			failures = append(failures, fmt.Errorf("%s: %s", result.Check, result.Detail))
		}
	}
	return errors.Join(failures...)
}

// Clean says that the run removed everything that it made.
func (r Report) Clean() bool { return r.Results[len(r.Results)-1].Outcome == Passed }

// skip is the error of a check that does not apply.
type skip string

func (s skip) Error() string { return string(s) }

// Run runs the checks in order up to the first failure, since each builds on
// those before it. It then removes what it made, even if ctx has ended.
func Run(ctx context.Context, config Config) Report {
	config.Patience = cmp.Or(config.Patience, 5*time.Minute)
	config.Poll = cmp.Or(config.Poll, 20*time.Millisecond)
	config.Grace = cmp.Or(config.Grace, time.Second)
	s := newSuite(config)
	defer s.close()
	report := Report{Groups: []string{s.main.name, s.other.name}}
	run := func(ctx context.Context, c check) Outcome {
		start := time.Now()
		result := Result{Check: c.name, Outcome: Passed}
		err := context.Cause(ctx)
		if err == nil {
			err = c.run(s, ctx)
		}
		if err != nil {
			result.Outcome, result.Detail = Failed, err.Error()
			if _, skipped := errors.AsType[skip](err); skipped {
				result.Outcome = Skipped
			}
		}
		result.Seconds = time.Since(start).Round(time.Millisecond).Seconds()
		report.Results = append(report.Results, result)
		if config.Progress != nil {
			config.Progress(result)
		}
		return result.Outcome
	}
	for _, c := range checks {
		if run(ctx, c) == Failed {
			break
		}
	}
	run(context.WithoutCancel(ctx), check{"nothing is left", (*suite).cleanUp})
	return report
}

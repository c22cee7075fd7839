package conformance

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/cloud"
	"github.com/tideline/tideline/schemas"
)

const (
	// attempts is how often a call may fail in a way that the actuator would retry.
	attempts = 8
	// template is the label that the suite's instances get.
	template = "0c0ffee0"
)

// group drives one of the suite's groups as the actuator would.
type group struct {
	config   Config
	name     string
	provider provider.Provider
	// asked has every request that may have made something.
	asked []provider.CreateRequest
}

func randomWord(length int) string { return strings.ToLower(rand.Text()[:length]) }

func (g *group) open() error {
	g.close()
	options := g.config.Options
	options.Group, options.Dir = g.name, filepath.Join(options.Dir, g.name)
	opened, err := g.config.Open(options)
	if err != nil {
		return fmt.Errorf("open: %w", err)
	}
	g.provider = opened
	return nil
}

func (g *group) close() {
	if closer, ok := g.provider.(io.Closer); ok {
		closer.Close()
	}
}

// request makes a new incarnation of a name, and notes it for the clean-up.
func (g *group) request(name, installation string) provider.CreateRequest {
	identity := provider.Identity{Name: name, Incarnation: randomWord(16), Installation: installation}
	request := provider.CreateRequest{Identity: identity, Template: template}
	if zones := g.provider.Traits().Zones; len(zones) > 0 {
		request.Zone = zones[len(g.asked)%len(zones)]
	}
	if g.config.Enroll != nil {
		request.Agent = g.config.Enroll(g.name, identity)
	} else {
		request.Agent.Config = schemas.AgentConfig{
			Credential: schemas.Credential{URL: "tls://tideline.invalid:4222", User: name, Password: rand.Text()},
			Group:      g.name, Source: name, Incarnation: identity.Incarnation,
		}
	}
	g.asked = append(g.asked, request)
	return request
}

// unanswered is an instance as the actuator knows it when no create has answered.
func unanswered(request provider.CreateRequest) provider.Instance {
	return provider.Instance{Identity: request.Identity, Template: request.Template, Zone: request.Zone}
}

// retry repeats a call that fails for a reason that may pass.
func (g *group) retry(ctx context.Context, what string, timeout time.Duration, call func(context.Context) error) error {
	for attempt := 1; ; attempt++ {
		bounded, cancel := context.WithTimeout(ctx, timeout)
		err := call(bounded)
		timedOut := bounded.Err() != nil
		cancel()
		if err == nil {
			return nil
		}
		kind, wait := provider.Classify(err)
		if timedOut || attempt == attempts || (kind != "" && kind != provider.RateLimit) {
			return fmt.Errorf("%s: %w", what, err)
		}
		if err := cloud.Sleep(ctx, max(wait, g.config.Poll*time.Duration(attempt))); err != nil {
			return err
		}
	}
}

func (g *group) createTimeout() time.Duration {
	return cmp.Or(g.provider.Traits().CreateTimeout, 10*time.Minute)
}

// create returns a running instance that is labelled as the request says.
func (g *group) create(ctx context.Context, request provider.CreateRequest) (made provider.Instance, err error) {
	err = g.retry(ctx, "create "+request.Name, g.createTimeout(), func(ctx context.Context) (err error) {
		made, err = g.provider.Create(ctx, request)
		return err
	})
	switch {
	case err != nil:
		return made, err
	case made.Identity != request.Identity || made.Template != request.Template || (request.Zone != "" && made.Zone != request.Zone):
		return made, fmt.Errorf("create returned %+v when asked for %+v", made, unanswered(request))
	case made.Address == "" || made.Stopped:
		return made, fmt.Errorf("create returned %+v, which is stopped or has no address", made)
	}
	return made, nil
}

func (g *group) delete(ctx context.Context, instance provider.Instance) error {
	return g.retry(ctx, "delete "+instance.Name, g.config.Patience+g.config.Grace, func(ctx context.Context) error {
		return g.provider.Delete(ctx, provider.DeleteRequest{Instance: instance, Grace: g.config.Grace})
	})
}

func (g *group) list(ctx context.Context) (instances []provider.Instance, err error) {
	err = g.retry(ctx, "list", g.config.Patience, func(ctx context.Context) (err error) {
		instances, err = g.provider.List(ctx)
		return err
	})
	return instances, err
}

// await lists until judge is content. Once limit has passed, its complaint is final.
func (g *group) await(ctx context.Context, limit time.Duration, judge func([]provider.Instance) error) error {
	deadline := time.Now().Add(limit)
	for {
		last := !time.Now().Before(deadline)
		instances, err := g.list(ctx)
		if err != nil {
			return err
		}
		if err := judge(instances); err == nil || last {
			return err
		}
		if err := cloud.Sleep(ctx, g.config.Poll); err != nil {
			return err
		}
	}
}

// expect waits until the listing has these instances, running, once each, and no others.
func (g *group) expect(ctx context.Context, want ...provider.Instance) error {
	lag := min(g.provider.Traits().ListingLag, g.config.Patience)
	if err := g.await(ctx, lag, func(listed []provider.Instance) error { return lacks(listed, want) }); err != nil {
		return fmt.Errorf("%w (the provider declares a listing lag of %s)", err, lag)
	}
	return g.await(ctx, g.config.Patience, func(listed []provider.Instance) error {
		if len(listed) > len(want) {
			return fmt.Errorf("the listing should have %d instances, and has %d: %+v", len(want), len(listed), listed)
		}
		return lacks(listed, want)
	})
}

// expectStill is expect after a call that should have changed nothing.
func (g *group) expectStill(ctx context.Context, want ...provider.Instance) error {
	if err := cloud.Sleep(ctx, g.config.Settle); err != nil {
		return err
	}
	return g.expect(ctx, want...)
}

func lacks(listed, want []provider.Instance) error {
	for _, w := range want {
		i := slices.IndexFunc(listed, func(l provider.Instance) bool { return l.Identity == w.Identity })
		if i < 0 {
			return fmt.Errorf("%s is not listed with its name, incarnation and installation", w.Name)
		}
		if err := differs(listed[i], w); err != nil {
			return fmt.Errorf("the listing %w", err)
		}
	}
	return nil
}

func differs(got, want provider.Instance) error {
	got.Detail = want.Detail
	if got != want {
		return fmt.Errorf("has %+v, and the first create gave %+v", got, want)
	}
	return nil
}

// purge deletes whatever is listed for the requests until nothing is. A create
// that was cut short may finish late, so one delete is not always enough.
func (g *group) purge(ctx context.Context, requests ...provider.CreateRequest) error {
	var failures []error
	for _, request := range requests {
		failures = append(failures, g.delete(ctx, unanswered(request)))
	}
	if err := cloud.Sleep(ctx, g.config.Settle); err != nil {
		return err
	}
	var stuck error
	err := g.await(ctx, g.config.Patience, func(listed []provider.Instance) error {
		var left []error
		for _, instance := range listed {
			if slices.ContainsFunc(requests, func(r provider.CreateRequest) bool { return r.Identity == instance.Identity }) {
				stuck = errors.Join(stuck, g.delete(ctx, instance))
				left = append(left, fmt.Errorf("%s is still listed after its delete", instance.Name))
			}
		}
		if stuck != nil {
			return nil //nolint:nilerr // waiting is pointless, and stuck is returned below
		}
		return errors.Join(left...)
	})
	return errors.Join(append(failures, stuck, err)...)
}

package conformance

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tideline/tideline/actuator/provider"
)

// cancelLimit is how long a call may go on after its context has ended.
const cancelLimit = 15 * time.Second

type check struct {
	name string
	run  func(*suite, context.Context) error
}

var checks = []check{
	{"a new group is empty", (*suite).startsEmpty},
	{"check creates nothing", (*suite).checkIsHarmless},
	{"a created instance is listed with its labels", (*suite).createIsListed},
	{"create is safe to repeat", (*suite).createRepeats},
	{"instances survive reopening", (*suite).survivesReopening},
	{"a listing is whole or fails", (*suite).listingIsWhole},
	{"a delete of another incarnation touches nothing", (*suite).wrongIncarnation},
	{"another installation's instance is listed and untouched", (*suite).otherInstallation},
	{"another group's instance is hidden and untouched", (*suite).otherGroup},
	{"attach and detach are safe to repeat", (*suite).balancerRepeats},
	{"a delete of something gone succeeds", (*suite).deleteRepeats},
	{"a name is free after its delete", (*suite).nameIsReusable},
	{"concurrent creates make one instance", (*suite).concurrentCreates},
	{"a cancelled create can be finished", (*suite).cancelledThenFinished},
	{"a cancelled create can be deleted", (*suite).cancelledThenDeleted},
}

// suite is what the checks hand on to one another.
type suite struct {
	config       Config
	main, other  *group
	installation string
	// first is the instance that most checks work on, and request is what made it.
	first      provider.Instance
	request    provider.CreateRequest
	createTime time.Duration
}

func newSuite(config Config) *suite {
	return &suite{
		config:       config,
		main:         &group{config: config, name: "conformance-" + randomWord(6)},
		other:        &group{config: config, name: "conformance-" + randomWord(6)},
		installation: randomWord(16),
	}
}

func (s *suite) close() {
	s.main.close()
	s.other.close()
}

func (s *suite) newRequest() provider.CreateRequest {
	return s.main.request(s.main.name+"-"+randomWord(4), s.installation)
}

// steps runs functions in order up to the first error.
func steps(all ...func() error) error {
	for _, step := range all {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (s *suite) startsEmpty(ctx context.Context) error {
	return steps(s.main.open, s.other.open, func() error {
		listed, err := s.main.list(ctx)
		if err == nil && len(listed) > 0 {
			return fmt.Errorf("the listing has %s, which is not of the group %s", listed[0].Name, s.main.name)
		}
		return err
	})
}

func (s *suite) checkIsHarmless(ctx context.Context) error {
	checker, ok := s.main.provider.(provider.Checker)
	if !ok {
		return skip("the provider has no check")
	}
	if err := s.main.retry(ctx, "check", s.config.Patience, checker.Check); err != nil {
		return err
	}
	return s.main.expect(ctx)
}

func (s *suite) createIsListed(ctx context.Context) (err error) {
	s.request = s.newRequest()
	start := time.Now()
	if s.first, err = s.main.create(ctx, s.request); err != nil {
		return err
	}
	s.createTime = time.Since(start)
	return s.main.expect(ctx, s.first)
}

func (s *suite) createRepeats(ctx context.Context) error {
	again, err := s.main.create(ctx, s.request)
	if err != nil {
		return err
	}
	if err := differs(again, s.first); err != nil {
		return fmt.Errorf("the second create %w", err)
	}
	return s.main.expectStill(ctx, s.first)
}

func (s *suite) survivesReopening(ctx context.Context) error {
	return steps(s.main.open, func() error { return s.main.expect(ctx, s.first) }, func() error { return s.createRepeats(ctx) })
}

func (s *suite) listingIsWhole(ctx context.Context) error {
	wholeOrFails := func(ctx context.Context, when string) error {
		if listed, err := s.main.provider.List(ctx); err == nil && lacks(listed, []provider.Instance{s.first}) != nil {
			return fmt.Errorf("%s, the listing left out %s and gave no error", when, s.first.Name)
		}
		return nil
	}
	ended, cancel := context.WithCancel(ctx)
	cancel()
	err := wholeOrFails(ended, "with its context ended")
	if err == nil && s.config.BreakListing != nil {
		bounded, cancel := context.WithTimeout(ctx, s.config.Patience)
		defer cancel()
		mend := s.config.BreakListing()
		err = wholeOrFails(bounded, "with its service failing")
		mend()
	}
	if err != nil {
		return err
	}
	return s.main.expect(ctx, s.first)
}

// misdirect sends deletes that must miss the first instance, with and without its ID.
func (s *suite) misdirect(ctx context.Context, through *group, identity provider.Identity) error {
	withID := s.first
	withID.Identity = identity
	return steps(
		func() error { return through.delete(ctx, provider.Instance{Identity: identity, Zone: s.first.Zone}) },
		func() error { return through.delete(ctx, withID) },
		func() error { return s.main.expectStill(ctx, s.first) },
	)
}

func (s *suite) wrongIncarnation(ctx context.Context) error {
	identity := s.first.Identity
	identity.Incarnation = randomWord(16)
	return s.misdirect(ctx, s.main, identity)
}

func (s *suite) otherInstallation(ctx context.Context) error {
	identity := s.first.Identity
	identity.Installation = randomWord(16)
	if err := s.misdirect(ctx, s.main, identity); err != nil {
		return err
	}
	request := s.main.request(s.main.name+"-"+randomWord(4), identity.Installation)
	foreign, err := s.main.create(ctx, request)
	if err != nil {
		return err
	}
	if err := s.main.expect(ctx, s.first, foreign); err != nil {
		return err
	}
	// A create under a name that is taken may fail or make a second instance, but may not take the first over.
	clash := s.main.request(s.first.Name, identity.Installation)
	bounded, cancel := context.WithTimeout(ctx, s.main.createTimeout())
	defer cancel()
	if made, err := s.main.provider.Create(bounded, clash); err == nil && (made.Identity != clash.Identity || (made.ID != "" && made.ID == s.first.ID)) {
		return fmt.Errorf("a create for another installation returned the existing %s", s.first.Name)
	}
	return steps(func() error { return s.main.purge(ctx, clash, request) }, func() error { return s.main.expect(ctx, s.first) })
}

func (s *suite) otherGroup(ctx context.Context) error {
	listed, err := s.other.list(ctx)
	if err != nil {
		return err
	}
	if len(listed) > 0 {
		return fmt.Errorf("the listing of %s has %s, which is not of that group", s.other.name, listed[0].Name)
	}
	return s.misdirect(ctx, s.other, s.first.Identity)
}

// balancer returns nil if the suite is to leave the balancer alone.
func (s *suite) balancer() provider.Balancer {
	if s.config.SkipBalancer || !s.main.provider.Traits().Balancer {
		return nil
	}
	balancer, _ := s.main.provider.(provider.Balancer)
	return balancer
}

func (s *suite) membership(ctx context.Context, what string, call func(context.Context, provider.Instance) error) func() error {
	return func() error {
		return s.main.retry(ctx, what, s.main.createTimeout()+s.config.Patience, func(ctx context.Context) error { return call(ctx, s.first) })
	}
}

func (s *suite) balancerRepeats(ctx context.Context) error {
	balancer := s.balancer()
	switch {
	case !s.main.provider.Traits().Balancer:
		return skip("the template has no balancer")
	case s.config.SkipBalancer:
		return skip("the balancer was to be left alone")
	case balancer == nil:
		return errors.New("the provider declares a balancer, and has no attach and detach")
	}
	attach, detach := s.membership(ctx, "attach", balancer.Attach), s.membership(ctx, "detach", balancer.Detach)
	if err := steps(detach, attach, attach, detach, detach); err != nil {
		return errors.Join(err, s.membership(context.WithoutCancel(ctx), "detach", balancer.Detach)())
	}
	return s.main.expect(ctx, s.first)
}

func (s *suite) deleteRepeats(ctx context.Context) error {
	remove := func() error { return s.main.delete(ctx, s.first) }
	err := steps(remove, remove, func() error { return s.main.expect(ctx) }, remove,
		func() error { return s.main.delete(ctx, unanswered(s.newRequest())) })
	if balancer := s.balancer(); err == nil && balancer != nil {
		return s.membership(ctx, "detach of a deleted instance", balancer.Detach)()
	}
	return err
}

func (s *suite) nameIsReusable(ctx context.Context) error {
	request := s.main.request(s.first.Name, s.installation)
	second, err := s.main.create(ctx, request)
	if err != nil {
		return err
	}
	return steps(
		func() error { return s.main.expect(ctx, second) },
		func() error { return s.main.delete(ctx, s.first) }, // as a former leader might, late
		func() error { return s.main.expectStill(ctx, second) },
		func() error { return s.main.delete(ctx, unanswered(request)) },
		func() error { return s.main.expect(ctx) },
	)
}

// finish creates the instance, expects it alone, and deletes it.
func (s *suite) finish(ctx context.Context, request provider.CreateRequest, earlier ...provider.Instance) error {
	made, err := s.main.create(ctx, request)
	if err != nil {
		return err
	}
	for _, instance := range earlier {
		if err := differs(made, instance); err != nil {
			return fmt.Errorf("a later create %w", err)
		}
	}
	return steps(
		func() error { return s.main.expectStill(ctx, made) },
		func() error { return s.main.delete(ctx, made) },
		func() error { return s.main.expect(ctx) },
	)
}

func (s *suite) concurrentCreates(ctx context.Context) error {
	request := s.newRequest()
	made, failures := make([]provider.Instance, 3), make([]error, 3)
	var calls sync.WaitGroup
	for i := range made {
		calls.Go(func() { made[i], failures[i] = s.main.create(ctx, request) })
	}
	calls.Wait()
	if err := errors.Join(failures...); err != nil {
		return err
	}
	return s.finish(ctx, request, made...)
}

// cutShort cancels a create after a share of the time that the first one took.
func (s *suite) cutShort(ctx context.Context, share float64) (provider.CreateRequest, error) {
	request := s.newRequest()
	after := time.Duration(share * float64(s.createTime))
	short, cancel := context.WithTimeout(ctx, after)
	defer cancel()
	start := time.Now()
	_, _ = s.main.provider.Create(short, request) // any outcome is allowed
	if late := time.Since(start) - after; late > min(cancelLimit, s.config.Patience) {
		return request, fmt.Errorf("create went on for %s after its context had ended", late.Round(time.Millisecond))
	}
	return request, context.Cause(ctx)
}

func (s *suite) cancelledThenFinished(ctx context.Context) error {
	for _, share := range []float64{0.1, 0.6} {
		request, err := s.cutShort(ctx, share)
		if err != nil {
			return err
		}
		if err := s.finish(ctx, request); err != nil {
			return err
		}
	}
	return nil
}

func (s *suite) cancelledThenDeleted(ctx context.Context) error {
	request, err := s.cutShort(ctx, 0.4)
	if err != nil {
		return err
	}
	return steps(func() error { return s.main.purge(ctx, request) }, func() error { return s.main.expect(ctx) })
}

func (s *suite) cleanUp(ctx context.Context) error {
	if len(s.main.asked) == 0 {
		return nil
	}
	if err := s.main.purge(ctx, s.main.asked...); err != nil {
		return fmt.Errorf("look for instances whose names start with %s, and remove them by hand: %w", s.main.name, err)
	}
	return nil
}

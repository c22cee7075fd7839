package cloudtest

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/cloud"
	"github.com/tideline/tideline/actuator/provider/conformance"
	"github.com/tideline/tideline/schemas"
)

// Subject is a provider under test, and its fake.
type Subject struct {
	Fake func() *Cloud
	// Connect returns an Open whose requests go through the transport.
	Connect func(http.RoundTripper) provider.Open
}

// Rig is the group "web" on a fake cloud.
type Rig struct {
	*Cloud
	T *testing.T
	// Spec may be edited until the first call.
	Spec *schemas.Provider
	Open provider.Open

	opened func() provider.Provider
}

// Run runs a test on a fake clock, so that minutes of waiting take no time.
func (s Subject) Run(t *testing.T, test func(*Rig)) {
	synctest.Test(t, func(t *testing.T) {
		fake := s.Fake()
		r := &Rig{Cloud: fake, T: t, Spec: fake.Block(), Open: s.Connect(fake)}
		r.opened = sync.OnceValue(func() provider.Provider {
			opened, err := r.Open(provider.Options{Group: "web", Template: r.Spec})
			require.NoError(t, err)
			return opened
		})
		defer time.Sleep(time.Hour) // for reads that outlive their callers
		test(r)
	})
}

// Provider is the group's.
func (r *Rig) Provider() provider.Provider { return r.opened() }

// Balancer is the group's.
func (r *Rig) Balancer() provider.Balancer { return r.opened().(provider.Balancer) }

// Check is the provider's.
func (r *Rig) Check() error { return r.opened().(provider.Checker).Check(r.T.Context()) }

// Request asks for the nth instance, in the first zone.
func (r *Rig) Request(n int) provider.CreateRequest {
	return provider.CreateRequest{
		Identity: provider.Identity{Name: fmt.Sprint("web-", n), Incarnation: fmt.Sprint("life", n), Installation: "ours"},
		Template: "0c0ffee0", Zone: r.Zones()[0], Agent: cloud.SampleEnrollment(),
	}
}

// Try makes one Create.
func (r *Rig) Try(request provider.CreateRequest) (provider.Instance, error) {
	ctx, cancel := context.WithTimeout(r.T.Context(), 10*time.Minute)
	defer cancel()
	return r.Provider().Create(ctx, request)
}

// Create makes the nth instance, which must succeed.
func (r *Rig) Create(n int) provider.Instance {
	instance, err := r.Try(r.Request(n))
	require.NoError(r.T, err)
	return instance
}

// Delete gives the instance a minute to shut down.
func (r *Rig) Delete(instance provider.Instance) error {
	return r.Provider().Delete(r.T.Context(), provider.DeleteRequest{Instance: instance, Grace: time.Minute})
}

// List lists the group once any earlier listing has been forgotten.
func (r *Rig) List() ([]provider.Instance, error) {
	time.Sleep(r.Provider().Traits().ListingLag)
	return r.Provider().List(r.T.Context())
}

// Persist repeats a call as the actuator does.
func Persist(call func() error) (err error) {
	for range 20 {
		if err = call(); err == nil || cloud.Refused(err) {
			break
		}
		_, wait := provider.Classify(err)
		time.Sleep(max(wait, time.Second))
	}
	return err
}

// AssertKind checks the kind of an error, and that its text has each of the words.
func (r *Rig) AssertKind(want provider.Kind, err error, words ...string) {
	r.T.Helper()
	require.Error(r.T, err)
	kind, _ := provider.Classify(err)
	assert.Equal(r.T, want, kind, "%v", err)
	for _, word := range words {
		assert.ErrorContains(r.T, err, word)
	}
}

// Contract checks what the three providers do alike.
func (s Subject) Contract(t *testing.T) {
	for name, test := range map[string]func(*Rig){
		"conforms": func(r *Rig) { conforms(r, Behaviour{Boot: 20 * time.Second, Shutdown: time.Second / 2}) },
		"conforms under faults": func(r *Rig) {
			conforms(r, Behaviour{PageSize: 1, Lag: 90 * time.Second, Boot: 20 * time.Second, Drain: time.Minute, ThrottleEvery: 7, LoseEvery: 2})
		},
		"a crowd comes and goes under faults":             crowd,
		"a repeated create is not refused its own quota":  ownQuota,
		"a sold-out zone leaves nothing, and can recover": soldOut,
		"a refused credential is invalid":                 denied,
		"throttling is a rate limit":                      throttling,
		"a reply that is no listing is no empty group":    notAListing,
		"a machine that is off is listed as stopped":      stopped,
		"a machine that lost its labels is left alone":    relabelled,
		"the longest name fits":                           longName,
		"a loopback control plane gives out no agent":     noAgent,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s.Run(t, test)
		})
	}
}

func conforms(r *Rig, behaviour Behaviour) {
	r.Set(behaviour)
	report := conformance.Run(r.T.Context(), conformance.Config{
		Open: r.Open, Options: provider.Options{Template: r.Spec, Dir: r.T.TempDir()},
		Settle: behaviour.Lag + time.Minute, Poll: 5 * time.Second, BreakListing: r.Break,
	})
	require.NoError(r.T, report.Err())
	for _, result := range report.Results {
		assert.Equal(r.T, conformance.Passed, result.Outcome, result.Check)
	}
	assert.Empty(r.T, r.Machines())
}

func crowd(r *Rig) {
	const size = 30
	r.Set(Behaviour{PageSize: 7, Lag: 90 * time.Second, Boot: 25 * time.Second, Shutdown: 8 * time.Second, ThrottleEvery: 17, LoseEvery: 3})
	instances := make([]provider.Instance, size)
	each := func(calls ...func(n int) error) {
		var all sync.WaitGroup
		for n := range size {
			all.Go(func() {
				for _, call := range calls {
					assert.NoError(r.T, Persist(func() error { return call(n) }))
				}
			})
		}
		all.Wait()
	}
	each(func(n int) (err error) { instances[n], err = r.Try(r.Request(n)); return err },
		func(n int) error { return r.Balancer().Attach(r.T.Context(), instances[n]) })
	var listed []provider.Instance
	require.NoError(r.T, Persist(func() (err error) { listed, err = r.List(); return err }))
	assert.ElementsMatch(r.T, instances, listed)
	for _, machine := range r.Machines() {
		assert.True(r.T, machine.Member)
	}

	each(func(n int) error { return r.Balancer().Detach(r.T.Context(), instances[n]) }, func(n int) error { return r.Delete(instances[n]) })
	assert.Empty(r.T, r.Machines())
	assert.Len(r.T, r.History(), size, "none was made twice")
}

func ownQuota(r *Rig) {
	r.Set(Behaviour{Quota: 1, Lag: 90 * time.Second, Boot: 20 * time.Second})
	short, cancel := context.WithTimeout(r.T.Context(), 5*time.Second)
	defer cancel()
	_, err := r.Provider().Create(short, r.Request(1))
	r.AssertKind("", err)

	again := r.Request(1)
	again.Agent.Config.Password = "another"
	_, err = r.Try(again)
	require.NoError(r.T, err)
	_, err = r.Try(r.Request(2))
	r.AssertKind(provider.Quota, err)
	assert.Len(r.T, r.History(), 1)
}

func soldOut(r *Rig) {
	for n, late := range []bool{false, true} {
		r.Set(Behaviour{SoldOut: r.Zones()[:1], FailLate: late, Boot: 5 * time.Second})
		for range 2 {
			_, err := r.Try(r.Request(n))
			r.AssertKind(provider.SoldOut, err)
			assert.Empty(r.T, r.Machines())
		}
		elsewhere := r.Request(n)
		elsewhere.Zone = r.Zones()[1]
		instance, err := r.Try(elsewhere)
		require.NoError(r.T, err)
		assert.Equal(r.T, elsewhere.Zone, instance.Zone)
		require.NoError(r.T, r.Delete(instance))

		r.Set(Behaviour{})
		require.NoError(r.T, r.Delete(r.Create(n)))
	}
}

func denied(r *Rig) {
	instance := r.Create(1)
	r.Set(Behaviour{Denied: true})
	_, createErr := r.Try(r.Request(2))
	_, listErr := r.List()
	for _, err := range []error{createErr, listErr, r.Check(), r.Delete(instance), r.Balancer().Detach(r.T.Context(), instance)} {
		r.AssertKind(provider.Invalid, err)
	}
}

func throttling(r *Rig) {
	r.Set(Behaviour{ThrottleEvery: 1})
	_, err := r.List()
	r.AssertKind(provider.RateLimit, err)
	_, err = r.Try(r.Request(1))
	r.AssertKind(provider.RateLimit, err)
	assert.Less(r.T, r.Requests(), 10)
}

func notAListing(r *Rig) {
	running := r.Create(0)
	for _, reply := range []Reply{
		{Status: http.StatusOK},
		{Status: http.StatusNoContent},
		{Status: http.StatusOK, ContentType: "application/json", Body: "{}"},
		{Status: http.StatusOK, ContentType: "application/json", Body: "null"},
		{Status: http.StatusOK, ContentType: "text/html", Body: "<html><body>Please sign in</body></html>"},
		{Status: http.StatusNotFound, ContentType: "text/html", Body: "<html><body>Not found</body></html>"},
	} {
		r.Set(Behaviour{Canned: &reply})
		_, err := r.List()
		assert.Error(r.T, err, "%+v", reply)
		_, err = r.Try(r.Request(1))
		assert.Error(r.T, err, "%+v", reply)
		assert.Error(r.T, r.Delete(running), "it is not known to be gone: %+v", reply)
	}
}

func stopped(r *Rig) {
	r.Set(Behaviour{Boot: time.Hour})
	short, cancel := context.WithTimeout(r.T.Context(), time.Second)
	defer cancel()
	_, err := r.Provider().Create(short, r.Request(1))
	require.Error(r.T, err)
	listed, err := r.List()
	require.NoError(r.T, err)
	assert.False(r.T, listed[0].Stopped, "one that boots is not stopped")

	time.Sleep(time.Hour)
	r.Change(firstID, func(m *Machine) { m.State = Off })
	listed, err = r.List()
	require.NoError(r.T, err)
	assert.True(r.T, listed[0].Stopped)
	assert.NotEmpty(r.T, listed[0].Detail)
	require.NoError(r.T, r.Delete(listed[0]))
	assert.Empty(r.T, r.Machines())
}

func relabelled(r *Rig) {
	taken, renamed := r.Create(1), r.Create(2)
	require.NoError(r.T, r.Balancer().Attach(r.T.Context(), taken))
	r.Change(firstID, func(m *Machine) { delete(m.Labels, cloud.LabelInstallation) })
	r.Change(firstID+1, func(m *Machine) { m.Name = "renamed" })

	require.NoError(r.T, r.Balancer().Detach(r.T.Context(), taken))
	require.NoError(r.T, r.Delete(taken))
	require.NoError(r.T, r.Delete(renamed))
	listed, err := r.List()
	require.NoError(r.T, err)
	assert.Empty(r.T, listed)
	require.Len(r.T, r.Machines(), 1)
	assert.Equal(r.T, Running, r.Machines()[0].State)
	assert.True(r.T, r.Machines()[0].Member)
}

func longName(r *Rig) {
	for n := range 2 {
		request := r.Request(0)
		request.Name = strings.Repeat("a", 62) + fmt.Sprint(n)
		instance, err := r.Try(request)
		require.NoError(r.T, err)
		assert.Equal(r.T, request.Name, instance.Name)
	}
	assert.Len(r.T, r.Machines(), 2)
}

func noAgent(r *Rig) {
	request := r.Request(1)
	request.Agent.Config.URL, request.Agent.Needed = "nats://127.0.0.1:4222", true
	_, err := r.Try(request)
	r.AssertKind(provider.Invalid, err, "--advertise")
	request.Agent.Needed = false
	_, err = r.Try(request)
	require.NoError(r.T, err)
	r.Create(2)
	assert.Less(r.T, len(r.Machines()[0].Request), 2000)
	assert.Greater(r.T, len(r.Machines()[1].Request), 4000)
}

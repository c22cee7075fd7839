package hetzner

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/cloud"
	"github.com/tideline/tideline/actuator/provider/cloud/cloudtest"
	"github.com/tideline/tideline/schemas"
)

var subject = cloudtest.Subject{Fake: cloudtest.Hetzner, Connect: connect}

func connect(transport http.RoundTripper) provider.Open {
	return newProject("http://127.0.0.1/v1", transport, func() (string, error) { return cloudtest.HetznerToken, nil }).open
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func TestContract(t *testing.T) { subject.Contract(t) }

func TestTemplateReachesTheServer(t *testing.T) {
	subject.Run(t, func(r *cloudtest.Rig) {
		spec := r.Spec.Hetzner
		spec.ServerType, spec.PublicIPv6, spec.Labels = "cax11", new(false), map[string]string{"team": "shop"}
		spec.UserData = "#cloud-config\r\npackages: [nginx]\r\n"
		instance := r.Create(1)

		var sent map[string]any
		require.NoError(r.T, json.Unmarshal([]byte(r.Machines()[0].Request), &sent))
		assert.Contains(r.T, sent["user_data"], "#cloud-config\npackages: [nginx]\n")
		assert.Contains(r.T, sent["user_data"], r.Request(1).Agent.Config.Password)
		assert.Regexp(r.T, `^web-1-[0-9a-f]{8}$`, sent["name"])
		delete(sent, "user_data")
		delete(sent, "name")
		rest, err := json.Marshal(sent)
		require.NoError(r.T, err)
		assert.JSONEq(r.T, `{"server_type": 2, "image": 4, "location": "fsn1", "ssh_keys": [6], "networks": [7], "firewalls": [{"firewall": 8}],
			"public_net": {"enable_ipv4": true, "enable_ipv6": false},
			"labels": {"team": "shop", "tideline-group": "web", "tideline-name": "web-1", "tideline-incarnation": "life1",
				"tideline-installation": "ours", "tideline-template": "0c0ffee0"}}`, string(rest))
		assert.Equal(r.T, "10.0.4.3", instance.Address)
		assert.Equal(r.T, time.Hour, r.Provider().Traits().BillingPeriod)
	})
}

func TestServerWithoutNetworkUsesItsPublicAddress(t *testing.T) {
	subject.Run(t, func(r *cloudtest.Rig) {
		r.Spec.Hetzner.Networks = nil
		instance := r.Create(1)
		assert.Equal(r.T, "198.51.100.3", instance.Address)
		assert.NoError(r.T, r.Balancer().Attach(r.T.Context(), instance))
	})
}

func TestCheckNamesWhatIsWrong(t *testing.T) {
	for want, edit := range map[string]func(*schemas.HetznerProvider){
		`no server type "cx1"`:                func(s *schemas.HetznerProvider) { s.ServerType = "cx1" },
		`no x86 image "debain"`:               func(s *schemas.HetznerProvider) { s.Image = "debain" },
		`image "5" is for x86`:                func(s *schemas.HetznerProvider) { s.Image, s.ServerType = "5", "cax11" },
		`not offered in location "nbg1"`:      func(s *schemas.HetznerProvider) { s.ServerType = "cax11" },
		`no network "n"`:                      func(s *schemas.HetznerProvider) { s.Networks = []string{"7", "n"} },
		`no firewall "f"`:                     func(s *schemas.HetznerProvider) { s.Firewalls = []string{"f"} },
		`no SSH key "k"`:                      func(s *schemas.HetznerProvider) { s.SSHKeys = []string{"k"} },
		`no load balancer "lb"`:               func(s *schemas.HetznerProvider) { s.LoadBalancer = "lb" },
		`userData and the agent's part come `: func(s *schemas.HetznerProvider) { s.UserData = "#!" + strings.Repeat("x", 30<<10) },
	} {
		subject.Run(t, func(r *cloudtest.Rig) {
			edit(r.Spec.Hetzner)
			err := r.Check()
			assert.ErrorContains(r.T, err, want)
			assert.True(r.T, cloud.Refused(err))
		})
	}
}

func TestDeleteWaitsForShutdownUpToTheGrace(t *testing.T) {
	subject.Run(t, func(r *cloudtest.Rig) {
		for n, takes := range []time.Duration{20 * time.Second, time.Hour} {
			r.Set(cloudtest.Behaviour{Shutdown: takes})
			instance, began := r.Create(n), time.Now()
			require.NoError(r.T, r.Delete(instance))
			assert.InDelta(r.T, min(takes, time.Minute).Seconds()+4, time.Since(began).Seconds(), 4)
			assert.Equal(r.T, takes > time.Minute, r.History()[n].Forced)
		}
	})
}

func TestProtectedServerKeepsRunning(t *testing.T) {
	subject.Run(t, func(r *cloudtest.Rig) {
		instance := r.Create(1)
		r.Change(r.Machines()[0].ID, func(m *cloudtest.Machine) { m.Protected = true })
		r.AssertKind(provider.Invalid, r.Delete(instance), "protected")
		assert.Equal(r.T, cloudtest.Running, r.Machines()[0].State)
	})
}

func TestRepeatedCreateStartsAServerThatIsOff(t *testing.T) {
	subject.Run(t, func(r *cloudtest.Rig) {
		first := r.Create(1)
		r.Change(r.Machines()[0].ID, func(m *cloudtest.Machine) { m.State = cloudtest.Off })
		assert.Equal(r.T, first, r.Create(1))
	})
}

func labels(group string, n int) map[string]string {
	identity := provider.Identity{Name: fmt.Sprint(group, "-", n), Incarnation: fmt.Sprint("life", n), Installation: "ours"}
	return cloud.Key{Group: group, Identity: identity}.Labels("0c0ffee0")
}

func TestDeletesDuringAListingHideNoServer(t *testing.T) {
	subject.Run(t, func(r *cloudtest.Rig) {
		r.Set(cloudtest.Behaviour{PageSize: 5})
		for n := range 40 {
			r.Add(fmt.Sprint("s", n), labels([]string{"other", "web"}[n/20], n))
		}
		r.Open = connect(transportFunc(func(request *http.Request) (*http.Response, error) {
			r.Change(r.Machines()[0].ID, func(m *cloudtest.Machine) { m.State = cloudtest.Gone })
			return r.RoundTrip(request)
		}))
		listed, err := r.List()
		require.NoError(r.T, err)
		assert.Len(r.T, listed, 20)
	})
}

func TestReusedListingShowsOwnChanges(t *testing.T) {
	subject.Run(t, func(r *cloudtest.Rig) {
		r.Set(cloudtest.Behaviour{PageSize: 1})
		for n := range 30 {
			r.Add(fmt.Sprint("s", n), labels("other", n))
		}
		old := r.Create(1)
		_, err := r.List()
		require.NoError(r.T, err)
		require.NoError(r.T, r.Delete(old))
		made, before := r.Create(2), r.Requests()

		listed, err := r.Provider().List(r.T.Context())
		require.NoError(r.T, err)
		assert.Equal(r.T, []provider.Instance{made}, listed)
		assert.Equal(r.T, before, r.Requests())
	})
}

// eachGroup runs work for each of many groups of one project at once.
func eachGroup(r *cloudtest.Rig, groups int, work func(g int, name string, p provider.Provider)) {
	var all sync.WaitGroup
	for g := range groups {
		name := fmt.Sprint("g", g)
		opened, err := r.Open(provider.Options{Group: name, Template: r.Spec})
		require.NoError(r.T, err)
		all.Go(func() { work(g, name, opened) })
	}
	all.Wait()
}

// Small pages stand in for many servers: these listings take the 1, 4, 4 and 40 pages that 20, 200, 200 and 2,000 servers do.
func TestIdleGroupsUseAQuarterOfTheLimit(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct{ groups, size, page int }{{1, 20, 50}, {10, 1, 3}, {100, 1, 25}, {40, 1, 1}} {
		subject.Run(t, func(r *cloudtest.Rig) {
			r.Set(cloudtest.Behaviour{PageSize: tt.page})
			for n := range tt.groups * tt.size {
				r.Add(fmt.Sprint("s", n), labels(fmt.Sprint("g", n%tt.groups), n))
			}
			eachGroup(r, tt.groups, func(g int, _ string, p provider.Provider) {
				time.Sleep(30 * time.Second * time.Duration(g) / time.Duration(tt.groups))
				for range 30 {
					listed, err := p.List(r.T.Context())
					assert.NoError(r.T, err)
					assert.Len(r.T, listed, tt.size)
					time.Sleep(30 * time.Second)
				}
			})
			r.T.Logf("%d groups of %d: %d requests in a quarter of an hour", tt.groups, tt.size, r.Requests())
			assert.Less(r.T, r.Requests(), 250)
		})
	}
}

func TestBusyGroupsStayWithinTheLimit(t *testing.T) {
	t.Parallel()
	subject.Run(t, func(r *cloudtest.Rig) {
		r.Set(cloudtest.Behaviour{Boot: 25 * time.Second, Shutdown: 8 * time.Second})
		hour, cancel := context.WithTimeout(r.T.Context(), time.Hour)
		defer cancel()
		counted := make(chan int, 1)
		context.AfterFunc(hour, func() { counted <- r.Requests() })
		eachGroup(r, 100, func(_ int, _ string, p provider.Provider) {
			persist := func(call func() error) {
				for err := call(); err != nil && hour.Err() == nil; err = call() {
					kind, wait := provider.Classify(err)
					assert.Equal(r.T, provider.RateLimit, kind, "%v", err)
					time.Sleep(wait)
				}
			}
			for n := 0; hour.Err() == nil; n++ {
				var made provider.Instance
				request := r.Request(n)
				request.Agent.Config.URL = "nats://127.0.0.1" // no user data to build, which costs no request
				persist(func() (err error) { made, err = p.Create(hour, request); return err })
				persist(func() error { _, err := p.List(hour); return err })
				persist(func() error { return p.Delete(hour, provider.DeleteRequest{Instance: made, Grace: time.Minute}) })
			}
		})
		requests := <-counted
		r.T.Logf("%d servers made with %d requests in an hour", len(r.History()), requests)
		assert.LessOrEqual(r.T, requests, 3000)
		assert.Greater(r.T, len(r.History()), 200)
	})
}

func TestSixtyServersCostFewRequests(t *testing.T) {
	t.Parallel()
	subject.Run(t, func(r *cloudtest.Rig) {
		r.Set(cloudtest.Behaviour{Boot: 25 * time.Second, Shutdown: 8 * time.Second})
		var all sync.WaitGroup
		for n := range 60 {
			all.Go(func() {
				instance := r.Create(n)
				assert.NoError(r.T, r.Balancer().Attach(r.T.Context(), instance))
				time.Sleep(10 * time.Minute)
				assert.NoError(r.T, r.Balancer().Detach(r.T.Context(), instance))
				assert.NoError(r.T, r.Delete(instance))
			})
		}
		all.Wait()
		r.T.Logf("%d requests", r.Requests())
		assert.Less(r.T, r.Requests(), 1000)
	})
}

func TestA429HoldsBackEveryGroupForAsLongAsItSays(t *testing.T) {
	for _, header := range []map[string]string{{"Retry-After": "30"}, {"RateLimit-Reset": "99999999999"}, {}} {
		subject.Run(t, func(r *cloudtest.Rig) {
			r.Set(cloudtest.Behaviour{Canned: &cloudtest.Reply{Status: http.StatusTooManyRequests, Header: header}})
			_, err := r.Provider().List(r.T.Context())
			_, wait := provider.Classify(err)
			assert.Equal(r.T, 30*time.Second, wait)

			r.Set(cloudtest.Behaviour{})
			time.Sleep(29 * time.Second)
			eachGroup(r, 10, func(g int, _ string, p provider.Provider) {
				_, err := p.Create(r.T.Context(), r.Request(g))
				r.AssertKind(provider.RateLimit, err)
			})
			assert.Equal(r.T, 1, r.Requests())
			time.Sleep(time.Second)
			r.Create(1)
		})
	}
}

func TestTokenComesFromTheEnvironmentOrAFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	t.Setenv("HCLOUD_TOKEN", "direct")
	t.Setenv("HCLOUD_TOKEN_FILE", "")
	token, err := environmentToken()
	require.NoError(t, err)
	assert.Equal(t, "direct", token)

	t.Setenv("HCLOUD_TOKEN_FILE", file)
	for content, want := range map[string]string{"abc": "abc", "\ufeffabc\r\n": "abc", "": "", "my secret\nabc\n": ""} {
		require.NoError(t, os.WriteFile(file, []byte(content), 0o600))
		token, err := environmentToken()
		assert.Equal(t, want, token)
		if want == "" {
			assert.ErrorContains(t, err, "HCLOUD_TOKEN_FILE")
			assert.NotContains(t, err.Error(), "secret")
		}
	}
}

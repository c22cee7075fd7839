package conformance_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/conformance"
)

// cloud keeps machines in memory, and has at most one named flaw.
type cloud struct {
	flaw     string
	mu       sync.Mutex
	machines []*machine
	serial   int
	calls    int
	down     bool
	opens    int
}

type machine struct {
	provider.Instance
	group          string
	born           time.Time
	opener         int
	member, halved bool
}

type client struct {
	*cloud
	group  string
	opener int
}

const lag = 30 * time.Millisecond

func (c *cloud) open(options provider.Options) (provider.Provider, error) {
	c.opens++
	return &client{c, options.Group, c.opens}, nil
}

func (c *client) Traits() provider.Traits {
	traits := provider.Traits{Zones: []string{"a", "b"}, Balancer: true}
	if c.flaw == "lags and throttles" {
		traits.ListingLag = lag
	}
	return traits
}

func (c *client) throttled() error {
	if c.calls++; c.flaw == "lags and throttles" && c.calls%3 == 0 {
		return &provider.Error{Kind: provider.RateLimit, RetryAfter: time.Millisecond, Err: errors.New("slow down")}
	}
	return nil
}

func (c *client) List(context.Context) (listed []provider.Instance, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.down && c.flaw == "swallows errors" {
		return nil, nil
	} else if c.down {
		return nil, errors.New("down")
	}
	for _, m := range c.machines {
		switch {
		case m.group != c.group && c.flaw != "lists all groups":
		case c.flaw == "lags and throttles" && time.Since(m.born) < lag:
		case c.flaw == "lags unannounced" && time.Since(m.born) < time.Hour:
		case c.flaw == "forgets" && m.opener != c.opener:
		case c.flaw == "hides installations" && m.Installation != c.machines[0].Installation:
		default:
			listed = append(listed, m.Instance)
		}
	}
	return listed, c.throttled()
}

func (c *client) named(name string) *machine {
	if i := slices.IndexFunc(c.machines, func(m *machine) bool { return m.Name == name }); i >= 0 {
		return c.machines[i]
	}
	return nil
}

func (c *client) Create(ctx context.Context, request provider.CreateRequest) (provider.Instance, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.throttled(); err != nil {
		return provider.Instance{}, err
	}
	m := c.named(request.Name)
	if m != nil && m.Identity != request.Identity && c.flaw != "adopts by name" {
		return provider.Instance{}, errors.New("the name is taken")
	}
	if m == nil && c.flaw == "races" {
		c.mu.Unlock()
		time.Sleep(100 * time.Millisecond)
		c.mu.Lock()
	}
	if m == nil || c.flaw == "duplicates" {
		c.serial++
		m = &machine{group: c.group, born: time.Now(), opener: c.opener, Instance: provider.Instance{
			Identity: request.Identity, Template: request.Template, Zone: request.Zone, ID: fmt.Sprint(c.serial), Address: "192.0.2.1",
		}}
		c.machines = append(c.machines, m)
		if deadline, _ := ctx.Deadline(); time.Until(deadline) < time.Minute {
			m.halved = true
			if c.flaw == "ignores its context" {
				time.Sleep(600 * time.Millisecond)
			}
			return provider.Instance{}, context.DeadlineExceeded
		}
	}
	if m.halved && c.flaw == "cannot resume" {
		return provider.Instance{}, errors.New("the disk exists")
	}
	return m.Instance, nil
}

func (c *client) Delete(_ context.Context, request provider.DeleteRequest) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := len(c.machines)
	c.machines = slices.DeleteFunc(c.machines, func(m *machine) bool {
		if c.flaw == "trusts ids" && m.ID == request.ID {
			return true
		}
		return m.Name == request.Name && c.flaw != "never deletes" &&
			(m.Incarnation == request.Incarnation || c.flaw == "ignores incarnations") &&
			(m.Installation == request.Installation || c.flaw == "ignores installations") &&
			(m.group == c.group || c.flaw == "ignores groups")
	})
	if before == 0 && c.flaw == "fails when gone" {
		return errors.New("not found")
	}
	return c.throttled()
}

func (c *client) Attach(_ context.Context, instance provider.Instance) error {
	m := c.named(instance.Name)
	if m.member && c.flaw == "attaches once" {
		return errors.New("a member already")
	}
	m.member = true
	return nil
}

func (c *client) Detach(context.Context, provider.Instance) error { return nil }

func (c *cloud) config() conformance.Config {
	return conformance.Config{
		Open: c.open, Poll: time.Millisecond, Patience: 500 * time.Millisecond,
		BreakListing: func() func() { c.down = true; return func() { c.down = false } },
	}
}

func TestSoundProvidersPass(t *testing.T) {
	for _, flaw := range []string{"none", "lags and throttles"} {
		c := &cloud{flaw: flaw}
		config := c.config()
		config.Patience = time.Minute
		report := conformance.Run(t.Context(), config)
		assert.NoError(t, report.Err(), flaw)
		assert.Len(t, report.Results, 16)
		assert.Empty(t, c.machines)
	}
}

func TestEachFlawFailsItsOwnCheck(t *testing.T) {
	for flaw, check := range map[string]string{
		"lags unannounced":      "a created instance is listed with its labels",
		"duplicates":            "create is safe to repeat",
		"forgets":               "instances survive reopening",
		"swallows errors":       "a listing is whole or fails",
		"ignores incarnations":  "a delete of another incarnation touches nothing",
		"trusts ids":            "a delete of another incarnation touches nothing",
		"ignores installations": "another installation's instance is listed and untouched",
		"hides installations":   "another installation's instance is listed and untouched",
		"adopts by name":        "another installation's instance is listed and untouched",
		"never deletes":         "another installation's instance is listed and untouched",
		"lists all groups":      "another group's instance is hidden and untouched",
		"ignores groups":        "another group's instance is hidden and untouched",
		"attaches once":         "attach and detach are safe to repeat",
		"fails when gone":       "a delete of something gone succeeds",
		"races":                 "concurrent creates make one instance",
		"cannot resume":         "a cancelled create can be finished",
		"ignores its context":   "a cancelled create can be finished",
	} {
		t.Run(flaw, func(t *testing.T) {
			t.Parallel()
			c := &cloud{flaw: flaw}
			report := conformance.Run(t.Context(), c.config())
			first := slices.IndexFunc(report.Results, func(r conformance.Result) bool { return r.Outcome == conformance.Failed })
			require.GreaterOrEqual(t, first, 0, "the flaw went unnoticed")
			assert.Equal(t, check, report.Results[first].Check, report.Results[first].Detail)
			if flaw == "never deletes" {
				assert.ErrorContains(t, report.Err(), "remove them by hand")
			} else {
				assert.Empty(t, c.machines)
			}
		})
	}
}

func TestAnInterruptedRunCleansUp(t *testing.T) {
	for after := 1; after < 15; after++ {
		c := &cloud{}
		ctx, interrupt := context.WithCancel(t.Context())
		config, seen := c.config(), 0
		config.Progress = func(conformance.Result) {
			if seen++; seen == after {
				interrupt()
			}
		}
		report := conformance.Run(ctx, config)
		interrupt()
		assert.ErrorContains(t, report.Err(), "canceled")
		assert.True(t, report.Clean())
		assert.Empty(t, c.machines)
	}
}

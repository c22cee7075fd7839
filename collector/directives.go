package collector

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"math"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

// directives are what a group's sources should follow, as of one state of the fold.
type directives struct {
	needsAgents bool
	// instance has no revision when there is nothing to scrape, which is what a new agent assumes.
	instance schemas.Directive
	node     *schemas.Directive
}

func newDirectives(state *group.State, inputs []*input) directives {
	d := directives{needsAgents: state.NeedsAgents()}
	for _, in := range inputs {
		if in.selector != nil {
			d.instance.Metrics = append(d.instance.Metrics, *in.selector)
		}
	}
	if len(d.instance.Metrics) > 0 {
		d.instance.Scrape = scrapeOf(state.Spec)
		d.instance.Revision = revision(&d.instance)
	}
	// A backup's roster would drain every server made since, so until it is checked the nodes keep their own lists.
	if balancer := state.Spec.LoadBalancer; balancer != nil && balancer.HAProxy != nil && !state.Unlisted {
		d.node = &schemas.Directive{Backend: backendOf(state, balancer)}
		d.node.Revision = revision(d.node)
	}
	return d
}

func scrapeOf(spec *schemas.Group) *schemas.Scrape {
	if spec.Metrics == nil || spec.Metrics.Scrape == nil {
		return &schemas.Scrape{}
	}
	return spec.Metrics.Scrape
}

func backendOf(state *group.State, balancer *schemas.LoadBalancer) *schemas.Backend {
	backend := &schemas.Backend{Name: cmp.Or(balancer.HAProxy.Backend, state.Name), Servers: []schemas.Server{}}
	if balancer.MaxConnectionsPerInstance != nil {
		backend.MaxConnections = int(math.Ceil(balancer.Capacity()))
	}
	for _, instance := range state.Roster.Instances {
		if instance.Ready && instance.Address != "" && (instance.State == schemas.Running || instance.State == schemas.Draining) {
			backend.Servers = append(backend.Servers, schemas.Server{
				Name: instance.Name, Address: instance.Address, Port: state.Spec.ServingPort(&instance.Instance),
				Draining: instance.State == schemas.Draining,
			})
		}
	}
	return backend
}

func revision(directive *schemas.Directive) string {
	data, _ := json.Marshal(directive, json.Deterministic(true)) // plain data that was decoded from JSON
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:6])
}

func (d *directives) instanceRevision(instance *schemas.Instance) string {
	if instance.InService() {
		return d.instance.Revision
	}
	return d.instance.Revision + "-drain-" + strconv.FormatInt(int64(instance.Deadline), 36)
}

// forInstance returns nil if the agent follows the right revision already.
func (d *directives) forInstance(instance *schemas.Instance, follows string, now schemas.LogTime) *schemas.Directive {
	wanted := d.instanceRevision(instance)
	if wanted == follows {
		return nil
	}
	directive := d.instance
	if directive.Revision = wanted; !instance.InService() {
		directive.Draining, directive.DrainSec = true, max(0, int(instance.Deadline.Sub(now).Seconds()))
	}
	return &directive
}

func (d *directives) forNode(follows string) *schemas.Directive {
	if d.node == nil || d.node.Revision == follows {
		return nil
	}
	return d.node
}

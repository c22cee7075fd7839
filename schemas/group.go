package schemas

import (
	"cmp"
	"time"
)

// MaxGroupSize is the most instances that one group may have.
const MaxGroupSize = 20_000

// Group is a group file. A nil pointer is a setting that was left out; the
// methods of each block give the value in force.
type Group struct {
	// Name is up to 63 characters: a lower-case letter, then letters, digits and hyphens.
	Name        string `json:"name,omitempty"`
	Description string `json:"description,omitempty"`
	// Provider creates and deletes instances. Without one the group only recommends.
	Provider *Provider `json:"provider,omitzero"`
	// Zones are the places that instances spread over. Default: those that the provider block names.
	Zones []string `json:"zones,omitempty"`
	// AutoscalingPolicy has the schema of a GCE autoscaler. Without one the group keeps its size.
	AutoscalingPolicy *Policy       `json:"autoscalingPolicy,omitzero"`
	AutoHealing       *AutoHealing  `json:"autoHealing,omitzero"`
	LoadBalancer      *LoadBalancer `json:"loadBalancer,omitzero"`
	Metrics           *Metrics      `json:"metrics,omitzero"`
	Drain             *Drain        `json:"drain,omitzero"`
	// StartupTimeoutSec is how long a running instance may stay unready before
	// it is replaced. Default: 600, or the initialization period or the health
	// check's initial delay if longer.
	StartupTimeoutSec *int `json:"startupTimeoutSec,omitempty"`
	// WindowSec is how often load is written to the log, from 1 to 15. Load is
	// smoothed over six windows, at most 60 s. Default 10.
	WindowSec *int `json:"windowSec,omitempty"`
}

// Drain bounds the time that an instance gets to finish its work.
type Drain struct {
	// TimeoutSec ends a drain that has not finished by itself. Default 600.
	TimeoutSec *int `json:"timeoutSec,omitempty"`
	// DelaySec is the least that a drain lasts, for balancers that poll service
	// discovery. Default 60 with loadBalancer.requestCounter, otherwise 0.
	DelaySec *int `json:"delaySec,omitempty"`
}

// LoadBalancer says where the balancer signal comes from and what counts as
// full. It has one of HAProxy and RequestCounter, and one of the two capacities.
type LoadBalancer struct {
	HAProxy *HAProxy `json:"haproxy,omitzero"`
	// RequestCounter is a counter of requests at each instance's metrics endpoint.
	RequestCounter *RequestCounter `json:"requestCounter,omitzero"`
	// MaxRatePerInstance is the requests a second that one instance can serve.
	MaxRatePerInstance *float64 `json:"maxRatePerInstance,omitempty"`
	// MaxConnectionsPerInstance is the open connections that one instance can serve.
	MaxConnectionsPerInstance *float64 `json:"maxConnectionsPerInstance,omitempty"`
	// Port is where instances take traffic. Default: the instance's own port, or 80.
	Port *int `json:"port,omitempty"`
}

// HAProxy names the backend that holds the group's instances.
type HAProxy struct {
	// Backend defaults to the group's name.
	Backend string `json:"backend,omitempty"`
}

// RequestCounter selects the series that count an instance's requests.
type RequestCounter struct {
	Metric string `json:"metric"`
	Filter string `json:"filter,omitempty"`
}

// Metrics says where the policy's custom metrics come from. A per-group metric
// without a query is expected from tideline push.
type Metrics struct {
	// Scrape is the application's Prometheus endpoint on each instance.
	Scrape *Scrape `json:"scrape,omitzero"`
	// Queries are the sources of per-group metrics, by metric name.
	Queries map[string]Query `json:"queries,omitempty"`
}

// Scrape is a Prometheus endpoint on an instance's loopback address.
type Scrape struct {
	// Port defaults to the instance's own port.
	Port *int `json:"port,omitempty"`
	// Path defaults to /metrics.
	Path string `json:"path,omitempty"`
}

// Query is the source of one per-group metric: Prometheus or JetStream.
type Query struct {
	Prometheus *PrometheusQuery `json:"prometheus,omitzero"`
	JetStream  *JetStreamQuery  `json:"jetstream,omitzero"`
	// IntervalSec is from 1 to 60. Default 5 for Prometheus and 1 for JetStream.
	IntervalSec *int `json:"intervalSec,omitempty"`
}

// PrometheusQuery is an instant PromQL query.
type PrometheusQuery struct {
	// URL is the server's base address. It may not hold a password.
	URL   string `json:"url"`
	Query string `json:"query"`
	// Credential names a secret kept on the host that runs the query.
	Credential string `json:"credential,omitempty"`
}

// JetStreamQuery is the backlog of a consumer: waiting plus unacknowledged messages.
type JetStreamQuery struct {
	// URL is the NATS server's address. It may not hold a password.
	URL      string `json:"url"`
	Stream   string `json:"stream"`
	Consumer string `json:"consumer"`
	// Credential names a secret kept on the host that runs the query.
	Credential string `json:"credential,omitempty"`
}

// Window is the period at which the collector writes load to the log.
func (g *Group) Window() time.Duration { return seconds(g.WindowSec, 10) }

// DrainTimeout is the longest that a drain lasts.
func (g *Group) DrainTimeout() time.Duration {
	return seconds(cmp.Or(g.Drain, &Drain{}).TimeoutSec, 600)
}

// DrainDelay is the least that a drain lasts.
func (g *Group) DrainDelay() time.Duration {
	fallback := 0
	if g.LoadBalancer != nil && g.LoadBalancer.RequestCounter != nil {
		fallback = 60
	}
	return min(seconds(cmp.Or(g.Drain, &Drain{}).DelaySec, fallback), g.DrainTimeout())
}

// Initialization is how long a running instance's load stays out of scale-out.
func (g *Group) Initialization() time.Duration {
	return cmp.Or(g.AutoscalingPolicy, &Policy{}).Initialization()
}

// StartupTimeout is how long a running instance may stay unready.
func (g *Group) StartupTimeout() time.Duration {
	if g.StartupTimeoutSec != nil {
		return seconds(g.StartupTimeoutSec, 0)
	}
	timeout := max(10*time.Minute, g.Initialization())
	if g.AutoHealing != nil {
		timeout = max(timeout, g.AutoHealing.InitialDelay())
	}
	return timeout
}

// ServingPort is where an instance takes traffic.
func (g *Group) ServingPort(instance *Instance) int {
	return valueOr(cmp.Or(g.LoadBalancer, &LoadBalancer{}).Port, cmp.Or(instance.Port, 80))
}

// Interval is the time from one run of the query to the next.
func (q Query) Interval() time.Duration {
	if q.JetStream != nil {
		return seconds(q.IntervalSec, 1)
	}
	return seconds(q.IntervalSec, 5)
}

// Capacity is the load, as a rate or as connections, that fills one instance.
func (b *LoadBalancer) Capacity() float64 {
	return valueOr(cmp.Or(b.MaxRatePerInstance, b.MaxConnectionsPerInstance), 1)
}

func valueOr[T any](p *T, fallback T) T {
	if p == nil {
		return fallback
	}
	return *p
}

func seconds(p *int, fallback int) time.Duration {
	return time.Duration(valueOr(p, fallback)) * time.Second
}

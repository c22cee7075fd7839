package schemas

// MaxSampleBytes is the largest message accepted from an instance or a metric
// source, and MaxBalancerSampleBytes from a balancer node, which lists its servers.
const (
	MaxSampleBytes         = 16 << 10
	MaxBalancerSampleBytes = 2 << 20
)

// Sample is one source's metric values. Counters are cumulative, so a lost
// sample costs nothing, and rates come from Clock, so a wrong date cannot matter.
type Sample struct {
	// Run is a random token for this run of the source. Clock and counters start again with it.
	Run string `json:"run"`
	// Clock is milliseconds on the source's monotonic clock. A sample that does
	// not advance it is a repeat. A one-off source, such as a push, leaves it
	// out, and the time of arrival is used.
	Clock int64 `json:"clock,omitzero"`
	// Incarnation is that of the instance, for an instance that Tideline created.
	Incarnation string `json:"incarnation,omitempty"`
	// CPU is a counter: seconds of work, where one a second is 100%.
	CPU *float64 `json:"cpu,omitempty"`
	// CPUPressure is a counter: seconds in which some task waited for a CPU.
	CPUPressure *float64 `json:"cpuPressure,omitempty"`
	// Memory is the fraction in use.
	Memory *float64 `json:"memory,omitempty"`
	// Series are custom metrics. Those that match a signal are summed.
	Series []Series `json:"series,omitempty"`
	// SeriesAge is how many milliseconds before Clock the Series were read.
	SeriesAge int64 `json:"seriesAge,omitzero"`
	// Invalid lists metrics that the source knows not to exist, with the reason.
	Invalid map[string]string `json:"invalid,omitempty"`
	// Balancer is set by a balancer node's agent.
	Balancer *BalancerSample `json:"balancer,omitzero"`
	// Directive is the revision of the Directive that the source follows.
	Directive string `json:"directive,omitempty"`
	// Busy says that the application has work to finish, which prolongs a drain.
	Busy bool `json:"busy,omitzero"`
	// ProtectSec is what remains of the application's lease against removal.
	ProtectSec int `json:"protectSec,omitzero"`
	// Leaving says that the source is shutting down on purpose.
	Leaving bool `json:"leaving,omitzero"`
}

// Series is one value of a custom metric.
type Series struct {
	Metric string            `json:"metric"`
	Labels map[string]string `json:"labels,omitempty"`
	Value  float64           `json:"value"`
}

// BalancerSample is what one balancer node sees of a group.
type BalancerSample struct {
	// Requests is a counter of demand: queued and refused requests count.
	Requests float64 `json:"requests"`
	// Connections are open or queued now.
	Connections float64 `json:"connections"`
	// Servers are the instances registered at this node, by name.
	Servers map[string]ServerSample `json:"servers,omitempty"`
}

// ServerSample is one instance as a balancer node sees it.
type ServerSample struct {
	// Up says that the node sends the instance new requests.
	Up          bool `json:"up,omitzero"`
	Connections int  `json:"connections,omitzero"`
}

// Directive tells a source what concerns it. The collector sends it whenever a
// sample names another revision, so a lost one is sent again.
type Directive struct {
	// Revision changes with everything here but DrainSec's countdown.
	Revision string `json:"revision"`
	// Scrape is where an instance's agent finds Metrics.
	Scrape *Scrape `json:"scrape,omitzero"`
	// Metrics are the series to scrape and send.
	Metrics []Selector `json:"metrics,omitempty"`
	// Draining says that the instance is being removed, within DrainSec.
	Draining bool `json:"draining,omitzero"`
	DrainSec int  `json:"drainSec,omitzero"`
	// Backend is a balancer node's part.
	Backend *Backend `json:"backend,omitzero"`
}

// Selector picks the series of a metric that carry all of some labels.
type Selector struct {
	Metric string            `json:"metric"`
	Labels map[string]string `json:"labels,omitempty"`
	// Counter says that the metric's growth is what counts.
	Counter bool `json:"counter,omitzero"`
}

// Backend is the whole list of servers that a balancer node should have.
type Backend struct {
	Name string `json:"name"`
	// MaxConnections is the serving capacity of a server, if set in connections.
	MaxConnections int      `json:"maxConnections,omitzero"`
	Servers        []Server `json:"servers"`
}

// Server is an instance in a Backend. One that is not Draining takes requests.
type Server struct {
	Name     string `json:"name"`
	Address  string `json:"address"`
	Port     int    `json:"port"`
	Draining bool   `json:"draining,omitzero"`
}

// Type is the CloudEvents type.
func (*Sample) Type() string { return TypeSample }

// Topic is the place in the log, if any.
func (*Sample) Topic() Topic { return "" }

// Type is the CloudEvents type.
func (*Directive) Type() string { return TypeDirective }

// Topic is the place in the log, if any.
func (*Directive) Topic() Topic { return "" }

package web

import (
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/internal/stage"
	"github.com/tideline/tideline/internal/version"
	"github.com/tideline/tideline/schemas"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("tideline_"+name, help, labels, nil)
}

var (
	buildInfo    = describe("build_info", "1, with the release as a label.", "version")
	logReadable  = describe("log_readable", "1 if this process has caught up with the log.")
	logWritable  = describe("log_writable", "0 if this process's last write to the log failed.")
	writeErrors  = describe("log_write_errors_total", "Writes to the log by this process that failed.")
	logPosition  = describe("log_position", "The last sequence of the log that this process has read.")
	targetSize   = describe("group_target_size", "The size that the group is driven to.", "group")
	recommended  = describe("group_recommended_size", "The size that the policy recommends.", "group")
	currentSize  = describe("group_current_size", "Instances that exist or may exist.", "group")
	servingSize  = describe("group_serving_size", "Instances that are ready for work.", "group")
	failingSize  = describe("group_failing_size", "Instances that fail their health check, or are being repaired for that.", "group")
	minSize      = describe("group_min_size", "The policy's minimum.", "group")
	maxSize      = describe("group_max_size", "The policy's maximum.", "group")
	managed      = describe("group_managed", "1 if the group has a provider, 0 if it only recommends.", "group")
	groupStatus  = describe("group_status", "1 for the group's present status.", "group", "status")
	statusDetail = describe("group_status_detail", "1 for each warning or error that the group has now.", "group", "type")
	windowAge    = describe("group_window_age_seconds", "The time since the group's last window of load.", "group")
	setAside     = describe("group_events_set_aside_total", "Bad events in the group's log.", "group")
	dropped      = describe("group_dropped_samples_total", "Samples that were refused, since this process started.", "group")
	decisions    = describe("group_decisions_total", "Decisions since this process started.", "group", "direction")
	signalValue  = describe("signal_value", "The signal's smoothed value. It is absent while the signal is missing.", "group", "signal")
	signalTarget = describe("signal_target", "The signal's target, or one instance's assignment.", "group", "signal")
	signalNeed   = describe("signal_needed_size", "The size that the signal asks for.", "group", "signal")
	signalAhead  = describe("signal_forecast_size", "The size that the signal's forecast asks for, whether or not it is on.", "group", "signal")
	signalLost   = describe("signal_missing", "1 while the signal has no data.", "group", "signal")
)

// metrics reads the folds at each scrape, and counts only what they do not hold.
type metrics struct {
	server   *Server
	unlisten func()

	mu     sync.Mutex
	counts map[string]counts
}

type counts struct{ dropped, out, in, hold int }

func newMetrics(s *Server) *metrics {
	m := &metrics{server: s, counts: map[string]counts{}}
	m.unlisten = s.Mirror.Listen(m.hear)
	return m
}

func (m *metrics) handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4, ErrorHandling: promhttp.ContinueOnError})
}

func (m *metrics) hear(g *stage.Group, record group.Record, bad error) {
	if bad != nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	c := m.counts[g.Name]
	switch data := record.Data.(type) {
	case *schemas.Window:
		c.dropped += max(0, data.Dropped)
	case *schemas.Decision:
		switch {
		case data.TargetSize > data.PreviousTargetSize:
			c.out++
		case data.TargetSize < data.PreviousTargetSize:
			c.in++
		default:
			c.hold++
		}
	}
	m.counts[g.Name] = c
}

// Describe sends nothing, which the registry takes for a collector whose series vary.
func (*metrics) Describe(chan<- *prometheus.Desc) {}

// A scrape is the metrics gathered so far.
type scrape []prometheus.Metric

func (s *scrape) gauge(desc *prometheus.Desc, value float64, labels ...string) {
	s.add(desc, prometheus.GaugeValue, value, labels)
}

func (s *scrape) counter(desc *prometheus.Desc, value int, labels ...string) {
	s.add(desc, prometheus.CounterValue, float64(value), labels)
}

func (s *scrape) add(desc *prometheus.Desc, kind prometheus.ValueType, value float64, labels []string) {
	metric, err := prometheus.NewConstMetric(desc, kind, value, labels...)
	if err != nil {
		metric = prometheus.NewInvalidMetric(desc, err)
	}
	*s = append(*s, metric)
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

func (m *metrics) Collect(out chan<- prometheus.Metric) {
	var all scrape
	s := m.server
	all.gauge(buildInfo, 1, version.String())
	all.gauge(logReadable, flag(s.readError() == nil))
	all.gauge(logWritable, flag(s.Writer.WriteError() == nil))
	all.counter(writeErrors, int(s.Writer.FailedWrites()))
	all.gauge(logPosition, float64(s.Mirror.Position()))
	// Nothing is sent while a fold is held still.
	s.eachGroup(func(r *group.Replica, summary api.Summary, now pulse) {
		m.mu.Lock()
		c := m.counts[r.Name]
		m.mu.Unlock()
		all.group(r.State, summary, c)
		all.pulse(r.Name, now)
	})
	for _, metric := range all {
		out <- metric
	}
}

func (s *scrape) group(state *group.State, g api.Summary, c counts) {
	for desc, size := range map[*prometheus.Desc]*int{
		targetSize: &g.TargetSize, recommended: g.RecommendedSize, currentSize: &g.CurrentSize, servingSize: &g.ServingSize,
		failingSize: &state.Roster.Failing, minSize: g.MinNumReplicas, maxSize: g.MaxNumReplicas,
	} {
		if size != nil {
			s.gauge(desc, float64(*size), g.Name)
		}
	}
	s.gauge(managed, flag(state.Managed()), g.Name)
	s.gauge(groupStatus, 1, g.Name, string(g.Status))
	seen := map[schemas.StatusType]bool{}
	for _, detail := range g.StatusDetails {
		if !seen[detail.Type] {
			seen[detail.Type] = true
			s.gauge(statusDetail, 1, g.Name, string(detail.Type))
		}
	}
	s.counter(setAside, state.SetAside.Count, g.Name)
	s.counter(dropped, c.dropped, g.Name)
	s.counter(decisions, c.out, g.Name, "out")
	s.counter(decisions, c.in, g.Name, "in")
	s.counter(decisions, c.hold, g.Name, "hold")
}

func (s *scrape) pulse(name string, now pulse) {
	s.gauge(windowAge, now.WindowAgeSec, name)
	for _, signal := range now.Readings {
		if signal.Value != nil {
			s.gauge(signalValue, *signal.Value, name, signal.Signal)
		}
		s.gauge(signalLost, flag(signal.Value == nil), name, signal.Signal)
		s.gauge(signalTarget, signal.Target, name, signal.Signal)
		s.gauge(signalNeed, float64(signal.Need), name, signal.Signal)
		s.gauge(signalAhead, float64(signal.Forecast), name, signal.Signal)
	}
}

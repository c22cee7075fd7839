package groupfile

import (
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/tideline/tideline/internal/yamlfile"
	"github.com/tideline/tideline/schemas"
	"github.com/tideline/tideline/schemas/filter"
)

const (
	maxZones   = 64
	maxQueries = 32
	maxPromQL  = 16 << 10
)

var (
	zoneShape    = shape{lazyPattern(`^[A-Za-z0-9][\w.-]{0,62}$`), "up to 63 letters, digits, dots, hyphens and underscores"}
	backendShape = shape{lazyPattern(`^\w[\w.:-]{0,127}$`), "an HAProxy name: up to 128 letters, digits, dots, colons, hyphens and underscores"}
	metricShape  = shape{lazyPattern(`^[\w:][\w.:/|-]{0,254}$`), "a metric's name: up to 255 letters, digits and _ . : / | -"}
	pathShape    = shape{lazyPattern(`^/([!"$&-~]|%[0-9A-Fa-f]{2})*$`), "a URL path that starts with /, with spaces and other special characters written as %20"}
	streamShape  = shape{lazyPattern(`^[^\pC\pZ.*>/\\]{1,255}$`), `a JetStream name, without spaces or any of . * > / \`}
	secretShape  = shape{lazyPattern(`^[A-Za-z0-9][\w.-]{0,62}$`), "the name of a secret: up to 63 letters, digits, dots, hyphens and underscores"}
)

func checkGroup(p place, g *schemas.Group) {
	if g.Name != "" {
		p.at("name").name(g.Name)
	}
	p.at("description").short(g.Description, maxText)
	checkZones(p.at("zones"), g.Zones, g.Provider)
	p.at("startupTimeoutSec").between(g.StartupTimeoutSec, 1, daySec)
	p.at("windowSec").between(g.WindowSec, 1, 15)
	if g.Provider != nil {
		checkProvider(p.at("provider"), g.Provider)
	}
	if g.AutoscalingPolicy != nil {
		checkPolicy(p.at("autoscalingPolicy"), g.AutoscalingPolicy)
	}
	if g.AutoHealing != nil {
		checkHealing(p.at("autoHealing"), g)
	}
	if g.LoadBalancer != nil {
		checkBalancer(p.at("loadBalancer"), g.LoadBalancer)
	}
	if g.Metrics != nil {
		checkMetrics(p.at("metrics"), g)
	}
	if g.Drain != nil {
		checkDrain(p.at("drain"), g)
	}
}

func checkZones(p place, zones []string, provider *schemas.Provider) {
	if len(zones) > maxZones {
		p.fail("has %d zones; the limit is %d", len(zones), maxZones)
		return
	}
	for i, zone := range zones {
		if zone == "" {
			p.item(i).fail("is empty; it must be %s", zoneShape.rule)
		}
		p.item(i).matches(zone, zoneShape)
		if slices.Contains(zones[:i], zone) {
			p.item(i).fail("%q is listed twice; keep one", zone)
		}
		named := func(host schemas.LibvirtHost) bool { return host.Name == zone }
		if provider.Kind() == "libvirt" && !slices.ContainsFunc(provider.Libvirt.Hypervisors(), named) {
			p.item(i).fail("is %q; it must be the name of one of provider.libvirt.hosts", zone)
		}
	}
}

func checkProvider(p place, provider *schemas.Provider) {
	var kinds []string
	for _, field := range yamlfile.Fields(reflect.TypeFor[schemas.Provider]()) {
		kinds = append(kinds, field.Name)
	}
	switch p = p.at(p.exactlyOne(provider, kinds...)); provider.Kind() {
	case "process":
		checkCommand(p.at("command"), provider.Process.Command)
		p.at("cpus").positive(provider.Process.CPUs)
		for _, name := range slices.Sorted(maps.Keys(provider.Process.Env)) {
			if name == "" || strings.ContainsAny(name, "=\x00") {
				p.at("env").at(name).fail("%.80q is not the name of a variable; write NAME: value", name)
			}
		}
	case "exec":
		checkCommand(p.at("command"), provider.Exec.Command)
	}
}

func checkCommand(p place, command []string) {
	if len(command) > 0 && strings.TrimSpace(command[0]) == "" {
		p.item(0).fail("is empty; it must be the program to run")
	}
}

func checkDrain(p place, g *schemas.Group) {
	p.at("timeoutSec").between(g.Drain.TimeoutSec, 0, 7*daySec)
	p.at("delaySec").between(g.Drain.DelaySec, 0, 7*daySec)
	if delay, timeout := g.Drain.DelaySec, int(g.DrainTimeout().Seconds()); delay != nil && timeout >= 0 && *delay > timeout {
		p.at("delaySec").fail("is %d; it may not exceed timeoutSec, which is %d", *delay, timeout)
	}
}

func checkBalancer(p place, b *schemas.LoadBalancer) {
	p.exactlyOne(b, "haproxy", "requestCounter")
	if b.MaxRatePerInstance == nil && b.MaxConnectionsPerInstance == nil {
		p.at("maxRatePerInstance").fail("is required, or else maxConnectionsPerInstance: one of them says when an instance is full")
	}
	if b.MaxRatePerInstance != nil && b.MaxConnectionsPerInstance != nil {
		p.at("maxConnectionsPerInstance").fail("is given beside maxRatePerInstance; give exactly one")
	}
	p.at("maxRatePerInstance").positive(b.MaxRatePerInstance)
	p.at("maxConnectionsPerInstance").positive(b.MaxConnectionsPerInstance)
	p.at("port").port(b.Port)
	if b.HAProxy != nil {
		p.at("haproxy.backend").matches(b.HAProxy.Backend, backendShape)
	}
	if counter := b.RequestCounter; counter != nil {
		if f, ok := checkSeries(p.at("requestCounter"), counter.Metric, counter.Filter); ok && (f.PerGroup() || f.HasResourceLabels) {
			p.at("requestCounter.filter").fail("selects a resource, but a request counter is read on each instance; use only metric.labels.KEY")
		}
		if b.MaxConnectionsPerInstance != nil {
			p.at("maxConnectionsPerInstance").fail("needs haproxy: a request counter gives a rate, so use maxRatePerInstance")
		}
	}
}

// checkSeries checks the metric and filter fields of a block, and returns the filter if it parses.
func checkSeries(p place, metric, text string) (filter.Filter, bool) {
	p.at("metric").matches(metric, metricShape)
	p.at("filter").short(text, maxText)
	f, err := filter.Parse(text)
	switch {
	case err != nil:
		p.at("filter").fail("%v", err)
	case f.Metric == "" && metric == "":
		p.at("metric").fail("is required, unless the filter has a metric.type")
	case f.Metric != "" && metric != "" && f.Metric != metric:
		p.at("filter").fail("has metric.type %.80q, but metric is %.80q; they must agree", f.Metric, metric)
	case f.Metric != "" && !metricShape.pattern().MatchString(f.Metric):
		p.at("filter").fail("has metric.type %.80q; it must be %s", f.Metric, metricShape.rule)
	}
	return f, err == nil
}

func checkMetrics(p place, g *schemas.Group) {
	if scrape := g.Metrics.Scrape; scrape != nil {
		p.at("scrape.port").port(scrape.Port)
		p.at("scrape.path").matches(scrape.Path, pathShape)
	}
	queries := g.Metrics.Queries
	if len(queries) > maxQueries {
		p.at("queries").fail("has %d queries; the limit is %d", len(queries), maxQueries)
		return
	}
	signals, _ := g.AutoscalingPolicy.Signals() // checkPolicy reports a bad filter
	for _, name := range slices.Sorted(maps.Keys(queries)) {
		at := p.at("queries").at(name)
		if !metricShape.pattern().MatchString(name) {
			at.fail("%.80q is not %s", name, metricShape.rule)
		}
		if slices.ContainsFunc(signals, func(s schemas.Signal) bool { return s.Metric == name && !s.Kind.PerGroup() }) {
			at.fail(`gives one value for the group, but the policy reads %s on each instance; give that metric the filter resource.type = "global"`, name)
		}
		checkQuery(at, queries[name])
	}
}

func checkQuery(p place, q schemas.Query) {
	p.exactlyOne(q, "prometheus", "jetstream")
	p.at("intervalSec").between(q.IntervalSec, 1, 60)
	if source, p := q.Prometheus, p.at("prometheus"); source != nil {
		checkURL(p.at("url"), source.URL, "http", "https")
		p.at("query").short(source.Query, maxPromQL)
		p.at("credential").matches(source.Credential, secretShape)
	}
	if source, p := q.JetStream, p.at("jetstream"); source != nil {
		for server := range strings.SplitSeq(source.URL, ",") {
			checkURL(p.at("url"), strings.TrimSpace(server), "nats", "tls", "ws", "wss")
		}
		p.at("stream").matches(source.Stream, streamShape)
		p.at("consumer").matches(source.Consumer, streamShape)
		p.at("credential").matches(source.Credential, secretShape)
	}
}

// checkURL never repeats the address, which may hold a secret. A user without a
// password is refused too: that is how NATS addresses carry a token.
func checkURL(p place, text string, schemes ...string) {
	p.short(text, maxText)
	switch u, err := url.Parse(text); {
	case strings.Contains(text, "@"):
		p.fail("holds a user, password or token, which everyone who reads the log would see; name a secret in credential instead")
	case err != nil || u.Hostname() == "" || !slices.Contains(schemes, u.Scheme):
		p.fail("must be an address such as %s://host:port; the schemes are %s", schemes[0], strings.Join(schemes, ", "))
	case u.RawQuery != "" || u.Fragment != "":
		p.fail("must be the server's base address, without ? or #; for a secret use credential")
	}
}

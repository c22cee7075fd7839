package groupfile

import (
	"strings"

	"github.com/tideline/tideline/schemas"
)

const (
	// maxProbeText is how much of an answer a check reads.
	maxProbeText = 1024
	maxThreshold = 1000
)

var (
	asciiShape   = shape{lazyPattern(`^[[:ascii:]]*$`), "ASCII text"}
	hostShape    = shape{lazyPattern(`^[\w.:\[\]-]{1,261}$`), "a host name or address, with an optional port"}
	serviceShape = shape{lazyPattern(`^[!-~]*$`), "a service's name, in ASCII and without spaces"}
)

func checkHealing(p place, g *schemas.Group) {
	p.at("initialDelaySec").between(g.AutoHealing.InitialDelaySec, 0, hourSec)
	p, c := p.at("healthCheck"), &g.AutoHealing.HealthCheck
	block := p.exactlyOne(c, "httpHealthCheck", "httpsHealthCheck", "tcpHealthCheck", "grpcHealthCheck")
	if want := strings.ToUpper(strings.TrimSuffix(block, "HealthCheck")); block != "" && c.Type != "" && string(c.Type) != want {
		p.at("type").fail("is %.40q; with %s it must be %s, or left out", c.Type, block, want)
	}
	p.at("checkIntervalSec").between(c.CheckIntervalSec, 1, hourSec)
	p.at("timeoutSec").between(c.TimeoutSec, 1, hourSec)
	if interval := int(c.Interval().Seconds()); c.TimeoutSec != nil && interval > 0 && *c.TimeoutSec > interval {
		p.at("timeoutSec").fail("is %d; it may not exceed checkIntervalSec, which is %d", *c.TimeoutSec, interval)
	}
	p.at("healthyThreshold").between(c.HealthyThreshold, 1, maxThreshold)
	p.at("unhealthyThreshold").between(c.UnhealthyThreshold, 1, maxThreshold)
	checkHTTPProbe(p.at("httpHealthCheck"), c.HTTPHealthCheck)
	checkHTTPProbe(p.at("httpsHealthCheck"), c.HTTPSHealthCheck)
	if probe, p := c.TCPHealthCheck, p.at("tcpHealthCheck"); probe != nil {
		p.at("port").port(probe.Port)
		checkProbeText(p.at("request"), probe.Request, asciiShape)
		checkProbeText(p.at("response"), probe.Response, asciiShape)
	}
	if probe, p := c.GRPCHealthCheck, p.at("grpcHealthCheck"); probe != nil {
		p.at("port").port(probe.Port)
		checkProbeText(p.at("grpcServiceName"), probe.GRPCServiceName, serviceShape)
		if probe.Port == nil && g.Provider.Kind() != "process" {
			p.at("port").fail("is required, from 1 to 65535: only instances of the process provider have a port of their own")
		}
	}
}

func checkHTTPProbe(p place, probe *schemas.HTTPCheck) {
	if probe == nil {
		return
	}
	p.at("port").port(probe.Port)
	p.at("requestPath").matches(probe.RequestPath, pathShape)
	p.at("host").matches(probe.Host, hostShape)
	p.at("response").short(probe.Response, maxProbeText)
}

func checkProbeText(p place, text string, s shape) {
	p.short(text, maxProbeText)
	p.matches(text, s)
}

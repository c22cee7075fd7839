package collector

import (
	"time"

	"github.com/tideline/tideline/schemas"
)

// Live is the latest news of each instance.
func (l *Ledger) Live(now schemas.LogTime) *schemas.Live {
	live := &schemas.Live{ListeningSec: int(now.Sub(l.since).Seconds()), Instances: make(map[string]schemas.LiveInstance, len(l.ordered))}
	var nodes []*schemas.Sample
	// A node that is silent, cannot read its balancer or has not heard of a drain may send the instance requests at any moment.
	unsure := false
	for _, node := range l.nodes {
		sees := node.fresh(now) && node.latest.Balancer != nil
		if sees {
			nodes = append(nodes, node.latest)
		}
		unsure = unsure || l.directives.node != nil && (!sees || l.directives.forNode(node.latest.Directive) != nil)
	}
	live.Balancers = len(nodes)
	for _, m := range l.ordered {
		news := schemas.LiveInstance{Incarnation: m.Incarnation}
		l.addAgentNews(&news, m, now)
		for _, node := range nodes {
			server := node.Balancer.Servers[m.Name]
			news.Up = news.Up || server.Up
			news.Connections += max(0, server.Connections)
		}
		news.Up = news.Up || unsure && m.State == schemas.Draining
		if m.latest != nil || len(nodes) > 0 || news.Up {
			live.Instances[m.Name] = news
		}
	}
	return live
}

func (l *Ledger) addAgentNews(news *schemas.LiveInstance, m *member, now schemas.LogTime) {
	if m.latest == nil {
		return
	}
	// A lease, and work in hand, outlast the agent and the link to it.
	age := now.Sub(m.heard)
	news.Protected, news.Busy = age/time.Second < time.Duration(m.latest.ProtectSec), m.latest.Busy
	if m.latest.Leaving || !m.fresh(now) {
		return
	}
	news.Reporting, news.AgeSec = true, int(age.Seconds())
	news.Busy = news.Busy || !m.InService() && m.latest.Directive != l.directives.instanceRevision(&m.Instance)
	for i, in := range l.inputs {
		if meter := &m.meters[i]; meter.fresh(now) {
			if news.Values == nil {
				news.Values = make(map[string]float64, len(l.inputs))
			}
			news.Values[in.Name] = meter.value
		}
	}
}

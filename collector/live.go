package collector

import (
	"time"

	"github.com/tideline/tideline/schemas"
)

// Live is the latest news of each instance.
func (l *Ledger) Live(now schemas.LogTime) *schemas.Live {
	live := &schemas.Live{ListeningSec: int(now.Sub(l.since).Seconds()), Instances: make(map[string]schemas.LiveInstance, len(l.ordered))}
	var nodes []*schemas.Sample
	for _, node := range l.nodes {
		if node.fresh(now) && node.latest.Balancer != nil {
			nodes = append(nodes, node.latest)
		}
	}
	live.Balancers = len(nodes)
	for _, m := range l.ordered {
		news := schemas.LiveInstance{Incarnation: m.Incarnation}
		l.addAgentNews(&news, m, now)
		for _, node := range nodes {
			server := node.Balancer.Servers[m.Name]
			// A node that has not heard of a drain may send the instance requests at any moment.
			behind := m.State == schemas.Draining && l.directives.forNode(node.Directive) != nil
			news.Up = news.Up || server.Up || behind
			news.Connections += max(0, server.Connections)
		}
		if m.latest != nil || len(nodes) > 0 {
			live.Instances[m.Name] = news
		}
	}
	return live
}

func (l *Ledger) addAgentNews(news *schemas.LiveInstance, m *member, now schemas.LogTime) {
	if m.latest == nil || m.latest.Leaving {
		return
	}
	// A lease, and work in hand, outlast the link to the agent.
	age := now.Sub(m.heard)
	news.Protected, news.Busy = age/time.Second < time.Duration(m.latest.ProtectSec), m.latest.Busy
	if !m.fresh(now) {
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

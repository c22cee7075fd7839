// Package uplinktest stands where the collector does, to test an agent over a real bus.
package uplinktest

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/bus/bustest"
	"github.com/tideline/tideline/schemas"
)

// Peer is the far end of one source's link.
type Peer struct {
	// Config is for the agent under test.
	Config schemas.AgentConfig

	t         testing.TB
	conn      *nats.Conn
	samples   *nats.Subscription
	directive schemas.Directive
}

// New starts a bus, and listens to a source of the group "web".
func New(t testing.TB, source string) *Peer {
	t.Helper()
	server := bustest.Server(t)
	p := &Peer{t: t, conn: bustest.Connect(t, server)}
	p.Config = schemas.AgentConfig{Credential: schemas.Credential{URL: server.ClientURL()}, Group: "web", Source: source}
	var err error
	p.samples, err = p.conn.SubscribeSync(schemas.SampleSubject("web", source))
	require.NoError(t, err)
	require.NoError(t, p.conn.Flush())
	return p
}

// Direct sends a directive until it is acknowledged, and returns the first sample that does so.
func (p *Peer) Direct(directive schemas.Directive) *schemas.Sample {
	p.t.Helper()
	directive.Revision = p.directive.Revision + "r"
	p.directive = directive
	p.send()
	return p.Next()
}

func (p *Peer) send() {
	data, err := schemas.Event{ID: "1", Group: "web", Time: time.Now(), Data: &p.directive}.Encode()
	require.NoError(p.t, err)
	require.NoError(p.t, p.conn.Publish(schemas.DirectiveSubject("web", p.Config.Source), data))
}

// Next returns the next sample that follows the current directive.
func (p *Peer) Next() *schemas.Sample {
	p.t.Helper()
	return p.Until(func(*schemas.Sample) bool { return true })
}

// Until returns the first sample that follows the current directive and meets the condition.
func (p *Peer) Until(condition func(*schemas.Sample) bool) *schemas.Sample {
	p.t.Helper()
	var last []byte
	for deadline := time.Now().Add(time.Minute); ; {
		message, err := p.samples.NextMsg(time.Until(deadline))
		require.NoError(p.t, err, "no such sample; the last was %s", last)
		last = message.Data
		event, err := schemas.Decode(last)
		require.NoError(p.t, err)
		sample, ok := event.Data.(*schemas.Sample)
		require.True(p.t, ok, "not a sample: %s", last)
		if sample.Directive != p.directive.Revision {
			p.send()
		} else if condition(sample) {
			return sample
		}
	}
}

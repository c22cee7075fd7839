package uplink

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/agents/uplink/uplinktest"
	"github.com/tideline/tideline/schemas"
)

func open(t *testing.T, config schemas.AgentConfig, options Options) *Link {
	link, err := Dial(config, options)
	require.NoError(t, err)
	t.Cleanup(link.Close)
	return link
}

func until(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, time.Minute, 10*time.Millisecond)
}

func configFor(address net.Addr) schemas.AgentConfig {
	return schemas.AgentConfig{Credential: schemas.Credential{URL: address.String(), User: "u", Password: "right"}, Group: "web", Source: "a"}
}

func TestADirectiveIsAcknowledgedOnlyOnceItIsFollowed(t *testing.T) {
	t.Parallel()
	peer := uplinktest.New(t, "a")
	peer.Config.Incarnation = "i1"
	var draining atomic.Bool
	link := open(t, peer.Config, Options{OnDirective: func(d schemas.Directive) {
		time.Sleep(100 * time.Millisecond) // reports go on meanwhile
		draining.Store(d.Draining)
	}})
	go func() {
		for ; t.Context().Err() == nil; time.Sleep(20 * time.Millisecond) {
			_ = link.Report(func(s *schemas.Sample) { s.Busy = draining.Load() })
		}
	}()
	first := peer.Next()
	acknowledged := peer.Direct(schemas.Directive{Draining: true})

	assert.True(t, acknowledged.Busy)
	assert.Equal(t, "i1", acknowledged.Incarnation)
	assert.Equal(t, first.Run, acknowledged.Run)
	assert.Positive(t, first.Clock)
	assert.Greater(t, acknowledged.Clock, first.Clock)
}

func TestASlowReadingIsNotSent(t *testing.T) {
	t.Parallel()
	link := open(t, uplinktest.New(t, "a").Config, Options{})
	until(t, link.Connected)
	assert.ErrorIs(t, link.Report(func(*schemas.Sample) { time.Sleep(maxAge + time.Millisecond) }), ErrStale)
}

func TestALinkOutlastsAnOutageAndRefusals(t *testing.T) {
	t.Parallel()
	options := &server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, NoLog: true, Username: "u", Password: "right", AuthTimeout: 60}
	bus, err := server.NewServer(options.Clone())
	require.NoError(t, err)
	bus.Start()
	defer bus.Shutdown()
	require.True(t, bus.ReadyForConnections(time.Minute))
	link := open(t, configFor(bus.Addr()), Options{})
	until(t, link.Connected)

	options.Password = "wrong"
	require.NoError(t, bus.ReloadOptions(options.Clone()))
	until(t, func() bool { return link.backoff.strain.Load() >= 2*handshakeStrain })
	assert.ErrorIs(t, link.Report(func(*schemas.Sample) { t.Error("read while offline") }), ErrOffline)

	options.Password = "right"
	require.NoError(t, bus.ReloadOptions(options.Clone()))
	until(t, func() bool { return link.Report(func(*schemas.Sample) {}) == nil })
}

func TestALinkOutlastsAnErrorThatClosesItsConnection(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	var subscriptions atomic.Int32
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			fmt.Fprint(conn, "INFO {\"max_payload\":1024}\r\n")
			for lines := bufio.NewScanner(conn); lines.Scan(); {
				if lines.Text() == "PING" {
					fmt.Fprint(conn, "PONG\r\n")
				} else if strings.HasPrefix(lines.Text(), "SUB tideline.directive.web.a ") && subscriptions.Add(1) == 1 {
					fmt.Fprint(conn, "-ERR 'Something New'\r\n")
				}
			}
			conn.Close()
		}
	}()
	link := open(t, configFor(listener.Addr()), Options{})
	until(t, func() bool { return subscriptions.Load() == 2 && link.Connected() })
}

func TestRetriesSpreadOnlyWhenFailuresGoOn(t *testing.T) {
	longest := func(failures int, err error) (delay time.Duration) {
		var b backoff
		for range failures {
			b.fail(err)
		}
		for range 1000 {
			delay = max(delay, b.delay())
		}
		return delay
	}
	down, overloaded := &net.OpError{Op: "dial"}, errors.New("authentication timeout")
	assert.LessOrEqual(t, longest(30, down), quickRetry)
	assert.LessOrEqual(t, longest(2, overloaded), quickRetry)
	assert.Greater(t, longest(8, overloaded), 3*quickRetry)
	assert.LessOrEqual(t, longest(100_000, overloaded), slowestRetry)
}

func TestTheBeatKeepsToWholeSecondsAndSkipsThoseItMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, beats := time.Now(), make(chan time.Duration)
		time.Sleep(300 * time.Millisecond)
		go Beat(t.Context(), 0, func() {
			if beats <- time.Since(start); time.Since(start) == 2*time.Second {
				time.Sleep(2500 * time.Millisecond)
			}
		})
		assert.Equal(t, []time.Duration{time.Second, 2 * time.Second, 5 * time.Second}, []time.Duration{<-beats, <-beats, <-beats})
	})
}

func TestNoWallClockStopsOrDoublesTheBeat(t *testing.T) {
	for _, year := range []int{1960, 1970, 2027, 2400} {
		for ms := range 1000 {
			wait := untilBeat(time.Date(year, 1, 1, 0, 0, 0, ms*1e6, time.UTC), 0, 0)
			require.GreaterOrEqual(t, wait, minGap)
			require.Less(t, wait, time.Second+minGap)
		}
	}
}

func TestConfigFiles(t *testing.T) {
	const good = "{\r\n\"URL\": \"localhost:1\", \"group\": \"web\", \"source\": \"lb_one\", \"later\": 1}\r\n"
	config, err := parseConfig(strings.NewReader("\ufeff" + good))
	require.NoError(t, err)
	assert.Equal(t, "lb_one", config.Source)

	for text, want := range map[string]string{
		"": "JSON", "url: x": "JSON", "{}": "url:", strings.Repeat(" ", 2<<20): "larger",
		strings.Replace(good, "web", "a.>", 1): "group:", strings.Replace(good, "lb_one", "*", 1): "source:",
	} {
		_, err := parseConfig(strings.NewReader(text))
		assert.ErrorContains(t, err, want)
	}
}

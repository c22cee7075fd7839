package health_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	grpchealth "google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/tideline/tideline/agents/health"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
	"github.com/tideline/tideline/schemas/groupfile"
)

func healing(t *testing.T, check string) *schemas.Group {
	file, err := groupfile.Parse("web.yaml", []byte("provider: {process: {command: [x]}}\nautoHealing: {initialDelaySec: 0, healthCheck: {"+check+"}}"))
	require.NoError(t, err)
	return file
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func TestProbesAgainstRealServers(t *testing.T) {
	pages := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/", http.StatusFound)
		case "/empty":
			w.WriteHeader(http.StatusNoContent)
		case "/long":
			fmt.Fprint(w, strings.Repeat(".", 1024), "ready")
		default:
			fmt.Fprint(w, "ready at ", r.Host)
		}
	})
	plain, secure := httptest.NewServer(pages), httptest.NewTLSServer(pages)
	t.Cleanup(plain.Close)
	t.Cleanup(secure.Close)
	echo, mute, rpc, closed := listen(t), listen(t), listen(t), listen(t)
	require.NoError(t, closed.Close())
	go func() {
		for conn, err := echo.Accept(); err == nil; conn, err = echo.Accept() {
			go func() { _, _ = io.Copy(conn, conn); _ = conn.Close() }()
		}
	}()
	server, services := grpc.NewServer(), grpchealth.NewServer()
	services.SetServingStatus("down", grpc_health_v1.HealthCheckResponse_NOT_SERVING)
	grpc_health_v1.RegisterHealthServer(server, services)
	go func() { _ = server.Serve(rpc) }()
	t.Cleanup(server.Stop)

	const patient, brief = "checkIntervalSec: 60, timeoutSec: 60, ", "timeoutSec: 1, "
	for _, test := range []struct {
		at    net.Listener
		check string
		want  schemas.HealthState
	}{
		{plain.Listener, patient + "httpHealthCheck: {}", schemas.Healthy},
		{plain.Listener, patient + "httpHealthCheck: {host: shop.example, response: at shop.example}", schemas.Healthy},
		{plain.Listener, patient + "httpHealthCheck: {requestPath: /moved}", schemas.Unhealthy},
		{plain.Listener, patient + "httpHealthCheck: {requestPath: /empty}", schemas.Unhealthy},
		{plain.Listener, patient + "httpHealthCheck: {requestPath: /long, response: ready}", schemas.Unhealthy},
		{secure.Listener, patient + "httpsHealthCheck: {response: ready}", schemas.Healthy},
		{plain.Listener, patient + "httpsHealthCheck: {}", schemas.Unhealthy},
		{mute, brief + "httpHealthCheck: {}", schemas.HealthTimeout},
		{closed, patient + "httpHealthCheck: {}", schemas.Unhealthy},
		{mute, patient + "tcpHealthCheck: {}", schemas.Healthy},
		{echo, patient + "tcpHealthCheck: {request: PING, response: PING}", schemas.Healthy},
		{echo, patient + "tcpHealthCheck: {request: PING, response: PONG}", schemas.Unhealthy},
		{mute, brief + "tcpHealthCheck: {response: PONG}", schemas.HealthTimeout},
		{rpc, patient + "grpcHealthCheck: {}", schemas.Healthy},
		{rpc, patient + "grpcHealthCheck: {grpcServiceName: down}", schemas.Unhealthy},
		{rpc, patient + "grpcHealthCheck: {grpcServiceName: unknown}", schemas.Unhealthy},
		{mute, brief + "grpcHealthCheck: {}", schemas.HealthTimeout},
	} {
		t.Run(test.check, func(t *testing.T) {
			t.Parallel()
			target := health.Target{Address: "127.0.0.1", Port: test.at.Addr().(*net.TCPAddr).Port}
			result := health.Probe(t.Context(), &healing(t, test.check).AutoHealing.HealthCheck, target)
			assert.Equal(t, test.want, result.State, result.Detail)
			assert.False(t, result.Unreachable)
		})
	}
}

func TestWhenEveryCheckFailsOnlyTheOthersWordTellsWhoseFaultItIs(t *testing.T) {
	live := func(balancers int, reporting, up bool) *schemas.Live {
		news := schemas.LiveInstance{Reporting: reporting, Up: up}
		return &schemas.Live{Balancers: balancers, Instances: map[string]schemas.LiveInstance{"a": news, "b": news}}
	}
	for name, test := range map[string]struct {
		live   *schemas.Live
		cutOff bool
	}{
		"agents report and the balancer sees them up": {live(1, true, true), true},
		"the collector does not answer":               {nil, true},
		"the balancer sees them down":                 {live(1, true, false), false},
		"the agents are silent":                       {live(1, false, true), false},
		"there is no balancer and they do answer":     {live(0, true, false), false},
	} {
		state := group.New("web")
		running := func(name string) schemas.Instance {
			return schemas.Instance{Name: name, Incarnation: name, State: schemas.Running, Address: "192.0.2.1", Reported: true, Ready: true}
		}
		for i, data := range []schemas.Data{
			&schemas.Spec{Action: schemas.ActionApply, Group: healing(t, "unhealthyThreshold: 1, tcpHealthCheck: {}")},
			&schemas.Instances{Changes: []schemas.Instance{running("a"), running("b")}},
		} {
			require.NoError(t, state.Apply(group.NewRecord(schemas.Event{Data: data}, uint64(i+1))))
		}
		var results []health.Result
		for _, target := range health.Targets(state) {
			results = append(results, health.Result{Target: target, State: schemas.Unhealthy})
		}
		event := new(health.Core).Judge(state, 1, results, test.live)
		if test.cutOff {
			assert.Empty(t, event.Verdicts, name)
			assert.Equal(t, schemas.CheckerCutOff, event.StatusDetails[0].Type, name)
		} else {
			assert.Equal(t, []bool{true, false}, []bool{event.Verdicts[0].Repair, event.Verdicts[1].Repair}, name)
		}
	}
}

//go:build linux

package main

import (
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/proc"
	"github.com/tideline/tideline/internal/testenv"
	"github.com/tideline/tideline/schemas"
)

// BenchmarkReport runs the built agent over TLS, one report an iteration, and
// gives its CPU time and resident memory. Run it with -benchtime 120x.
func BenchmarkReport(b *testing.B) {
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for i := range 200 {
			fmt.Fprintf(w, "metric_%d{shard=\"%d\"} 1\n", i/2, i)
		}
	}))
	defer app.Close()
	scraping := &schemas.Directive{
		Revision: "1", Scrape: &schemas.Scrape{Port: &app.Listener.Addr().(*net.TCPAddr).Port},
		Metrics: []schemas.Selector{{Metric: "metric_7", Counter: true}},
	}
	b.Run("machine", func(b *testing.B) { benchmarkAgent(b, &schemas.Directive{}) })
	b.Run("scraping", func(b *testing.B) { benchmarkAgent(b, scraping) })
	b.Run("node_exporter", benchmarkNodeExporter)
}

func benchmarkAgent(b *testing.B, directive *schemas.Directive) {
	web := httptest.NewTLSServer(nil) // only for its certificate
	web.Close()
	bus, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, NoLog: true,
		TLSConfig: &tls.Config{Certificates: web.TLS.Certificates}, TLSTimeout: 60,
	})
	require.NoError(b, err)
	bus.Start()
	defer bus.Shutdown()
	require.True(b, bus.ReadyForConnections(time.Minute))
	conn, err := nats.Connect("", nats.InProcessServer(bus))
	require.NoError(b, err)
	defer conn.Close()
	samples, err := conn.SubscribeSync(schemas.SampleSubject("web", "a"))
	require.NoError(b, err)

	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw})
	config, _ := json.Marshal(schemas.AgentConfig{Credential: schemas.Credential{URL: bus.ClientURL(), CA: string(ca)}, Group: "web", Source: "a"})
	dir := b.TempDir()
	require.NoError(b, os.WriteFile(dir+"/agent.json", config, 0o600))
	cmd := exec.Command(testenv.Binary(b, "tideline-agent"), "--config", dir+"/agent.json", "--socket", dir+"/s")
	measure(b, cmd, func() {
		message, err := samples.NextMsg(time.Minute)
		require.NoError(b, err)
		if directive.Revision != "" && !strings.Contains(string(message.Data), `"directive"`) {
			data, _ := schemas.Event{ID: "1", Data: directive}.Encode()
			require.NoError(b, conn.Publish(schemas.DirectiveSubject("web", "a"), data))
		}
	})
}

func benchmarkNodeExporter(b *testing.B) {
	free := httptest.NewServer(nil)
	free.Close()
	cmd := exec.Command(testenv.Need(b, "prometheus-node-exporter"), "--web.listen-address="+free.Listener.Addr().String(),
		"--collector.disable-defaults", "--collector.cpu", "--collector.meminfo", "--collector.pressure")
	second := time.Tick(time.Second)
	measure(b, cmd, func() {
		<-second
		response, err := http.Get(free.URL + "/metrics")
		require.NoError(b, err)
		defer response.Body.Close()
		_, _ = io.Copy(io.Discard, response.Body)
	})
}

func measure(b *testing.B, cmd *exec.Cmd, report func()) {
	require.NoError(b, cmd.Start())
	defer func() { _ = cmd.Process.Kill(); _ = cmd.Wait() }()
	for range 3 {
		report()
	}
	before, _ := proc.CPUTime(cmd.Process.Pid)
	for b.Loop() {
		report()
	}
	after, _ := proc.CPUTime(cmd.Process.Pid)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric((after-before).Seconds()*1000/float64(b.N), "cpu-ms/report")
	status, err := os.ReadFile(proc.Path(cmd.Process.Pid, "status"))
	require.NoError(b, err)
	for key, unit := range map[string]string{"VmRSS:": "resident-MiB", "VmHWM:": "peak-MiB", "RssAnon:": "private-MiB"} {
		var kib [1]int64
		_, rest, _ := strings.Cut(string(status), key)
		require.True(b, proc.Numbers([]byte(rest), kib[:]))
		b.ReportMetric(float64(kib[0])/1024, unit)
	}
}

package query

import (
	"bytes"
	"context"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/bus/bustest"
	"github.com/tideline/tideline/internal/stage/stagetest"
	"github.com/tideline/tideline/internal/testenv"
	"github.com/tideline/tideline/schemas"
)

// rig runs the role on a real bus and keeps each source's latest sample.
type rig struct {
	*stagetest.Plane
	t      *testing.T
	latest sync.Map
}

func newRig(t *testing.T) *rig {
	conn := bustest.Connect(t, bustest.Server(t))
	r := &rig{t: t, Plane: stagetest.Start(t, conn, stagetest.NoFollower, New(t.TempDir()))}
	_, err := conn.Subscribe(schemas.SampleSubject("jobs", "*"), func(m *nats.Msg) {
		if event, err := schemas.Decode(m.Data); assert.NoError(t, err) {
			r.latest.Store(m.Subject, event.Data)
		}
	})
	require.NoError(t, err)
	return r
}

func (r *rig) apply(queries map[string]schemas.Query, metrics ...schemas.CustomMetric) {
	r.Apply(&schemas.Group{
		Name: "jobs", Metrics: &schemas.Metrics{Queries: queries},
		AutoscalingPolicy: &schemas.Policy{MaxNumReplicas: 5, CustomMetricUtilizations: metrics},
	})
}

// expect waits for a value, "missing", or "invalid: " and the start of a reason.
func (r *rig) expect(metric, want string) {
	r.t.Helper()
	require.EventuallyWithT(r.t, func(c *assert.CollectT) {
		stored, ok := r.latest.Load(schemas.SampleSubject("jobs", source(metric)))
		require.True(c, ok)
		sample, got := stored.(*schemas.Sample), "missing"
		require.True(c, sample.Run != "" && sample.Clock > 0)
		if reason := sample.Invalid[metric]; reason != "" {
			got = fmt.Sprintf("%.*s", len(want), "invalid: "+reason)
		} else if len(sample.Series) > 0 {
			got = fmt.Sprint(sample.Series[0].Value)
		}
		assert.Equal(c, want, got)
	}, time.Minute, 20*time.Millisecond, metric)
}

func promQuery(url, promQL string) schemas.Query {
	return schemas.Query{Prometheus: &schemas.PrometheusQuery{URL: url, Query: promQL}, IntervalSec: new(1)}
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	s := httptest.NewServer(handler)
	t.Cleanup(s.Close)
	return s.URL
}

func startPrometheus(t *testing.T, exposition string) string {
	program, dir := testenv.Need(t, "prometheus"), t.TempDir()
	target := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		fmt.Fprint(w, exposition)
	})
	config := fmt.Sprintf("scrape_configs: [{job_name: app, scrape_interval: 200ms, static_configs: [{targets: [%q]}]}]", strings.TrimPrefix(target, "http://"))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "config.yaml"), []byte(config), 0o600))
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, free.Close())
	cmd := exec.CommandContext(t.Context(), program, "--config.file=config.yaml", "--storage.tsdb.path=data", "--web.listen-address="+free.Addr().String())
	cmd.Dir = dir
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	return "http://" + free.Addr().String()
}

func TestRealPrometheus(t *testing.T) {
	t.Parallel()
	url := startPrometheus(t, "depth{queue=\"mail\",shard=\"1\"} 3\ndepth{queue=\"mail\",shard=\"2\"} 4\ndepth{queue=\"video\"} 50\n")
	hung := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	r := newRig(t)
	queries := map[string]schemas.Query{"hung": promQuery(hung, "1")}
	for metric, promQL := range map[string]string{
		"all": "depth", "app.example/mail": "depth", "unlabelled": "sum(depth)", "counters": "depth", "scalar": "scalar(sum(depth)) + 1",
		"zero": "vector(0)", "empty": "nothing", "nan": "depth * NaN", "malformed": "sum(", "range": "depth[1m]",
	} {
		queries[metric] = promQuery(url+"/", promQL)
	}
	const mail = `metric.labels.queue = "mail"`
	r.apply(queries,
		schemas.CustomMetric{Metric: "app.example/mail", Filter: mail, SingleInstanceAssignment: new(1.0)},
		schemas.CustomMetric{Metric: "unlabelled", Filter: mail, SingleInstanceAssignment: new(1.0)},
		schemas.CustomMetric{Metric: "counters", UtilizationTargetType: schemas.DeltaPerSecond, SingleInstanceAssignment: new(1.0)})

	r.expect("all", "57")
	for metric, want := range map[string]string{
		"app.example/mail": "7", "scalar": "58", "zero": "0", "empty": "missing", "nan": "missing", "malformed": "invalid: the server rejected",
		"unlabelled": "invalid: no series", "counters": "invalid: several counters", "range": "invalid: the result is neither",
	} {
		r.expect(metric, want)
	}
	r.apply(map[string]schemas.Query{"malformed": promQuery(url, "sum(depth)")})
	r.expect("malformed", "57")
}

func TestBacklogCountsWaitingAndUnacknowledgedOverOneConnection(t *testing.T) {
	t.Parallel()
	queue, ctx := bustest.Server(t), t.Context()
	js, err := jetstream.New(bustest.Connect(t, queue))
	require.NoError(t, err)
	stream, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "JOBS", Subjects: []string{"job"}})
	require.NoError(t, err)
	consumer, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: "pull", AckWait: time.Hour})
	require.NoError(t, err)
	_, err = stream.CreatePushConsumer(ctx, jetstream.ConsumerConfig{Durable: "push", DeliverSubject: "nobody"})
	require.NoError(t, err)
	for range 5 {
		_, err = js.Publish(ctx, "job", nil)
		require.NoError(t, err)
	}
	running, err := consumer.Next()
	require.NoError(t, err)
	backlog := func(stream, consumer string) schemas.Query {
		return schemas.Query{JetStream: &schemas.JetStreamQuery{URL: queue.ClientURL(), Stream: stream, Consumer: consumer}}
	}

	r := newRig(t)
	r.apply(map[string]schemas.Query{"a": backlog("JOBS", "pull"), "b": backlog("JOBS", "push"), "c": backlog("JOBS", "x"), "d": backlog("X", "x")})
	r.expect("a", "5")
	r.expect("b", "5")
	r.expect("c", "invalid: the stream JOBS has no consumer x")
	r.expect("d", "invalid: there is no stream X")
	assert.Equal(t, 2, queue.NumClients())
	require.NoError(t, running.DoubleAck(ctx))
	r.expect("a", "4")

	r.apply(nil)
	assert.Eventually(t, func() bool { return queue.NumClients() == 1 }, time.Minute, 10*time.Millisecond)
}

func fetchOnce(t *testing.T, data string, query schemas.Query) ([]schemas.Series, error) {
	fetch, release := New(data).fetcher(query)
	defer release()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	return fetch(ctx)
}

const one = `"data":{"resultType":"scalar","result":[1,"1"]}`

func TestADoubtfulReplyGivesNoValueAndIsNotQuoted(t *testing.T) {
	t.Parallel()
	for body, code := range map[string]int{
		`{"status":"success","warnings":["private store is down"],` + one + `}`:           200,
		`{"status":"success","isPartial":true,` + one + `}`:                               200,
		`{"status":"success","data":{"resultType":"scalar","result":[1,"private"]}}`:      200,
		`{"status":"success","data":{"resultType":"vector","result":[{"histogram":[]}]}}`: 200,
		`{"status":"success",` + one + `}` + strings.Repeat(" ", maxReplyBytes):           200,
		`{"status":"error","error":"private"}`:                                            400,
		`{"status":"success",` + one + `}`:                                                503,
		"<html>private":                                                                   200,
	} {
		url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(code)
			fmt.Fprint(w, body)
		})
		series, err := fetchOnce(t, "", promQuery(url, "1"))
		require.Error(t, err, "%.80s", body)
		assert.Empty(t, series)
		assert.NotContains(t, err.Error(), "private")
	}
}

func keepSecret(t *testing.T, text string) (data string) {
	data = t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(data, SecretsFolder), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(data, SecretsFolder, "main.yaml"), []byte(text), 0o600))
	return data
}

func TestASecretGoesOnlyToItsOwnURL(t *testing.T) {
	t.Parallel()
	var strays atomic.Int32
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { strays.Add(1) })
	own := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("query") == "moved" {
			http.Redirect(w, r, elsewhere, http.StatusTemporaryRedirect)
		} else if r.Header.Get("Authorization") == "Bearer hunter2" {
			fmt.Fprint(w, `{"status":"success","warnings":["PromQL info: might not be a counter"],`+one+`}`)
		}
	}))
	defer own.Close()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: own.Certificate().Raw})
	data := keepSecret(t, fmt.Sprintf("url: %s/\ntoken: hunter2\nca: %q\n", own.URL, ca))
	ask := func(data, credential, url, promQL string) error {
		query := promQuery(url, promQL)
		query.Prometheus.Credential = credential
		_, err := fetchOnce(t, data, query)
		assert.NotContains(t, fmt.Sprint(err), "hunter2")
		return err
	}

	assert.NoError(t, ask(data, "main", own.URL, "1"))
	assert.ErrorContains(t, ask(data, "main", elsewhere, "1"), "another url")
	assert.ErrorContains(t, ask(data, "main", own.URL+"/other", "1"), "another url")
	assert.ErrorContains(t, ask(data, "main", own.URL, "moved"), "HTTP 307")
	assert.ErrorContains(t, ask(data, "../secrets/main", own.URL, "1"), "does not exist")
	assert.ErrorContains(t, ask(data, "", own.URL, "1"), "not trusted")
	assert.ErrorContains(t, ask(keepSecret(t, "hunter2"), "main", own.URL, "1"), "must be YAML")
	assert.Zero(t, strays.Load())
}

func TestAUserAndATenantReachTheServer(t *testing.T) {
	t.Parallel()
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		assert.Equal(t, []string{"scaler", "0123", "shop"}, []string{user, password, r.Header.Get("X-Scope-OrgID")})
		fmt.Fprint(w, `{"status":"success",`+one+`}`)
	})
	query := promQuery(url, "1")
	query.Prometheus.Credential = "main"
	series, err := fetchOnce(t, keepSecret(t, "\ufeffurl: "+url+"\r\nuser: scaler\r\npassword: 0123\r\ntenant: shop\r\n"), query)
	require.NoError(t, err)
	assert.Equal(t, []schemas.Series{{Value: 1}}, series)
}

func TestAChangedNATSPasswordIsPickedUp(t *testing.T) {
	t.Parallel()
	s, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, NoLog: true, JetStream: true, StoreDir: t.TempDir(),
		Username: "scaler", Password: "right", AuthTimeout: 60,
	})
	require.NoError(t, err)
	s.Start()
	defer s.Shutdown()
	require.True(t, s.ReadyForConnections(time.Minute))
	text := []byte("url: " + s.ClientURL() + "\nuser: scaler\npassword: wrong\n")
	data := keepSecret(t, string(text))
	fetch, release := New(data).fetcher(schemas.Query{JetStream: &schemas.JetStreamQuery{URL: s.ClientURL(), Stream: "S", Consumer: "c", Credential: "main"}})
	defer release()
	answers := func(want string) {
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			_, err := fetch(t.Context())
			assert.ErrorContains(c, err, want)
		}, time.Minute, 10*time.Millisecond)
	}

	answers("refused access")
	require.NoError(t, os.WriteFile(filepath.Join(data, SecretsFolder, "main.yaml"), bytes.Replace(text, []byte("wrong"), []byte("right"), 1), 0o600))
	answers("there is no stream S")
}

func TestACounterIsSentOnceForEachScrapeAndEachIdleMinute(t *testing.T) {
	start := time.Now()
	watch := counterWatch{sent: start}
	var sent []int
	for second := 0; second < 170; second += 5 {
		scrapes := (min(second, 40) + 10) / 15
		if watch.news(float64(scrapes), start.Add(time.Duration(second)*time.Second), 5*time.Second) {
			sent = append(sent, second)
		}
	}
	assert.Equal(t, []int{5, 20, 35, 95, 155}, sent)
}

func FuzzParseReply(f *testing.F) {
	f.Add([]byte(`{"status":"success",` + one + `}`))
	f.Add([]byte(`{"status":"success","data":{"resultType":"vector","result":[{"metric":{"a":"b"},"value":[1,"+Inf"]}]}}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		series, _ := parseReply(body)
		if picked, err := (job{metric: "m"}).pick(series); err == nil {
			_, err := schemas.Event{ID: "1", Group: "g", Data: &schemas.Sample{Series: picked}}.Encode()
			require.NoError(t, err)
		}
	})
}

package groupfile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/schemas/groupfile"
)

func policy(fields string) string { return "autoscalingPolicy: {maxNumReplicas: 10, " + fields + "}" }
func metric(fields string) string { return policy("customMetricUtilizations: [{" + fields + "}]") }
func check(fields string) string  { return "autoHealing: {healthCheck: {" + fields + "}}" }
func query(fields string) string  { return "metrics: {queries: {jobs: {" + fields + "}}}" }

func control(amount string, window int) string {
	return policy(fmt.Sprintf("scaleInControl: {maxScaledInReplicas: {%s}, timeWindowSec: %d}", amount, window))
}

func schedule(old, changed string) string {
	const valid = "day: {minRequiredReplicas: 0, schedule: '0 9 * * *', durationSec: 300, timeZone: ''}"
	return policy("scalingSchedules: {" + strings.Replace(valid, old, changed, 1) + "}")
}

func repeated(n int, format string) string {
	var items []string
	for i := range n {
		items = append(items, fmt.Sprintf(format, i))
	}
	return strings.Join(items, ", ")
}

func schedules(n int) string {
	return policy("scalingSchedules: {" + repeated(n, "s%d: {minRequiredReplicas: 1, schedule: '0 9 * * *', durationSec: 300}") + "}")
}

func metrics(n int) string {
	return policy("customMetricUtilizations: [" + repeated(n, "{metric: m%d, utilizationTarget: 1}") + "]")
}

func TestValuesAtTheEdgeAreValid(t *testing.T) {
	for _, text := range []string{
		"name: web", "name: " + strings.Repeat("a", 63), "autoscalingPolicy: {maxNumReplicas: 0}", "autoscalingPolicy: {maxNumReplicas: 20000}",
		policy("minNumReplicas: 10, coolDownPeriodSec: 0, stabilizationPeriodSec: 3600, mode: ONLY_UP"),
		policy("cpuUtilization: {utilizationTarget: 1}, loadBalancingUtilization: {utilizationTarget: 1.5}, scaleInControl: null"),
		control("percent: 0", 60), control("percent: 100", 3600), schedule("", ""), schedules(128), metrics(5),
		metric(`metric: a.b/c, singleInstanceAssignment: 0.5, utilizationTargetType: DELTA_PER_SECOND, filter: 'resource.label.q="x"'`),
		metric(`metric: m, utilizationTarget: 1, filter: 'metric.type="m" AND resource.type="global" AND resource.labels.q="x"'`),
		check("checkIntervalSec: 1, httpsHealthCheck: {requestPath: '/a?b=%20', proxyHeader: NONE, portSpecification: USE_FIXED_PORT}"),
		check("grpcHealthCheck: {}") + "\nprovider: {process: {command: [x]}}",
		query("jetstream: {url: 'nats://a:1, tls://b:2', stream: S, consumer: c, credential: jobs}"),
	} {
		parse(t, text)
	}
}

func TestEachMistakeGivesOneProblem(t *testing.T) {
	for text, want := range map[string]string{
		"autoscalingPolcy: {maxNumReplicas: 3}": "did you mean autoscalingPolicy?",
		"autoscaling: {maxNumReplicas: 3}":      "did you mean autoscalingPolicy?",
		"policy: {maxNumReplicas: 3}":           "did you mean autoscalingPolicy?",
		"maxNumReplicas: 3":                     "belongs under autoscalingPolicy",
		"name: a\nautoscalingPolicy:":           "autoscalingPolicy: has nothing under it",
		"autoscalingPolicy: {}":                 "maxNumReplicas: is required",
		"null\n":                                "the file is empty",
		"name: a.b":                             "not a valid name",
		"windowSec: 16":                         "from 1 to 15",
		"startupTimeoutSec: 9999999999999":      "from 1 to 86400",
		"zones: [a, a]":                         `zones[1]: "a" is listed twice`,
		"zones: ['a b']":                        "zones[0]: is",
		"drain: {delaySec: 601}":                "may not exceed timeoutSec, which is 600",

		"autoscalingPolicy: {maxNumReplicas: 20001}":                "from 0 to 20000",
		"autoscalingPolicy: {minNumReplicas: 3, maxNumReplicas: x}": "whole number",
		policy("minNumReplicas: 11"):                                "at least minNumReplicas, which is 11",
		policy("minNumReplicas: -1"):                                "from 0 to 20000",
		policy("minNumReplicas: "):                                  "has no value",
		policy("mode: "):                                            "has no value",
		policy("mode: false"):                                       `write "ON" or "OFF"`,
		policy("coolDownPeriodSec: -1"):                             "from 0 to 86400",
		policy("stabilizationPeriodSec: 3601"):                      "from 0 to 3600",
		policy("cpuUtilization: "):                                  "write {} for its defaults",
		policy("cpuUtilization: {utilizationTarget: 0}"):            "above 0",
		policy("cpuUtilization: {utilizationTarget: .nan}"):         "finite number",
		policy("cpuUtilization: {utilizationTarget: 60%}"):          "0.6 for 60%",
		policy("cpuUtilization: {predictiveMethod: STANDARD}"):      "NONE, OPTIMIZE_AVAILABILITY",
		policy("loadBalancingUtilization: {utilizationTarget: 0}"):  "above 0",
		policy("scaleInControl: null, scaleDownControl: null"):      "given twice, as scaleInControl on line 1 and as scaleDownControl",
		policy("scaleInControl: {timeWindowSec: 60}"):               "maxScaledInReplicas: is required",
		control("", 60):                                             "exactly one of fixed, percent",
		control("fixed: 1, percent: 1", 60):                         "has fixed and percent",
		control("fixed: 0", 60):                                     "from 1 to",
		control("percent: 101", 60):                                 "from 0 to 100",
		control("fixed: 1", 59):                                     "from 60 to 3600",

		metrics(6):                     "the limit is 5",
		metric("metric: m"):            "exactly one of utilizationTarget, singleInstanceAssignment",
		metric("utilizationTarget: 1"): "metric: is required",
		metric("metric: 'a b', utilizationTarget: 1"):                                                           "a metric's name",
		metric("metric: m, singleInstanceAssignment: 0"):                                                        "above 0",
		metric("metric: m, utilizationTarget: 1, utilizationTargetType: RATE"):                                  "GAUGE, DELTA_PER_SECOND",
		metric(`metric: m, utilizationTarget: 1}, {filter: 'metric.type="m"', utilizationTarget: 2`):            "listed twice",
		metric(`metric: m, utilizationTarget: 1, filter: 'metric.type="n"'`):                                    "they must agree",
		metric(`metric: m, utilizationTarget: 1, filter: 'resource.labels.a="b"'`):                              "only a per-group metric",
		metric(`metric: m, utilizationTarget: 1, filter: 'label.a="b" OR label.a="c"'`):                         "OR is not allowed",
		metric(`metric: m, singleInstanceAssignment: 1, filter: 'resource.type="gce_instance"'`):                "needs a per-group metric",
		metric("metric: jobs, utilizationTarget: 1") + "\n" + query("prometheus: {url: 'http://h', query: up}"): "on each instance",

		schedules(129):                           "the limit is 128",
		schedule("day", "Day"):                   "not a valid name",
		schedule("minRequiredReplicas: 0, ", ""): "minRequiredReplicas: is required",
		schedule("300", "299"):                   "from 300 to",
		schedule("0 9", "0 24"):                  `hour "24"`,
		schedule("''", "Mars/Olympus"):           "unknown time zone",
		schedule("''", "Local"):                  "unknown time zone",

		"autoHealing: {initialDelaySec: 3601, healthCheck: {tcpHealthCheck: {}}}": "from 0 to 3600",
		"autoHealing: {}":                                                      "healthCheck: is required",
		check("type: HTTP"):                                                    "needs exactly one of httpHealthCheck",
		check("type: HTTP, tcpHealthCheck: {}"):                                "it must be TCP",
		check("timeoutSec: 6, tcpHealthCheck: {}"):                             "may not exceed checkIntervalSec, which is 5",
		check("healthyThreshold: 0, tcpHealthCheck: {}"):                       "from 1 to",
		check("grpcHealthCheck: {}"):                                           "port: is required",
		check("httpHealthCheck: {port: 65536}"):                                "from 1 to 65535",
		check("httpHealthCheck: {requestPath: healthz}"):                       "starts with /",
		check(`httpHealthCheck: {host: "a\r\nX: y"}`):                          "a host name",
		check("httpHealthCheck: {proxyHeader: PROXY_V1}"):                      "only NONE is supported",
		check("tcpHealthCheck: {request: é}"):                                  "ASCII",
		check("tcpHealthCheck: {response: " + strings.Repeat("a", 1025) + "}"): "the limit is 1024",

		"{zones: [rack], provider: {libvirt: {image: a}}}": "one of provider.libvirt.hosts",
		"provider: {}": "needs exactly one of process, exec",
		"provider: {process: {command: [a]}, exec: {command: [a]}}":                            "has process and exec",
		"provider: {process: {command: ./server --port 80}}":                                   "must be a list",
		"provider: {process: {command: ['']}}":                                                 "the program to run",
		`provider: {process: {command: ["a\0"]}}`:                                              "NUL",
		"provider: {process: {command: [a], cpus: 0}}":                                         "above 0",
		"provider: {process: {command: [a], env: {A=B: c}}}":                                   "not the name of a variable",
		"provider: {hetzner: {serverType: a, image: b, locations: [fsn1], publicIPv4: false}}": "provider.hetzner.publicIPv4: is false",
		"provider: {process: {command: [" + strings.Repeat("a", 600<<10) + "]}}":               "the group is too large",

		"loadBalancer: {haproxy: {}}":                                                      "maxRatePerInstance: is required",
		"loadBalancer: {maxRatePerInstance: 1}":                                            "exactly one of haproxy, requestCounter",
		"loadBalancer: {haproxy: {}, maxRatePerInstance: 1, maxConnectionsPerInstance: 1}": "give exactly one",
		"loadBalancer: {haproxy: {backend: 'a;del server b'}, maxRatePerInstance: 1}":      "an HAProxy name",
		"loadBalancer: {requestCounter: {metric: m}, maxConnectionsPerInstance: 1}":        "needs haproxy",

		query(""): "exactly one of prometheus, jetstream",
		query("prometheus: {url: 'h:9090', query: up}"):                       "such as http://host:port",
		query("prometheus: {url: 'http://h', query: ''}"):                     "may not be empty",
		query("prometheus: {url: 'http://h', query: up}, intervalSec: 61"):    "from 1 to 60",
		query("prometheus: {url: 'http://h', query: up, credential: '../x'}"): "the name of a secret",
		query("jetstream: {url: 'nats://h', stream: 'a.>', consumer: c}"):     "a JetStream name",
	} {
		_, err := groupfile.Parse("g.yaml", []byte(text))
		var invalid *groupfile.Error
		if assert.ErrorAs(t, err, &invalid, "%.200s", text) {
			assert.ErrorContains(t, err, want, "%.200s", text)
			assert.Len(t, invalid.Problems, 1, "%.200s", text)
		}
	}
}

func TestASecretInAnAddressIsRefusedAndNotRepeated(t *testing.T) {
	for _, source := range []string{
		"prometheus: {query: up, url: 'https://me:hunter2@h'}",
		"prometheus: {query: up, url: 'https://me:hunter2%zz/@h'}",
		"prometheus: {query: up, url: 'https://h/?token=hunter2'}",
		"jetstream: {stream: s, consumer: c, url: 'nats://a,nats://hunter2@b'}",
	} {
		_, err := groupfile.Parse("g.yaml", []byte(query(source)))
		require.ErrorContains(t, err, "credential")
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func BenchmarkParse128Schedules(b *testing.B) {
	data := []byte(schedules(128))
	for b.Loop() {
		_, err := groupfile.Parse("g.yaml", data)
		require.NoError(b, err)
	}
}

name: healing runs in OFF
size: 4
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 20
    cpuUtilization: {utilizationTarget: 0.6}
    mode: OFF
  autoHealing: {initialDelaySec: 300, healthCheck: {type: TCP, checkIntervalSec: 10, tcpHealthCheck: {port: 80}}}
steps:
  - {at: 0s, load: {cpu: 1}}
  - {at: 1m, unhealthy: 1}
  - {at: 3m, until: 10m, expect: {recreated: 1, targetSize: 4}}
  - {at: 6m, expect: {serving: 4}}

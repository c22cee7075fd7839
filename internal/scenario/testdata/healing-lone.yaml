name: a lone instance is healed
size: 1
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 1
    cpuUtilization: {utilizationTarget: 0.6}
  autoHealing: {initialDelaySec: 300, healthCheck: {type: TCP, checkIntervalSec: 10, tcpHealthCheck: {port: 80}}}
steps:
  - {at: 0s, load: {cpu: 0.3}}
  - {at: 1m, unhealthy: 1}
  - {at: 1m30s, until: 2m, expect: {status: [ALL_INSTANCES_UNHEALTHY]}}
  - {at: 3m, until: 10m, expect: {recreated: 1}}
  - {at: 5m, expect: {serving: 1}}

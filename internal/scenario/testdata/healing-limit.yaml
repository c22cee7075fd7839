name: a quarter is repaired at a time
size: 12
group:
  autoscalingPolicy:
    minNumReplicas: 12
    maxNumReplicas: 12
    cpuUtilization: {utilizationTarget: 0.6}
    coolDownPeriodSec: 180
  autoHealing: {initialDelaySec: 300, healthCheck: {type: TCP, checkIntervalSec: 10, tcpHealthCheck: {port: 80}}}
steps:
  - {at: 0s, load: {cpu: 1}}
  - {at: 1m, unhealthy: 9}
  - {at: 2m, until: 4m, expect: {recreated: 3}}
  - {at: 5m30s, until: 7m, expect: {recreated: 6}}
  - {at: 15m, expect: {recreated: 9, serving: 12}}

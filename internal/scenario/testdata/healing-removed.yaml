name: autohealing removed stops repairs
size: 4
group:
  autoscalingPolicy:
    minNumReplicas: 4
    maxNumReplicas: 4
    cpuUtilization: {utilizationTarget: 0.6}
    coolDownPeriodSec: 180
  autoHealing: {initialDelaySec: 300, healthCheck: {type: TCP, checkIntervalSec: 10, tcpHealthCheck: {port: 80}}}
steps:
  - {at: 0s, load: {cpu: 1}}
  - {at: 1m, unhealthy: 3}
  - {at: 2m, set: {autoHealing: null}}
  - {at: 2m, until: 15m, expect: {recreated: 1}}
  - {at: 15m, expect: {serving: 2}}

name: scale-in removes the failing first
size: 8
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 20
    cpuUtilization: {utilizationTarget: 0.6}
    mode: OFF
  autoHealing: {initialDelaySec: 300, healthCheck: {type: TCP, checkIntervalSec: 10, tcpHealthCheck: {port: 80}}}
steps:
  - {at: 0s, load: {cpu: 1}}
  - {at: 1m, unhealthy: 2}
  - {at: 1m30s, resize: 6}
  - {at: 4m, until: 8m, expect: {serving: 6, recreated: [0, 2]}}

name: all instances fail their check
size: 8
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 20
    cpuUtilization: {utilizationTarget: 0.6}
  autoHealing: {initialDelaySec: 300, healthCheck: {type: TCP, checkIntervalSec: 10, tcpHealthCheck: {port: 80}}}
steps:
  - {at: 0s, load: {cpu: 4.5}}
  - {at: 1m, unhealthy: 8}
  - {at: 1m, until: 10m, expect: {targetSize: [8, 20]}}
  - {at: 1m40s, expect: {status: [ALL_INSTANCES_UNHEALTHY]}}
  - {at: 2m, expect: {recreated: 2}}
  - {at: 40m, expect: {targetSize: 8, serving: 8}}

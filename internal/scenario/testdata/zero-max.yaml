name: a maximum of zero
size: 3
group:
  autoscalingPolicy:
    maxNumReplicas: 0
    cpuUtilization: {utilizationTarget: 0.6}
steps:
  - {at: 0s, load: {cpu: 1}}
  - {at: 1m30s, until: 5m, expect: {targetSize: 0, status: [MIN_EQUALS_MAX]}}

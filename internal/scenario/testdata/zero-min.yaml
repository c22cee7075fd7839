name: the minimum lifts an empty group
size: 0
group:
  autoscalingPolicy:
    minNumReplicas: 3
    maxNumReplicas: 20
    cpuUtilization: {utilizationTarget: 0.6}
steps:
  - {at: 0s, load: {cpu: 1}}
  - {at: 30s, until: 15m, expect: {recommendedSize: 3, targetSize: 3}}
  - {at: 3m, expect: {serving: 3}}

name: a per-instance signal keeps one instance
size: 3
group:
  autoscalingPolicy:
    minNumReplicas: 0
    maxNumReplicas: 20
    cpuUtilization: {utilizationTarget: 0.6}
steps:
  - {at: 0s, load: {cpu: 0}}
  - {at: 12m, until: 20m, expect: {recommendedSize: 1, targetSize: 1}}

name: 0.96 under a target of 0.98 is not saturation
size: 10
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 60
    cpuUtilization: {utilizationTarget: 0.98}
steps:
  - {at: 0s, load: {cpu: 9.6}}
  - {at: 0s, until: 10m, expect: {targetSize: 10}}

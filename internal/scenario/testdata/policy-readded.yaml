name: removing the policy drops its history and keeps the size
size: 10
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 20
    cpuUtilization: {utilizationTarget: 0.6}
steps:
  - {at: 0s, load: {cpu: 5.7}}
  - {at: 1m, load: {cpu: 1.5}}
  - {at: 8m, set: {autoscalingPolicy: null}}
  - {at: 8m, until: 29m30s, expect: {targetSize: 10}}
  - {at: 20m, set: {autoscalingPolicy: {minNumReplicas: 1, maxNumReplicas: 20}}}
  - {at: 32m, expect: {recommendedSize: 3, targetSize: 3}}

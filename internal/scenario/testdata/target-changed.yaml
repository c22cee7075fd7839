name: a changed target does not rewrite the history
size: 10
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 30
    cpuUtilization: {utilizationTarget: 0.6}
steps:
  - {at: 0s, load: {cpu: 5.7}}
  - {at: 5m, set: {autoscalingPolicy: {cpuUtilization: {utilizationTarget: 0.9}}}}
  - {at: 5m, until: 14m30s, expect: {recommendedSize: 10, targetSize: 10}}
  - {at: 17m, expect: {recommendedSize: 7, targetSize: 7}}
  - {at: 18m, set: {autoscalingPolicy: {cpuUtilization: {utilizationTarget: 0.3}}}}
  - {at: 18m, until: 30m, expect: {targetSize: [7, 19]}}
  - {at: 19m30s, until: 30m, expect: {recommendedSize: 19, targetSize: 19}}

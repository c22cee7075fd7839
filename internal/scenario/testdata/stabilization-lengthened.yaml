name: a longer period applies to the history there is
size: 10
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 20
    cpuUtilization: {utilizationTarget: 0.6}
steps:
  - {at: 0s, load: {cpu: 5.7}}
  - {at: 5m, load: {cpu: 1.5}}
  - {at: 10m, set: {autoscalingPolicy: {stabilizationPeriodSec: 1800}}}
  - {at: 10m, until: 34m30s, expect: {recommendedSize: 10, targetSize: 10}}
  - {at: 37m, expect: {recommendedSize: 3, targetSize: 3}}

name: silent instances are left out of the mean for scale-out
size: 10
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 40
    cpuUtilization: {utilizationTarget: 0.6}
    coolDownPeriodSec: 120
steps:
  - {at: 0s, load: {cpu: 5.7}}
  - {at: 1m, silent: 4}
  - {at: 5m, load: {cpu: 8.7}}
  - {at: 5m, until: 20m, expect: {targetSize: [10, 15]}}
  - {at: 6m30s, until: 20m, expect: {recommendedSize: 15, targetSize: 15}}

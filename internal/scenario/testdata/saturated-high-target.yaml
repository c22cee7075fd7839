name: saturation steps out even under a high target
size: 10
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 60
    cpuUtilization: {utilizationTarget: 0.9}
    coolDownPeriodSec: 180
steps:
  - {at: 0s, load: {cpu: 8.5}}
  - {at: 2m, load: {cpu: 20}}
  - {at: 3m30s, until: 4m50s, expect: {targetSize: [15, 20]}}
  - {at: 30m, until: 35m, expect: {recommendedSize: 23, targetSize: 23}}

name: a target of 1 still grows
size: 4
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 60
    cpuUtilization: {utilizationTarget: 1}
    coolDownPeriodSec: 180
steps:
  - {at: 0s, load: {cpu: 3.9}}
  - {at: 0s, until: 2m, expect: {targetSize: 4}}
  - {at: 2m, load: {cpu: 9.5}}
  - {at: 3m30s, until: 4m50s, expect: {targetSize: [6, 8]}}
  - {at: 30m, until: 35m, expect: {recommendedSize: 10, targetSize: 10}}

name: without stabilization the size follows the load down
size: 10
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 20
    cpuUtilization: {utilizationTarget: 0.6}
    stabilizationPeriodSec: 0
steps:
  - {at: 0s, load: {cpu: 5.7}}
  - {at: 0s, until: 4m50s, expect: {recommendedSize: 10, targetSize: 10}}
  - {at: 5m, load: {cpu: 1.5}}
  - {at: 5m, until: 12m, expect: {targetSize: [3, 10]}}
  - {at: 6m30s, until: 12m, expect: {recommendedSize: 3, targetSize: 3}}

name: with no history the control starts from the current size
size: 10
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 20
    cpuUtilization: {utilizationTarget: 0.6}
    stabilizationPeriodSec: 0
    scaleInControl: {maxScaledInReplicas: {fixed: 3}, timeWindowSec: 600}
steps:
  - {at: 0s, load: {cpu: 0.3}}
  - {at: 1m30s, until: 9m30s, expect: {recommendedSize: 7, targetSize: 7}}
  - {at: 12m, until: 19m30s, expect: {recommendedSize: 4, targetSize: 4}}
  - {at: 23m, expect: {recommendedSize: 1, targetSize: 1}}

name: the maximum beats scale-in control
size: 30
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 10
    cpuUtilization: {utilizationTarget: 0.6}
    scaleInControl: {maxScaledInReplicas: {fixed: 2}, timeWindowSec: 600}
steps:
  - {at: 0s, load: {cpu: 2.7}}
  - {at: 30s, until: 9m30s, expect: {recommendedSize: 10, targetSize: 10}}
  - {at: 12m, until: 19m, expect: {recommendedSize: 8, targetSize: 8}}
  - {at: 23m, until: 29m, expect: {recommendedSize: 6, targetSize: 6}}

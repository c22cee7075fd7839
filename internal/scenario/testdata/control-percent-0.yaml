name: percent 0 allows no scale-in
size: 10
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 20
    cpuUtilization: {utilizationTarget: 0.6}
    scaleInControl: {maxScaledInReplicas: {percent: 0}, timeWindowSec: 60}
steps:
  - {at: 0s, load: {cpu: 1.5}}
  - {at: 0s, until: 20m, expect: {targetSize: 10}}
  - {at: 20m, load: {cpu: 7}}
  - {at: 21m30s, expect: {recommendedSize: 12, targetSize: 12}}
  - {at: 22m, set: {autoscalingPolicy: {maxNumReplicas: 6}}}
  - {at: 23m30s, expect: {recommendedSize: 6, targetSize: 6}}

name: the control steps down in ONLY_SCALE_OUT
size: 10
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 20
    cpuUtilization: {utilizationTarget: 0.6}
    mode: ONLY_SCALE_OUT
    scaleInControl: {maxScaledInReplicas: {fixed: 2}, timeWindowSec: 300}
steps:
  - {at: 0s, load: {cpu: 0.3}}
  - {at: 0s, until: 22m, expect: {targetSize: 10}}
  - {at: 11m, until: 14m30s, expect: {recommendedSize: 8}}
  - {at: 16m30s, until: 19m30s, expect: {recommendedSize: 6}}

name: a disabled schedule goes through stabilization and the control
size: 2
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 20
    cpuUtilization: {utilizationTarget: 0.6}
    scalingSchedules: {a: {schedule: "0 0 * * *", durationSec: 7200, minRequiredReplicas: 12}}
    scaleInControl: {maxScaledInReplicas: {fixed: 4}, timeWindowSec: 600}
steps:
  - {at: 0s, load: {cpu: 0.9}}
  - {at: 30s, until: 14m30s, expect: {recommendedSize: 12, targetSize: 12}}
  - {at: 5m, set: {autoscalingPolicy: {scalingSchedules: {a: {disabled: true}}}}}
  - {at: 17m, until: 24m30s, expect: {recommendedSize: 8, targetSize: 8}}
  - {at: 27m, until: 34m30s, expect: {recommendedSize: 4, targetSize: 4}}
  - {at: 36m, set: {autoscalingPolicy: {scalingSchedules: {a: {disabled: false}}}}}
  - {at: 36m30s, expect: {recommendedSize: 12, targetSize: 12}}

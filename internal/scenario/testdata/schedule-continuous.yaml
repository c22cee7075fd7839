name: back-to-back starts leave no gap
size: 6
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 20
    stabilizationPeriodSec: 0
    scalingSchedules: {a: {schedule: "*/5 * * * *", durationSec: 300, minRequiredReplicas: 6}}
steps:
  - {at: 0s, until: 30m, expect: {targetSize: 6}}

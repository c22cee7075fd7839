name: an edited schedule applies at once
size: 2
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 20
    stabilizationPeriodSec: 0
    scalingSchedules: {a: {schedule: "0 0 * * *", durationSec: 7200, minRequiredReplicas: 12}}
steps:
  - {at: 30s, expect: {recommendedSize: 12, targetSize: 12}}
  - {at: 2m, set: {autoscalingPolicy: {scalingSchedules: {a: {minRequiredReplicas: 5}}}}}
  - {at: 2m30s, expect: {recommendedSize: 5, targetSize: 5}}
  - {at: 3m, set: {autoscalingPolicy: {scalingSchedules: {a: {description: x}}}}}
  - {at: 3m, until: 5m, expect: {recommendedSize: 5, targetSize: 5}}
  - {at: 5m, set: {autoscalingPolicy: {scalingSchedules: {a: {schedule: "0 5 * * *"}}}}}
  - {at: 5m30s, expect: {recommendedSize: 1, targetSize: 1}}

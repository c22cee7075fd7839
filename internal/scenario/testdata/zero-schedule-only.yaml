name: a policy of schedules alone goes to zero
size: 0
group:
  autoscalingPolicy:
    minNumReplicas: 0
    maxNumReplicas: 20
    scalingSchedules: {a: {schedule: "5 0 * * *", durationSec: 600, minRequiredReplicas: 4}}
steps:
  - {at: 0s, load: {cpu: 9}}
  - {at: 30s, until: 4m50s, expect: {recommendedSize: 0, targetSize: 0}}
  - {at: 5m30s, until: 24m30s, expect: {recommendedSize: 4, targetSize: 4}}
  - {at: 27m, until: 30m, expect: {targetSize: 0, serving: 0}}

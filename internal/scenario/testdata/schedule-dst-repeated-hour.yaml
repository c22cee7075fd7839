name: a start in the repeated hour fires once
size: 1
start: 2027-11-07T05:20:00Z
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 20
    scalingSchedules: {a: {schedule: "30 1 * * *", durationSec: 600, minRequiredReplicas: 8, timeZone: America/New_York}}
steps:
  - {at: 30s, until: 9m30s, expect: {recommendedSize: 1, targetSize: 1}}
  - {at: 10m30s, until: 29m30s, expect: {recommendedSize: 8, targetSize: 8}}
  - {at: 32m, until: 100m, expect: {recommendedSize: 1, targetSize: 1}}

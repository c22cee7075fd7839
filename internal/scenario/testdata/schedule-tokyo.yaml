name: a schedule starts on the second
size: 1
start: 2027-01-03T23:59:00Z
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 20
    scalingSchedules: {a: {schedule: "0 9 * jan MON-sun 2027", durationSec: 300, minRequiredReplicas: 8, timeZone: Asia/Tokyo}}
steps:
  - {at: 15s, until: 59s, expect: {recommendedSize: 1, targetSize: 1}}
  - {at: 1m15s, expect: {recommendedSize: 8, targetSize: 8}}

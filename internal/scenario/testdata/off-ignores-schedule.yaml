name: OFF ignores limits and schedules
size: 3
group:
  autoscalingPolicy:
    minNumReplicas: 5
    maxNumReplicas: 10
    cpuUtilization: {utilizationTarget: 0.6}
    mode: OFF
    scalingSchedules: {a: {schedule: "0 0 * * *", durationSec: 3600, minRequiredReplicas: 8}}
steps:
  - {at: 0s, load: {cpu: 1}}
  - {at: 0s, until: 10m, expect: {targetSize: 3}}
  - {at: 1m30s, until: 10m, expect: {recommendedSize: 8, status: [MODE_OFF]}}
  - {at: 11m, set: {autoscalingPolicy: {mode: ON}}}
  - {at: 12m30s, expect: {recommendedSize: 8, targetSize: 8}}

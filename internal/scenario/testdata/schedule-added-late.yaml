name: a start before the schedule was made counts
size: 2
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 20
    cpuUtilization: {utilizationTarget: 0.6}
    stabilizationPeriodSec: 0
steps:
  - {at: 0s, load: {cpu: 0.9}}
  - {at: 2m, set: {autoscalingPolicy: {scalingSchedules: {a: {schedule: "0 23 * * Sun", durationSec: 4200, minRequiredReplicas: 7}}}}}
  - {at: 2m30s, until: 9m50s, expect: {recommendedSize: 7, targetSize: 7}}
  - {at: 11m, expect: {recommendedSize: 2, targetSize: 2}}

name: schedules outside the limits are reported
size: 3
group:
  autoscalingPolicy:
    minNumReplicas: 3
    maxNumReplicas: 5
    scalingSchedules: {a: {schedule: "0 9 * * *", durationSec: 300, minRequiredReplicas: 9}, b: {schedule: "0 9 * * *", durationSec: 300, minRequiredReplicas: 1}}
steps:
  - {at: 30s, until: 2m, expect: {status: [SCHEDULED_INSTANCES_GREATER_THAN_AUTOSCALER_MAX, SCHEDULED_INSTANCES_LESS_THAN_AUTOSCALER_MIN]}}

name: a schedule grows a silent group, which then stays
size: 4
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 20
    loadBalancingUtilization: {utilizationTarget: 0.8}
    scalingSchedules: {a: {schedule: "10 0 * * *", durationSec: 300, minRequiredReplicas: 9}}
steps:
  - {at: 0s, load: {lb: 3}}
  - {at: 1m, silent: all}
  - {at: 4m, until: 30m, expect: {status: [MISSING_LOAD_BALANCING_DATA_POINTS]}}
  - {at: 11m30s, until: 40m, expect: {recommendedSize: 9, targetSize: 9}}

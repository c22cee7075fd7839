name: no initialization period
size: 4
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 60
    loadBalancingUtilization: {utilizationTarget: 0.8}
    coolDownPeriodSec: 0
steps:
  - {at: 0s, load: {lb: 3}}
  - {at: 2m, load: {lb: 15}}
  - {at: 2m, until: 15m, expect: {targetSize: [4, 19]}}
  - {at: 3m30s, until: 15m, expect: {recommendedSize: 19, targetSize: 19}}

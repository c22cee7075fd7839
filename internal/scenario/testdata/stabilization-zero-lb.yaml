name: without stabilization a large step is not undone while instances boot
size: 4
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 40
    loadBalancingUtilization: {utilizationTarget: 0.8}
    stabilizationPeriodSec: 0
    coolDownPeriodSec: 180
steps:
  - {at: 0s, load: {lb: 3}}
  - {at: 2m, load: {lb: 15}}
  - {at: 2m, until: 15m, expect: {targetSize: [4, 19]}}
  - {at: 3m30s, until: 15m, expect: {recommendedSize: 19, targetSize: 19}}

name: a new policy does not inherit the old peak
size: 10
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 10
    loadBalancingUtilization: {utilizationTarget: 0.8}
steps:
  - {at: 0s, load: {lb: 15.6}}
  - {at: 3m, load: {lb: 3}}
  - {at: 5m, set: {autoscalingPolicy: null}}
  - {at: 5m30s, resize: 6}
  - {at: 6m, set: {autoscalingPolicy: {minNumReplicas: 1, maxNumReplicas: 30, loadBalancingUtilization: {utilizationTarget: 0.8}}}}
  - {at: 6m, until: 15m30s, expect: {targetSize: 6}}
  - {at: 18m, expect: {recommendedSize: 4, targetSize: 4}}

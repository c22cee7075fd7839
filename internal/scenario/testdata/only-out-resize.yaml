name: ONLY_SCALE_OUT keeps a size set by hand unless it is too small
size: 5
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 20
    loadBalancingUtilization: {utilizationTarget: 0.8}
    mode: ONLY_UP
steps:
  - {at: 0s, load: {lb: 3.8}}
  - {at: 1m, resize: 12}
  - {at: 1m30s, until: 15m, expect: {targetSize: 12, status: [MODE_ONLY_UP]}}
  - {at: 15m, expect: {recommendedSize: 5}}
  - {at: 16m, resize: 7}
  - {at: 16m30s, until: 20m, expect: {targetSize: 7}}
  - {at: 21m, resize: 2}
  - {at: 22m30s, until: 30m, expect: {recommendedSize: 5, targetSize: 5}}

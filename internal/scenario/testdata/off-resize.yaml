name: OFF keeps a size set by hand, even outside the limits
size: 5
group:
  autoscalingPolicy:
    minNumReplicas: 2
    maxNumReplicas: 10
    cpuUtilization: {utilizationTarget: 0.6}
    mode: "OFF"
steps:
  - {at: 0s, load: {cpu: 2.7}}
  - {at: 1m, resize: 15}
  - {at: 1m30s, until: 14m, expect: {targetSize: 15}}
  - {at: 14m, expect: {serving: 15, recommendedSize: 5}}
  - {at: 15m, resize: 1}
  - {at: 15m30s, until: 20m, expect: {targetSize: 1}}
  - {at: 18m, expect: {serving: 1}}
  - {at: 21m, resize: 0}
  - {at: 22m, until: 25m, expect: {targetSize: 0}}
  - {at: 25m, expect: {serving: 0}}
  - {at: 26m, set: {autoscalingPolicy: {mode: "ON"}}}
  - {at: 27m30s, expect: {targetSize: [2, 10]}}
  - {at: 50m, expect: {recommendedSize: 5, targetSize: 5}}

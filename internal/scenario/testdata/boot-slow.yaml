name: a boot longer than initialization gives one scale-out
size: 4
bootTime: 5m
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 40
    cpuUtilization: {utilizationTarget: 0.6}
steps:
  - {at: 0s, load: {cpu: 2.2}}
  - {at: 2m, load: {cpu: 3.5}}
  - {at: 2m, until: 25m, expect: {targetSize: [4, 6]}}
  - {at: 3m30s, until: 25m, expect: {recommendedSize: 6, targetSize: 6}}
  - {at: 10m, expect: {serving: 6}}

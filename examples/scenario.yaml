# Run with: tideline test examples/scenario.yaml
name: a lunchtime rush is met at once and given back slowly
size: 4
bootTime: 45s
group:
  autoscalingPolicy:
    minNumReplicas: 2
    maxNumReplicas: 12
    cpuUtilization: {utilizationTarget: 0.5}
steps:
  - {at: 0s, load: {cpu: 1.9}}
  - {at: 5m, load: {cpu: 3.4}}
  - {at: 5m5s, expect: {targetSize: 7}}
  - {at: 6m, expect: {serving: 7}}
  - {at: 20m, load: {cpu: 0.8}}
  - {at: 20m, until: 29m30s, expect: {targetSize: 7}}
  - {at: 31m, expect: {targetSize: 2, serving: 2}}

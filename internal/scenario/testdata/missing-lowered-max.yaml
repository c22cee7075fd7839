name: only a lowered maximum shrinks a group without data
size: 10
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 20
    cpuUtilization: {utilizationTarget: 0.6}
steps:
  - {at: 0s, load: {cpu: 1.5}}
  - {at: 1m, silent: all}
  - {at: 1m, until: 20m, expect: {recommendedSize: 10, targetSize: 10}}
  - {at: 4m, until: 29m, expect: {status: [MISSING_CPU_DATA_POINTS]}}
  - {at: 20m, set: {autoscalingPolicy: {maxNumReplicas: 6}}}
  - {at: 21m30s, until: 39m30s, expect: {recommendedSize: 6, targetSize: 6}}
  - {at: 30m, silent: 0}
  - {at: 42m, expect: {recommendedSize: 3, targetSize: 3}}

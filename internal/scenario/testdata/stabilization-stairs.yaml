name: the peak slides down each stair in turn
size: 20
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 30
    cpuUtilization: {utilizationTarget: 0.6}
steps:
  - {at: 0s, load: {cpu: 11.7}}
  - {at: 3m, load: {cpu: 8.7}}
  - {at: 6m, load: {cpu: 5.7}}
  - {at: 9m, load: {cpu: 2.7}}
  - {at: 9m, until: 12m30s, expect: {recommendedSize: 20, targetSize: 20}}
  - {at: 14m30s, until: 15m30s, expect: {recommendedSize: 15, targetSize: 15}}
  - {at: 17m30s, until: 18m30s, expect: {recommendedSize: 10, targetSize: 10}}
  - {at: 21m, expect: {recommendedSize: 5, targetSize: 5}}

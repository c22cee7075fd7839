name: a lowered minimum applies at once
size: 8
group:
  autoscalingPolicy:
    minNumReplicas: 8
    maxNumReplicas: 20
    cpuUtilization: {utilizationTarget: 0.6}
steps:
  - {at: 0s, load: {cpu: 1.5}}
  - {at: 12m, expect: {recommendedSize: 8, targetSize: 8}}
  - {at: 13m, set: {autoscalingPolicy: {minNumReplicas: 1}}}
  - {at: 14m30s, expect: {recommendedSize: 3, targetSize: 3}}

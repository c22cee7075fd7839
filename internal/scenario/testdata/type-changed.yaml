name: changing a metric's type
size: 4
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 30
    customMetricUtilizations: [{metric: a, utilizationTarget: 10}]
steps:
  - {at: 0s, load: {instanceMetrics: {a: 35}}}
  - {at: 3m, set: {autoscalingPolicy: {customMetricUtilizations: [{metric: a, utilizationTarget: 600, utilizationTargetType: DELTA_PER_MINUTE}]}}}
  - {at: 3m, until: 8m, expect: {recommendedSize: 4, targetSize: 4}}
  - {at: 8m, set: {autoscalingPolicy: {customMetricUtilizations: [{metric: a, utilizationTarget: 10}]}}}
  - {at: 8m, until: 15m, expect: {recommendedSize: 4, targetSize: 4}}

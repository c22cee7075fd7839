name: a missing metric leaves an empty group empty
size: 0
group:
  autoscalingPolicy:
    minNumReplicas: 0
    maxNumReplicas: 20
    customMetricUtilizations: [{metric: queue, singleInstanceAssignment: 5}]
steps:
  - {at: 0s, until: 5m, expect: {targetSize: 0}}
  - {at: 3m, expect: {status: [MISSING_CUSTOM_METRIC_DATA_POINTS]}}
  - {at: 6m, load: {groupMetrics: {queue: 12}}}
  - {at: 7m30s, expect: {recommendedSize: 3, targetSize: 3}}

name: a spike of 70 s is held for the period
size: 10
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 40
    customMetricUtilizations: [{metric: queue, singleInstanceAssignment: 5}]
steps:
  - {at: 0s, load: {groupMetrics: {queue: 50}}}
  - {at: 5m, load: {groupMetrics: {queue: 100}}}
  - {at: 6m10s, load: {groupMetrics: {queue: 50}}}
  - {at: 6m30s, until: 15m30s, expect: {recommendedSize: 20, targetSize: 20}}
  - {at: 18m, expect: {recommendedSize: 10, targetSize: 10}}

name: per-instance signals need nothing at size 0
size: 0
group:
  autoscalingPolicy:
    minNumReplicas: 0
    maxNumReplicas: 20
    cpuUtilization: {utilizationTarget: 0.6}
    customMetricUtilizations: [{metric: queue, singleInstanceAssignment: 5}]
steps:
  - {at: 0s, load: {cpu: 2, groupMetrics: {queue: 0}}}
  - {at: 30s, until: 5m, expect: {recommendedSize: 0, targetSize: 0}}
  - {at: 5m, load: {cpu: 0.1}}
  - {at: 5m, load: {groupMetrics: {queue: 12}}}
  - {at: 6m30s, expect: {recommendedSize: 3, targetSize: 3}}
  - {at: 8m, load: {groupMetrics: {queue: 0}}}
  - {at: 21m, until: 30m, expect: {recommendedSize: 1, targetSize: 1}}

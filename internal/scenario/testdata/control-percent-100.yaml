name: percent 100 allows any scale-in
size: 10
group:
  autoscalingPolicy:
    minNumReplicas: 0
    maxNumReplicas: 20
    customMetricUtilizations: [{metric: queue, singleInstanceAssignment: 5}]
    scaleInControl: {maxScaledInReplicas: {percent: 100}, timeWindowSec: 3600}
steps:
  - {at: 0s, load: {groupMetrics: {queue: 0}}}
  - {at: 12m, expect: {recommendedSize: 0, targetSize: 0}}

name: filters with labels
size: 2
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 50
    customMetricUtilizations: [{filter: 'metric.type="custom.googleapis.com/q" AND resource.type = "pubsub_subscription" AND resource.labels.subscription_id = "s" AND metric.label.k = "v"', singleInstanceAssignment: 5}, {metric: conns, filter: 'resource.type = "gce_instance" AND metric.labels.state = "open"', utilizationTarget: 10}]
steps:
  - {at: 0s, load: {groupMetrics: {custom.googleapis.com/q: 33}, instanceMetrics: {conns: 15}}}
  - {at: 1m30s, until: 4m, expect: {recommendedSize: 7, targetSize: 7}}
  - {at: 4m, load: {instanceMetrics: {conns: 115}}}
  - {at: 5m30s, until: 9m, expect: {recommendedSize: 12, targetSize: 12}}

name: a group utilization target leaves zero and returns
size: 0
group:
  autoscalingPolicy:
    minNumReplicas: 0
    maxNumReplicas: 20
    customMetricUtilizations: [{metric: lat, filter: 'resource.type = "global"', utilizationTarget: 100}]
steps:
  - {at: 0s, load: {groupMetrics: {lat: 0}}}
  - {at: 30s, until: 2m, expect: {recommendedSize: 0, targetSize: 0}}
  - {at: 2m, load: {groupMetrics: {lat: 50}}}
  - {at: 3m30s, until: 10m, expect: {recommendedSize: 1, targetSize: 1}}
  - {at: 10m, load: {groupMetrics: {lat: 0}}}
  - {at: 10m, until: 19m30s, expect: {recommendedSize: 1, targetSize: 1}}
  - {at: 22m, until: 25m, expect: {recommendedSize: 0, targetSize: 0}}

name: a value that stays high grows the group after each initialization
size: 4
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 100
    customMetricUtilizations: [{metric: lat, filter: 'resource.type = "global"', utilizationTarget: 100}]
    coolDownPeriodSec: 300
steps:
  - {at: 0s, load: {groupMetrics: {lat: 95}}}
  - {at: 2m, load: {groupMetrics: {lat: 195}}}
  - {at: 2m, until: 7m, expect: {targetSize: [4, 8]}}
  - {at: 3m30s, until: 6m50s, expect: {recommendedSize: 8, targetSize: 8}}
  - {at: 9m, until: 11m50s, expect: {recommendedSize: 16, targetSize: 16}}

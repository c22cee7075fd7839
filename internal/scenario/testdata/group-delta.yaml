name: a group counter per second
size: 2
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 50
    customMetricUtilizations: [{metric: jobs, singleInstanceAssignment: 10, utilizationTargetType: DELTA_PER_SECOND}]
steps:
  - {at: 0s, load: {groupMetrics: {jobs: 15}}}
  - {at: 30s, until: 3m, expect: {recommendedSize: 2, targetSize: 2}}
  - {at: 3m, load: {groupMetrics: {jobs: 95}}}
  - {at: 3m, until: 10m, expect: {targetSize: [2, 10]}}
  - {at: 5m, until: 19m30s, expect: {recommendedSize: 10, targetSize: 10}}
  - {at: 10m, load: {groupMetrics: {jobs: 25}}}
  - {at: 22m, expect: {recommendedSize: 3, targetSize: 3}}
  - {at: 23m, load: {groupMetrics: {jobs: null}}}
  - {at: 23m, until: 35m, expect: {recommendedSize: 3, targetSize: 3}}
  - {at: 28m, load: {groupMetrics: {jobs: 25}}}

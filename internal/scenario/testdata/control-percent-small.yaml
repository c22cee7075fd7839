name: a small percent allows one
size: 4
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 20
    cpuUtilization: {utilizationTarget: 0.6}
    scaleInControl: {maxScaledInReplicas: {percent: 10}, timeWindowSec: 600}
steps:
  - {at: 0s, load: {cpu: 0.3}}
  - {at: 0s, until: 9m30s, expect: {targetSize: 4}}
  - {at: 12m, until: 19m30s, expect: {recommendedSize: 3, targetSize: 3}}
  - {at: 22m, until: 29m30s, expect: {recommendedSize: 2, targetSize: 2}}
  - {at: 33m, expect: {recommendedSize: 1, targetSize: 1}}

name: a step each minute never overshoots
size: 5
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 100
    loadBalancingUtilization: {utilizationTarget: 0.8}
    coolDownPeriodSec: 120
steps:
  - {at: 0s, load: {lb: 3.8}}
  - {at: 1m, load: {lb: 7.8}}
  - {at: 1m, until: 1m59s, expect: {targetSize: [5, 10]}}
  - {at: 2m, load: {lb: 11.8}}
  - {at: 2m, until: 2m59s, expect: {targetSize: [5, 15]}}
  - {at: 3m, load: {lb: 15.8}}
  - {at: 3m, until: 3m59s, expect: {targetSize: [10, 20]}}
  - {at: 4m, load: {lb: 19.8}}
  - {at: 4m, until: 20m, expect: {targetSize: [10, 25]}}
  - {at: 9m, until: 20m, expect: {recommendedSize: 25, targetSize: 25}}

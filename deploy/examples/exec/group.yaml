# A group made by a script. Try it with: tideline conformance group.yaml
name: scripted
provider:
  exec:
    command: [./provider.py]
    config: {quota: 10}
    listIntervalSec: 5
autoscalingPolicy:
  minNumReplicas: 2
  maxNumReplicas: 10
  coolDownPeriodSec: 5
  customMetricUtilizations:
    - {metric: queue_depth, singleInstanceAssignment: 50}

---
autoscalingPolicy:
  coolDownPeriodSec: 90
  cpuUtilization:
    predictiveMethod: NONE
    utilizationTarget: 0.55
  maxNumReplicas: 9
  minNumReplicas: 3
  mode: OFF
  scaleInControl:
    maxScaledInReplicas:
      calculated: 2
      fixed: 2
    timeWindowSec: 300
creationTimestamp: '2026-02-11T04:10:00.000-08:00'
id: '4200000000000000042'
kind: compute#autoscaler
name: tiles
recommendedSize: 3
selfLink: projects/maps/zones/europe-west1-b/autoscalers/tiles
status: ACTIVE
statusDetails:
- message: Autoscaling is off.
  type: MODE_OFF
target: projects/maps/zones/europe-west1-b/instanceGroupManagers/tiles
zone: projects/maps/zones/europe-west1-b

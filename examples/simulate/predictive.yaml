name: shop
autoscalingPolicy:
  minNumReplicas: 2
  maxNumReplicas: 60
  coolDownPeriodSec: 300
  cpuUtilization: {utilizationTarget: 0.7, predictiveMethod: OPTIMIZE_AVAILABILITY}

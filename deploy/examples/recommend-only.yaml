# With no provider Tideline creates and deletes nothing. It says how many of the
# machines that joined the group are needed, so it can run beside another autoscaler.
name: shadow
autoscalingPolicy:
  minNumReplicas: 2
  maxNumReplicas: 50
  cpuUtilization: {utilizationTarget: 0.6, predictiveMethod: OPTIMIZE_AVAILABILITY}

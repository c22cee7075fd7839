name: healing goes on beside a scale-out
size: 8
group:
  autoscalingPolicy:
    minNumReplicas: 1
    maxNumReplicas: 30
    loadBalancingUtilization: {utilizationTarget: 0.8}
  autoHealing: {initialDelaySec: 300, healthCheck: {type: TCP, checkIntervalSec: 10, tcpHealthCheck: {port: 80}}}
steps:
  - {at: 0s, load: {lb: 6.2}}
  - {at: 2m, unhealthy: 1}
  - {at: 2m, load: {lb: 12.6}}
  - {at: 2m, until: 15m, expect: {targetSize: [8, 16]}}
  - {at: 3m30s, until: 15m, expect: {recommendedSize: 16, targetSize: 16}}
  - {at: 6m, expect: {serving: 16, recreated: 1}}

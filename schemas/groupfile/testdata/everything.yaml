name: shop
description: The shop's front end
provider:
  process:
    command: [./server, --port, "${PORT}"]
    dir: app
    env: {WORKERS: "4"}
    cpus: 0.25
zones: [a, b]
autoscalingPolicy:
  minNumReplicas: 0
  maxNumReplicas: 1200
  coolDownPeriodSec: 30
  stabilizationPeriodSec: 0
  mode: ONLY_SCALE_OUT
  cpuUtilization:
    utilizationTarget: 0.65
    predictiveMethod: OPTIMIZE_AVAILABILITY
  loadBalancingUtilization: {}
  customMetricUtilizations:
    - metric: jobs
      singleInstanceAssignment: 25
    - filter: metric.type = "orders_total" AND metric.labels.kind = "paid"
      utilizationTarget: 40
      utilizationTargetType: DELTA_PER_MINUTE
  scaleInControl:
    maxScaledInReplicas:
      percent: 10
    timeWindowSec: 900
  scalingSchedules:
    lunch:
      minRequiredReplicas: 12
      schedule: 45 11 * * Mon-Sat
      durationSec: 7200
      timeZone: Europe/Lisbon
      disabled: true
autoHealing:
  initialDelaySec: 20
  healthCheck:
    type: TCP
    checkIntervalSec: 2
    tcpHealthCheck: {request: "PING\r\n", response: "PONG "}
loadBalancer:
  haproxy: {}
  maxRatePerInstance: 150
metrics:
  scrape: {path: /stats}
  queries:
    jobs:
      jetstream: {url: "nats://127.0.0.1:4333", stream: JOBS, consumer: workers}
drain:
  timeoutSec: 120
  delaySec: 5
startupTimeoutSec: 90
windowSec: 5

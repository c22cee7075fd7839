# Two to six web servers, each a process on this machine.
name: web
provider:
  process:
    command: [python3, -m, http.server, --bind, 127.0.0.1, "${PORT}"]
    cpus: 0.25
autoscalingPolicy:
  minNumReplicas: 2
  maxNumReplicas: 6
  cpuUtilization: {utilizationTarget: 0.6}
autoHealing:
  initialDelaySec: 30
  healthCheck:
    httpHealthCheck: {requestPath: /}

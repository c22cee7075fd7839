# Web servers as guests of this host's libvirt, scaled on CPU and healed.
name: web
provider:
  libvirt:
    image: debian.qcow2
    memoryMiB: 1024
    diskGiB: 10
    userData: |
      #cloud-config
      packages: [nginx-light]
autoscalingPolicy:
  minNumReplicas: 2
  maxNumReplicas: 6
  coolDownPeriodSec: 90
  cpuUtilization: {utilizationTarget: 0.6}
autoHealing:
  initialDelaySec: 300
  healthCheck: {type: HTTP, httpHealthCheck: {port: 80}}

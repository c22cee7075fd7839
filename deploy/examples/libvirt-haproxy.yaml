# Guests spread over two hypervisors, behind HAProxy, with more of them in office hours.
name: shop
provider:
  libvirt:
    image: shop-2027-01.qcow2
    vcpus: 2
    memoryMiB: 4096
    bridge: br0
    hosts:
      - {name: kvm1, uri: "qemu+ssh://tideline@kvm1.example.com/system"}
      - {name: kvm2, uri: "qemu+ssh://tideline@kvm2.example.com/system"}
loadBalancer:
  haproxy: {backend: shop}
  port: 8080
  maxRatePerInstance: 200
autoscalingPolicy:
  minNumReplicas: 2
  maxNumReplicas: 20
  loadBalancingUtilization: {utilizationTarget: 0.7}
  scalingSchedules:
    office-hours: {minRequiredReplicas: 6, schedule: "30 7 * * MON-FRI", durationSec: 36000, timeZone: Europe/Berlin}
autoHealing:
  initialDelaySec: 120
  healthCheck: {type: HTTP, httpHealthCheck: {port: 8080, requestPath: /healthz}}

# For nfpm. deploy/build.sh sets the variables.
name: tideline-agent
arch: ${ARCH}
version: ${VERSION}
section: admin
maintainer: The Tideline project
description: |
  Agent of the Tideline autoscaler
  It reports the load of a machine, or of an HAProxy, to the control plane.
umask: 0o022
contents:
  - {src: "${WORK}/agents/tideline-agent-linux-${ARCH}", dst: /usr/bin/tideline-agent, expand: true}
  - {src: deploy/systemd/tideline-agent.service, dst: /usr/lib/systemd/system/tideline-agent.service}
  - {src: deploy/systemd/tideline-lb@.service, dst: /usr/lib/systemd/system/tideline-lb@.service}
scripts:
  postinstall: deploy/packages/tideline-agent.postinstall
  preremove: deploy/packages/tideline-agent.preremove
overrides:
  deb: {depends: [passwd]}
  rpm: {depends: [shadow-utils]}

# For nfpm. deploy/build.sh sets the variables.
name: tideline
arch: ${ARCH}
version: ${VERSION}
section: admin
maintainer: The Tideline project
description: |
  Autoscaler for groups of virtual machines
  The control plane and command line, and the agent that it hands to new machines.
recommends: [ca-certificates]
umask: 0o022
contents:
  - {src: "${WORK}/${ARCH}/*", dst: /usr/bin/, expand: true}
  - {src: "${WORK}/agents/*", dst: /usr/lib/tideline/, expand: true}
  - {src: deploy/systemd/tideline.service, dst: /usr/lib/systemd/system/tideline.service}
  - {src: deploy/packages/serve.env, dst: /etc/tideline/serve.env, type: config|noreplace, file_info: {mode: 0o600}}
  - {src: deploy/examples, dst: /usr/share/tideline/examples, type: tree}
  - {src: deploy/cloud-init, dst: /usr/share/tideline/cloud-init, type: tree}
  - {src: deploy/prometheus/alerts.yaml, dst: /usr/share/tideline/prometheus/alerts.yaml}
scripts:
  postinstall: deploy/packages/tideline.postinstall
  preremove: deploy/packages/tideline.preremove
overrides:
  deb: {depends: [passwd], suggests: [openssh-client]}
  rpm: {depends: [shadow-utils], suggests: [openssh-clients]}

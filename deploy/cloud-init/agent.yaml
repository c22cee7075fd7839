#cloud-config
# Installs and enrols the agent on a machine that something else creates. Machines
# that Tideline creates need none of this. Fill it in once for each machine:
#
#   TIDELINE_JOIN=$(tideline creds agent web-1 --group shadow | base64 -w0) envsubst <agent.yaml
#
# Terraform's templatefile reads it too. The result holds that machine's password.
write_files:
  - path: /run/tideline-join.sh
    permissions: "0600"
    encoding: b64
    content: ${TIDELINE_JOIN}
runcmd:
  # In the background and until it works, so that boot does not wait for the server.
  - [systemd-run, --unit=tideline-join, --property=Restart=on-failure, --property=RestartSec=30, /bin/sh, /run/tideline-join.sh]

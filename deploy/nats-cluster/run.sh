#!/usr/bin/env bash
# Becomes nats-server, with the configuration beside this script and any further flags.
#
# After one write to a full disk, nats-server stores nothing until it is started
# again. So this ends it once there is room, for the service manager to restart.
# Until then it keeps running, and Tideline can say what is wrong.
set -eu
cd "$(dirname "$0")"
store=$(sed -n 's/^STORE: "\(.*\)"$/\1/p' node.conf)
mkdir -p "$store"

# Returns once 16 MiB are free, and fails if the server has ended.
await_room() {
  until [ "$(df -Pk "$store" | awk 'NR == 2 { print $4 }')" -ge 16384 ]; do
    sleep 1
    kill -0 $$ || return
  done
}

watch_log() {
  local full=
  while IFS= read -r line; do
    printf '%s\n' "$line" >&2 || true
    # Some warnings quote what a client sent.
    if [[ -z $full && $line != *" - cid:"* && $line =~ ("no space left on device"|"disk quota exceeded") ]]; then
      full=yes
      { sleep 1 && await_room && echo "the disk was full and has room again; ending nats-server" >&2 && kill -KILL $$; } &
    fi
  done
}

await_room
exec nats-server --config nats-server.conf "$@" 2> >(trap '' TERM; watch_log)

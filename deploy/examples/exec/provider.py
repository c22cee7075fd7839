#!/usr/bin/env python3
"""An exec provider to try out and to copy. It needs only Python 3.8.

Its "machines" are small web servers on this host, each with a Tideline agent
if tideline-agent is on PATH. To scale real machines, keep main() and call your
platform in list_instances(), create() and delete(); give it request["userData"].
"""

import contextlib
import fcntl
import http.server
import json
import os
import pathlib
import shutil
import signal
import socket
import subprocess
import sys
import time


class Refusal(Exception):
    """An error of a kind that Tideline acts on."""

    def __init__(self, kind, message):
        super().__init__(message)
        self.kind = kind


def folder_of(request):
    """The folder's name holds all the labels, so no other instance can be hit."""
    labels = request["instance"]
    name = ".".join(labels[key] for key in ("name", "incarnation", "installation"))
    return pathlib.Path(request["stateDir"], name)


def is_running(folder):
    """A machine holds a lock while it lives. Unlike a process id, that is never reused."""
    with open(folder / "alive", "a") as alive:
        try:
            fcntl.flock(alive, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def describe(folder):
    instance = json.loads((folder / "instance.json").read_text())
    if not is_running(folder):
        instance.update(stopped=True, detail="the process has ended")
    return instance


def list_instances(request):
    records = pathlib.Path(request["stateDir"]).glob("*/instance.json")
    return {"instances": [describe(record.parent) for record in records]}


def create(request):
    folder = folder_of(request)
    if (folder / "instance.json").exists() and is_running(folder):
        return {"instance": describe(folder)}  # a repeat
    quota = request["config"].get("quota", 20)
    if not folder.exists() and len(list_instances(request)["instances"]) >= quota:
        raise Refusal("quota", f"all {quota} machines are in use")

    # Label first, start second: whenever this is cut short, the listing shows what there is.
    folder.mkdir(exist_ok=True)
    listener = socket.create_server(("127.0.0.1", 0))
    instance = dict(request["instance"], address="127.0.0.1", port=listener.getsockname()[1])
    (folder / "new.json").write_text(json.dumps(instance))
    (folder / "new.json").replace(folder / "instance.json")
    (folder / "agent.json").write_text(json.dumps(request["agent"]["config"]))
    alive = open(folder / "alive", "w")
    fcntl.flock(alive, fcntl.LOCK_EX)
    subprocess.Popen(
        [sys.executable, os.path.abspath(__file__), "machine", str(listener.fileno())],
        cwd=folder, stdin=subprocess.DEVNULL, stdout=alive, stderr=subprocess.DEVNULL,
        pass_fds=[listener.fileno()], start_new_session=True,
    )
    return {"instance": instance}


def delete(request):
    folder = folder_of(request)
    if not folder.exists():
        return {}  # gone already
    deadline = time.monotonic() + request["graceSec"]
    while is_running(folder):
        if pid := (folder / "alive").read_text().strip():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(int(pid), signal.SIGTERM if time.monotonic() < deadline else signal.SIGKILL)
        time.sleep(0.05)
    shutil.rmtree(folder)
    return {}


def machine(descriptor):
    """What runs as one instance."""

    class Hello(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f"hello from {pathlib.Path.cwd().name}\n".encode())

    print(os.getpid(), flush=True)
    if agent := shutil.which("tideline-agent"):
        flags = ["--config=agent.json", "--socket=", f"--pid={os.getpid()}"]
        subprocess.Popen([agent, *flags], stdout=subprocess.DEVNULL)
    server = http.server.ThreadingHTTPServer(None, Hello, bind_and_activate=False)
    server.socket = socket.socket(fileno=descriptor)
    server.serve_forever()


def main():
    request = json.load(sys.stdin)
    operations = {"list": list_instances, "create": create, "delete": delete}
    try:
        if request["protocol"] != 1:
            raise Refusal("invalid", "this provider speaks protocol 1")
        if request["operation"] not in operations:
            raise Refusal("unsupported", request["operation"])
        os.umask(0o077)
        os.makedirs(request["stateDir"], exist_ok=True)
        # Calls come in parallel. A real platform has unique names or idempotency tokens for this.
        with open(pathlib.Path(request["stateDir"], "lock"), "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            reply = operations[request["operation"]](request)
    except Refusal as refusal:
        reply = {"error": {"kind": refusal.kind, "message": str(refusal)}}
    json.dump(reply, sys.stdout)


if __name__ == "__main__":
    if sys.argv[1:2] == ["machine"]:
        machine(int(sys.argv[2]))
    else:
        main()

"""Several hosts on one machine: network namespaces on a bridge that leads nowhere else."""

import os
import shlex
import signal
import subprocess
import sys
import uuid
from contextlib import suppress
from pathlib import Path

BIN = Path(sys.executable).parent


def ip(*arguments):
    return subprocess.run(["ip", *map(str, arguments)], check=True, capture_output=True, text=True).stdout


class Host:
    """It has its own name, address and folder for Ray, and cannot see the folders in `hidden`."""

    def __init__(self, lab, name, address, hidden):
        self.name, self.address, self.namespace = name, address, f"{lab.namespace}-{name}"
        self._log = (lab.folder / f"{name}.log").open("a")
        ip("netns", "add", self.namespace)
        ip("-n", lab.namespace, "link", "add", name, "type", "veth", "peer", "name", "eth0", "netns", self.namespace)
        ip("-n", lab.namespace, "link", "set", name, "master", "bridge", "up")
        for step in (
            "link set lo up",
            f"addr add {address}/24 dev eth0",
            "link set eth0 up",
            "route add default dev eth0",
        ):
            ip("-n", self.namespace, *step.split())
        home = lab.folder / f"{name}-home"
        home.mkdir()
        # With this file, Ray's head does not ask a cloud's metadata service where it runs.
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        variables = {
            "HOME": home,
            "RAY_TMPDIR": "/mnt",
            "RAY_AUTH_TOKEN": lab.token,
            "RAY_AUTH_MODE": "token",
            "PATH": f"{BIN}:{os.environ['PATH']}",
        }
        variables |= {
            "RAY_USAGE_STATS_ENABLED": 0,
            "RAY_USAGE_STATS_REPORT_URL": "disabled",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": 1,
        }
        variables |= {"RAY_health_check_period_ms": 1000, "RAY_health_check_timeout_ms": 3000}
        mounts = "".join(f"mount -t tmpfs none {shlex.quote(str(folder))} && " for folder in ("/mnt", *hidden))
        script = f"{mounts}echo {name} > /proc/sys/kernel/hostname && echo ready && exec sleep infinity"
        self._keeper = subprocess.Popen(
            ["ip", "netns", "exec", self.namespace, "unshare", "--uts", "sh", "-c", script], stdout=subprocess.PIPE
        )
        assert self._keeper.stdout.readline() == b"ready\n"
        self.prefix = [
            "nsenter",
            "-t",
            str(self._keeper.pid),
            "-n",
            "-m",
            "-u",
            "env",
            *(f"{k}={v}" for k, v in variables.items()),
        ]

    def run(self, *command, check=True):
        ran = subprocess.run([*self.prefix, *map(str, command)], capture_output=True, text=True, timeout=300)
        assert not check or ran.returncode == 0, ran.stdout + ran.stderr
        return ran

    def start(self, *command):
        return subprocess.Popen([*self.prefix, *map(str, command)], stdout=self._log, stderr=self._log)

    def listens(self, port):
        return f":{port} " in self.run("ss", "-ltn").stdout

    def power_off(self):
        while pids := ip("netns", "pids", self.namespace).split():
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(int(pid), signal.SIGKILL)
        self._keeper.wait()


class Lab:
    def __init__(self, folder):
        self.folder, self.hosts = folder, []
        self.namespace, self.token = f"lab{uuid.uuid4().hex[:8]}", uuid.uuid4().hex
        ip("netns", "add", self.namespace)
        ip("-n", self.namespace, "link", "add", "name", "bridge", "up", "type", "bridge")

    def host(self, name, hidden=()):
        self.hosts.append(Host(self, name, f"10.77.0.{len(self.hosts) + 1}", hidden))
        return self.hosts[-1]

    def ray_node(self, name, head=None, cpus=1, gpus=0, hidden=(), dashboard=False):
        host = self.host(name, hidden)
        role = (
            ["--address", f"{head.address}:6379"]
            if head
            else ["--head", f"--include-dashboard={dashboard}", "--dashboard-host", host.address]
        )
        sizes = ["--num-cpus", cpus, "--num-gpus", gpus, "--object-store-memory", 300 * 2**20]
        host.run("ray", "start", *role, "--node-ip-address", host.address, *sizes)
        return host

    def close(self):
        for host in self.hosts:
            host.power_off()
            ip("netns", "delete", host.namespace)
        ip("netns", "delete", self.namespace)

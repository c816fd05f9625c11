"""Machines made of Linux namespaces, on a network of their own that leads nowhere else.

Each has its own address, name, processes and disk, which it finds at /mnt. Making them needs root.
"""

import contextlib
import json
import os
import subprocess

import psutil

from processes import TUNER, assert_all_end, wait_for
from tuner.executors.ray.switches import NODE

# It reaps orphans, and its end is that of every process of the host.
INIT = "echo ready; while :; do sleep 3600 & wait; done"
RAY = [TUNER[0], "-m", "ray.scripts.scripts"]
SMALL = "--object-store-memory=100000000"
UNWATCHED = {"RAY_enable_metrics_collection": "0", "REPORTER_UPDATE_INTERVAL_MS": "60000"}


class Host:
    def __init__(self, name, address, folder):
        self.name, self.address, self.disk = name, address, folder / name
        for place in ("home", "tmp"):
            (self.disk / place).mkdir(parents=True)
        (self.disk / "home/ray_bootstrap_config.yaml").write_text("{}\n")
        self.env = os.environ | {"HOME": "/mnt/home", "TMPDIR": "/mnt/tmp", "TOY_NODE": name}
        self.env |= {"RAY_TMPDIR": "/mnt/tmp", "TUNER_CACHE_DIR": "/mnt/cache"}
        spaces = ["--net", "--mount", "--uts", "--pid", "--mount-proc", "--kill-child"]
        unshare = ["unshare", *spaces, "bash", "-c", INIT]
        self._holder = psutil.Popen(unshare, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        assert self._holder.stdout.readline(), "making namespaces needs root"
        (self.init,) = self._holder.children()
        self._started = []
        self.run("hostname", name)
        self.run("ip", "link", "set", "lo", "up")
        self.run("mount", "--bind", self.disk, "/mnt")
        self.run("mount", "--bind", folder / "hosts", "/etc/hosts")
        for hidden in ("/dev/shm", folder):
            self.run("mount", "--types=tmpfs", "tmpfs", hidden)

    def enter(self, folder="/"):
        """The start of a command that runs on this host."""
        spaces = ["--net", "--mount", "--uts", "--pid"]
        return ["nsenter", f"--target={self.init.pid}", *spaces, "env", f"--chdir={folder}"]

    def call(self, *command, folder="/", env=(), **options):
        line, env = [*self.enter(folder), *map(str, command)], self.env | dict(env)
        return subprocess.run(line, env=env, capture_output=True, text=True, timeout=600, **options)

    def run(self, *command, **options):
        ended = self.call(*command, **options)
        assert ended.returncode == 0, ended.stdout + ended.stderr
        return ended.stdout

    def answer(self, folder, command, *arguments):
        return json.loads(self.run(*TUNER, command, "--json", *arguments, folder=folder))

    def start(self, log, *command, folder="/", env=()):
        """Its output goes to the file `log` on this host's disk."""
        with (self.disk / log).open("a") as file:
            line, env = [*self.enter(folder), *map(str, command)], self.env | dict(env)
            self._started.append(psutil.Popen(line, env=env, stdout=file, stderr=file))
        return self._started[-1]

    def start_ray(self, *options, env=()):
        """Tried again if it times out, as Ray gives its agents only 15 seconds."""

        def said():
            return (self.disk / "ray.log").read_text()

        def ray_has_started_or_ended():
            return "Ray runtime started" in said() or self._started[-1].poll() is not None

        command = [*RAY, "start", "--block", f"--node-ip-address={self.address}", SMALL, *options]
        for _ in range(4):
            (self.disk / "ray.log").write_text("")
            process = self.start("ray.log", *command, env=NODE | UNWATCHED | dict(env))
            wait_for(ray_has_started_or_ended, 240, pause=0.5)
            if "timed out" not in said():
                break
        assert process.poll() is None, said()

    def power_off(self):
        with contextlib.suppress(psutil.NoSuchProcess):
            self.init.kill()
        for process in (*self._started, self._holder):
            process.wait(60)
        assert_all_end([self.init])


class Network:
    """`network[name]` is a host. All of them are powered off at the end."""

    def __init__(self, folder, *names):
        self._folder, self._hosts = folder, {}
        self._addresses = {name: f"10.9.0.{number}" for number, name in enumerate(names, 1)}

    def __enter__(self):
        self._folder.mkdir()
        known = {"localhost": "127.0.0.1", **self._addresses}
        (self._folder / "hosts").write_text("".join(f"{a} {n}\n" for n, a in known.items()))
        with contextlib.ExitStack() as self._stack:
            self._switch = self._add("switch", None)
            self._switch.run("ip", "link", "add", "name", "bridge", "up", "type", "bridge")
            for name, address in self._addresses.items():
                self._plug_in(self._add(name, address))
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def __getitem__(self, name):
        return self._hosts[name]

    @contextlib.contextmanager
    def cut_off(self, name):
        """Its packets vanish, and neither side is told."""
        self._switch.run("ip", "link", "set", "dev", name, "nomaster")
        yield
        self._switch.run("ip", "link", "set", "dev", name, "master", "bridge")

    def _add(self, name, address):
        self._hosts[name] = host = Host(name, address, self._folder)
        self._stack.callback(host.power_off)
        return host

    def _plug_in(self, host):
        ends = ["name", host.name, "netns", self._switch.init.pid, "type", "veth"]
        ends += ["peer", "name", "eth0", "netns", host.init.pid]
        subprocess.run(["ip", "link", "add", *map(str, ends)], check=True)
        self._switch.run("ip", "link", "set", "dev", host.name, "master", "bridge", "up")
        host.run("ip", "address", "add", f"{host.address}/24", "dev", "eth0")
        host.run("ip", "link", "set", "dev", "eth0", "up")

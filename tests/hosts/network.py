"""Test hosts in network namespaces. None has a route, or a link, to anything but its peers."""

import os
import re
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

NASHPLANE = [sys.executable, "-m", "nashplane"]
_FRESH_TABLE = "add table ip faults\ndelete table ip faults\n"


def wait_until(condition, what, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.02)


@dataclass(frozen=True)
class Host:
    namespace: str
    addresses: dict[str, str]

    @property
    def address(self):
        return next(iter(self.addresses.values()))

    def command(self, *words):
        return ["ip", "netns", "exec", self.namespace, *map(str, words)]

    def run(self, *words, **options):
        options = {"capture_output": True, "text": True, "timeout": 300, "check": True} | options
        return subprocess.run(self.command(*words), **options)

    def start(self, *words, log, **options):
        """Start a program that ends with the network at the latest."""
        with open(log, "ab") as file:
            options = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file} | options
            return subprocess.Popen(self.command(*words), **options)

    def serve(self, *words, log, ready, **options):
        """Start a program, and wait until it has written `ready`."""
        log.write_text("")
        process = self.start(*words, log=log, **options)
        wait_until(lambda: ready in log.read_text() or process.poll() is not None, ready)
        assert process.poll() is None, log.read_text()
        return process

    def batch(self, *lines):
        subprocess.run(
            ["ip", "-n", self.namespace, "-batch", "-"],
            input="\n".join(lines),
            text=True,
            check=True,
        )

    def pids(self):
        listed = subprocess.check_output(["ip", "netns", "pids", self.namespace])
        return [int(pid) for pid in listed.split()]

    def kill_all(self):
        while pids := self.pids():
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)

    def lose(self, percent):
        """Drop this share of the packets that reach this host: 100 cuts it off, 0 heals it."""
        # A drop on the way out would tell the sender, which a real network does not.
        drop = f"numgen random mod 100 < {percent} drop" if percent < 100 else "drop"
        rule = f"chain c {{ type filter hook prerouting priority 0; iifname != lo {drop}; }}"
        self.run("nft", "-f", "-", input=f"{_FRESH_TABLE}table ip faults {{\n{rule}\n}}\n")

    def close_ports(self):
        """A firewall that drops every packet but those of TCP connections that this host opened."""
        rules = "iifname lo accept; tcp flags & (syn | ack) != syn accept"
        chain = f"chain c {{ type filter hook input priority 0; policy drop; {rules}; }}"
        self.run("nft", "-f", "-", input=f"table ip firewall {{\n{chain}\n}}\n")


class Network:
    """Hosts on named links. The bridges live in a namespace too, apart from this machine's own."""

    def __init__(self):
        self._prefix, self._hosts, self._links = f"nashplane-hosts-{secrets.token_hex(3)}", [], {}
        self._folder = Path(tempfile.mkdtemp(prefix="wires-"))
        self._switch = self.host("switch")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for host in reversed(self._hosts):
            host.kill_all()
            subprocess.run(["ip", "netns", "delete", host.namespace], check=True)
        shutil.rmtree(self._folder)

    def host(self, name, *links, delay_ms=0):
        """A new host. With no link it has only loopback. A delay applies in each direction."""
        host = Host(f"{self._prefix}-{name}", {})
        subprocess.run(["ip", "netns", "add", host.namespace], check=True)
        self._hosts.append(host)
        host.batch("link set lo up")
        for link in links:
            if link not in self._links:
                self._links[link] = len(self._links)
                self._add_bridge(f"link{self._links[link]}")
            subnet, number = self._links[link], len(self._hosts)
            port, bridge = f"{subnet}x{number}", f"link{subnet}"
            host.addresses[link] = f"10.77.{subnet}.{number}"
            if delay_ms:
                bridge = self._add_delay(bridge, port, delay_ms)
            self._switch.batch(
                f"link add port{port} type veth peer name eth{subnet} netns {host.namespace}",
                f"link set port{port} master {bridge} up",
            )
            host.batch(
                f"address add {host.addresses[link]}/24 dev eth{subnet}",
                # Segments stay separate packets, so that each can be lost on its own.
                f"link set eth{subnet} gso_max_segs 1",
                f"link set eth{subnet} up",
            )
        return host

    def _add_bridge(self, name):
        self._switch.batch(f"link add {name} type bridge", f"link set {name} up")

    def _add_delay(self, bridge, port, milliseconds):
        """A bridge that reaches `bridge` through wirefilter, which needs no netem in the kernel."""
        near, far, hub = f"near{port}", f"far{port}", self._folder / port
        self._add_bridge(f"slow{port}")
        self._switch.batch(
            f"tuntap add {near} mode tap",
            f"tuntap add {far} mode tap",
            f"link set {near} master slow{port} up",
            f"link set {far} master {bridge} up",
        )
        log = self._folder / "log"
        self._switch.start(
            "vde_switch", "--daemon", "--hub", "--tap", near, "--sock", hub, log=log
        ).wait()
        wire = f"sleep infinity | wirefilter -v {hub}:tap://{far} -d {milliseconds}"
        self._switch.start("setsid", "-f", "sh", "-c", wire, log=log).wait()
        return f"slow{port}"


def traced(log):
    """The start of a command whose processes write every address that they use to `log`."""
    calls = "trace=bind,connect,sendto,sendmsg,sendmmsg"
    return ["strace", "-fqq", "--seccomp-bpf", "-s0", "-e", calls, "-e", "signal=none", "-o", log]


def addresses_in(log):
    """The (call, address, port) of each use of an internet address in a trace."""
    use = r'^\d+ +(\w+)\(.*?sin6?_port=htons\((\d+)\).*?"(?:::ffff:)?([0-9a-f.:]+)"'
    found = re.findall(use, Path(log).read_text(), re.MULTILINE)
    return {(call, address, int(port)) for call, port, address in found}

"""Compose services without an engine.

The real docker-compose resolves a project. Each service then runs its own command, with its own
environment, user and mounts, in namespaces that share only the project's networks. The image's
installation is stood in for by this Python environment.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import nashplane

from .network import wait_until

ROOT = Path(__file__).parents[2]
SOURCE = Path(nashplane.__file__).parents[1]
SYSTEM = ("/usr", "/bin", "/lib", "/lib64", "/sbin", "/etc/ld.so.cache")


def resolve(folder):
    """The services of the project in this folder, whose .env may add further files."""
    command, environment = (
        ["docker-compose", "config", "--format", "json"],
        {"PATH": os.environ["PATH"]},
    )
    done = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=folder)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout.replace("$$", "$"))["services"]


@dataclass
class Image:
    """A Dockerfile's instructions. `last` has those of the final stage, by their keyword."""

    instructions: list
    last: dict = field(default_factory=dict)

    @classmethod
    def of(cls, service):
        text = Path(service["build"]["context"], service["build"]["dockerfile"]).read_text()
        lines = [line for line in text.replace("\\\n", "").splitlines() if line[:1].isalpha()]
        image = cls([line.split(maxsplit=1) for line in lines])
        for keyword, rest in image.instructions:
            if keyword == "FROM":
                image.last.clear()
            image.last.setdefault(keyword, []).append(rest)
        return image

    def value(self, keyword):
        return self.last[keyword][-1]

    def environment(self):
        return dict(pair.split("=", 1) for line in self.last["ENV"] for pair in shlex.split(line))

    def owners(self):
        """The folders that the image makes, each with its owner's uid."""
        (words,) = (line.split() for line in self.last["RUN"] if line.startswith("install -d"))
        return {word: int(words[words.index("-o") + 1]) for word in words if word[0] == "/"}

    def health_check(self):
        return json.loads(self.value("HEALTHCHECK").partition(" CMD ")[2])


class Container:
    """One service on a host. Named volumes are folders in `storage`, and outlive it."""

    def __init__(self, name, service, host, known_hosts, storage):
        self.service, self.host, self.image = service, host, Image.of(service)
        self.log, self.process = storage / f"{name}.log", None
        hosts_file = storage / f"{name}.hosts"
        hosts_file.write_text("".join(f"{ip} {peer}\n" for peer, ip in known_hosts.items()))
        self._mounts = [("--ro-bind", hosts_file, "/etc/hosts")]
        for volume in service.get("volumes", ()):
            source = storage / volume["source"]
            if not source.exists() and volume.get("bind", {}).get("create_host_path", True):
                # As Docker does: a volume takes after the image's folder, a bound one is root's.
                source.mkdir()
                if volume["type"] == "volume":
                    os.chown(source, self.image.owners().get(volume["target"], 0), -1)
            mode = "--ro-bind" if volume.get("read_only") else "--bind"
            self._mounts.append((mode, source, volume["target"]))
        self._cache = storage / "cache"
        if not self._cache.exists():
            _warm_cache(self._cache)

    def command(self, *words):
        """The host's command line that runs `words` in this container."""
        service, environment = self.service, self.image.environment()
        environment |= service.get("environment", {})
        environment["PATH"] = f"{Path(sys.executable).parent}:/usr/bin:/bin"
        environment["PYTHONPATH"] = SOURCE
        shared = [*filter(os.path.exists, SYSTEM), sys.base_prefix, sys.prefix, SOURCE]
        mounts = [("--ro-bind", path, path) for path in shared] + self._mounts
        mounts.append(("--bind", self._cache, environment["NUMBA_CACHE_DIR"]))
        line = ["bwrap", "--unshare-pid", "--cap-add", "ALL", "--proc", "/proc", "--dev", "/dev"]
        line += ["--perms", "1777", "--tmpfs", "/tmp", "--clearenv"]
        for mount in mounts:
            for parent in Path(mount[2]).parents[-2::-1]:
                line += ["--dir", parent]
            line += mount
        for name, value in environment.items():
            line += ["--setenv", name, value]
        uid, gid = service.get("user", self.image.value("USER")).split(":")
        kept = "".join(f",+{each.lower()}" for each in service.get("cap_add", ()))
        folder = self.image.value("WORKDIR")
        line += ["--dir", folder, "--chdir", folder, "setpriv", "--no-new-privs"]
        line += ["--reuid", uid, "--regid", gid, "--clear-groups", "--inh-caps=-all"]
        return [*line, f"--bounding-set=-all{kept}", *words]

    def start(self):
        entrypoint, command = self.service["entrypoint"], self.service["command"]
        if entrypoint is None:
            entrypoint = json.loads(self.image.value("ENTRYPOINT"))
            command = command or json.loads(self.image.value("CMD"))
        self.log.write_text("")
        self.process = self.host.start(*self.command(*entrypoint, *command or ()), log=self.log)
        return self

    def finish(self):
        assert self.process.wait(300) == 0, self.log.read_text()

    def is_healthy(self):
        return self.host.run(*self.command(*self.image.health_check()), check=False).returncode == 0

    def wait_for_health(self):
        wait_until(lambda: self.process.poll() is not None or self.is_healthy(), "health")
        assert self.process.poll() is None, self.log.read_text()


def _warm_cache(cache):
    """Lend the containers the loops that are already compiled here, as the image's build does."""
    from numba.core.caching import UserProvidedCacheLocator

    cache.mkdir()
    for file in SOURCE.glob("nashplane/**/__pycache__/*.nb[ic]"):
        folder = UserProvidedCacheLocator.get_suitable_cache_subpath(file.parent)
        (cache / folder).mkdir(exist_ok=True)
        shutil.copy(file, cache / folder)
    subprocess.run(["chmod", "-R", "a+rwX", cache], check=True)


def up(services, network, storage):
    """Start every service once those it depends on are ready, each on a host of its own."""
    hosts = {name: network.host(name, *each.get("networks", ())) for name, each in services.items()}
    started = {}

    def start(name):
        if name not in started:
            needs = services[name].get("depends_on", {})
            for container, need in [(start(other), need) for other, need in needs.items()]:
                healthy = need["condition"] == "service_healthy"
                (container.wait_for_health if healthy else container.finish)()
            peers = {
                peer: address
                for peer, host in hosts.items()
                for link, address in host.addresses.items()
                if link in hosts[name].addresses
            }
            started[name] = Container(name, services[name], hosts[name], peers, storage).start()
        return started[name]

    return {name: start(name) for name in services}

"""The Compose files and Dockerfiles: validated by docker-compose, and run in namespaces."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.needs import require

from nashplane import load_model
from nashplane.cli.player_settings import read_settings
from nashplane.demo.sample import write_sample
from nashplane.transport.grpc.kits import provision

from .containers import ROOT, Container, Image, resolve, up
from .network import Network

PLAYERS = ("cases", "controls")
SITE_UID = 1234


def checkout(folder):
    """The deployment files of a fresh clone."""
    listed = [
        "git",
        "ls-files",
        "-co",
        "--exclude-standard",
        "docker-compose.yml",
        "players",
        "coordinator",
    ]
    for name in subprocess.check_output(listed, cwd=ROOT, text=True).split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(ROOT / name, folder / name)
    return folder


def held_out_accuracy(model_file, sample):
    tables = [pd.read_csv(sample / f"{name}-held-out.csv") for name in PLAYERS]
    model = load_model(model_file)
    return np.mean([np.mean(model.predict(t) == n) for n, t in zip(PLAYERS, tables, strict=True)])


@pytest.fixture(scope="module")
def demo():
    require("docker-compose")
    return resolve(ROOT)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    write_sample(folder := tmp_path_factory.mktemp("sample"))
    return folder


def test_every_path_that_the_demo_names_exists(demo):
    allowed = [
        line[1:] for line in (ROOT / ".dockerignore").read_text().split("\n") if line[:1] == "!"
    ]
    for service in demo.values():
        assert Path(service["build"]["context"]) == ROOT
        image = Image.of(service)
        for keyword, rest in image.instructions:
            if keyword == "COPY" and not rest.startswith("--from"):
                assert all(name in allowed and (ROOT / name).exists() for name in rest.split()[:-1])
        for volume in service["volumes"]:
            if volume.get("read_only") and volume["type"] == "bind":
                assert Path(volume["source"]).is_file()
            else:
                assert volume["target"] in image.owners()


def test_the_parties_are_kept_apart(demo):
    sources = {name: {each["source"] for each in demo[name]["volumes"]} for name in demo}
    for name in PLAYERS:
        own = {f"{name}-{part}" for part in ("kit", "rows", "ledger")}
        assert sources[name] == {*own, str(ROOT / "players/private.toml")}
    assert not demo["cases"]["networks"].keys() & demo["controls"]["networks"].keys()
    assert sources["coordinator"] == {"coordinator-kit", "checkpoint", str(ROOT / "results")}
    assert [name for name in demo if "authority" in sources[name]] == ["provision"]
    assert [name for name in demo if "user" in demo[name]] == ["results-folder"]
    assert {Image.of(service).value("USER") for service in demo.values()} == {"10001:10001"}


def test_every_service_has_an_init_and_the_parties_a_lasting_home(demo, tmp_path):
    parties = [demo[name] for name in (*PLAYERS, "coordinator")]
    for name in ("players", "coordinator"):
        site = checkout(tmp_path) / name
        (site / ".env").write_text("SITE_USER=1:1\nFIRST_PLAYER=a\nSECOND_PLAYER=b\n")
        parties += resolve(site).values()
    assert all(service["init"] for service in (*demo.values(), *parties))
    for service in parties:
        kept = [each["target"] for each in service["volumes"] if not each.get("read_only")]
        assert str(Path(service["environment"]["NASHPLANE_HOME"]).parent) in kept


@pytest.mark.root
@pytest.mark.parametrize("guide", ["players", "coordinator"])
def test_the_guides_find_the_kits_owner_with_and_without_a_user_namespace(guide, tmp_path):
    require("setpriv", "unshare")
    (tmp_path / "kit").mkdir(0o700)
    for folder in (tmp_path, tmp_path / "kit"):
        os.chown(folder, SITE_UID, SITE_UID)
    text = (ROOT / guide / "README.md").read_text()
    (words,) = re.findall(r'docker run --rm -v "\$PWD/kit:/kit:ro" \S+ (.*) /kit >+ \.env', text)
    user = f"setpriv --reuid {SITE_UID} --regid {SITE_UID} --clear-groups"
    for engine, owner in (("", SITE_UID), (f"{user} unshare --map-root-user", 0)):
        line = subprocess.check_output(f"{engine} {words} kit".split(), cwd=tmp_path, text=True)
        assert line == f"SITE_USER={owner}:{owner}\n"


def test_the_example_settings_are_valid():
    private, exact = (read_settings(ROOT / f"players/{name}.toml") for name in ("private", "exact"))
    private.check()
    exact.check()
    assert (private.epsilon, exact.exact) == (1, True)


@pytest.mark.root
def test_the_demo_runs_and_a_second_up_spends_nothing(tmp_path, sample):
    require("docker-compose", "ip", "bwrap", "setpriv")
    services = resolve(checkout(tmp_path / "clone"))
    model = tmp_path / "clone/results/model.json"
    os.chown(tmp_path / "clone/docker-compose.yml", SITE_UID, SITE_UID)
    with Network() as network:
        containers = up(services, network, tmp_path)
        containers["coordinator"].finish()
        assert containers["coordinator"].is_healthy()
        other = containers["controls"].host.address
        call = f"import socket; socket.create_connection(({other!r}, 7700), 5)"
        crossed = containers["cases"].host.run(sys.executable, "-c", call, check=False)
        assert "unreachable" in crossed.stderr
    assert held_out_accuracy(model, sample) > 0.75
    assert model.stat().st_mode & 0o004
    assert (model.parent.stat().st_uid, model.parent.stat().st_mode & 0o777) == (SITE_UID, 0o775)
    first = model.read_text()
    model.write_text("")

    with Network() as network:
        coordinator = up(services, network, tmp_path)["coordinator"]
        coordinator.finish()
        # Fresh noise would have given another model.
        assert model.read_text() == first
        (tmp_path / "checkpoint/run.checkpoint").unlink()
        assert coordinator.start().process.wait(300) == 2
    assert "has spent its whole privacy budget" in coordinator.log.read_text()


@pytest.mark.root
@pytest.mark.parametrize("dialling", [(), ("controls",)], ids=["all listen", "one dials out"])
def test_three_sites_deploy_as_their_guides_say(tmp_path, sample, dialling):
    require("docker-compose", "ip", "nft", "bwrap", "setpriv")
    provision(tmp_path / "study", PLAYERS)
    sites = {name: checkout(tmp_path / name) / "players" for name in PLAYERS}
    for name, site in sites.items():
        (site / "rows").mkdir()
        shutil.copy(sample / f"{name}.csv", site / "rows/rows.csv")
        shutil.copy(sample / "bounds.csv", site / "rows")
        shutil.copy(site / "private.toml", site / "player.toml")
    sites["coordinator"] = own = checkout(tmp_path / "coordinator") / "coordinator"
    shutil.copy(own / "example.env", own / ".env")
    (own / "results").mkdir()
    for name in dialling:
        guide = (ROOT / "players/README.md").read_text().partition("## Dialling out")[2]
        subprocess.run(["sh", "-ec", guide.split("```")[1][2:]], cwd=sites[name], check=True)
        with (own / ".env").open("a") as settings:
            settings.write(f"SECOND_PLAYER=\nSITES={name}\n")
    with Network() as network:
        hosts, containers = {name: network.host(name, "wan") for name in sites}, {}
        names = {f"{name}.example": hosts[name].address for name in sites}
        for name in dialling:
            hosts[name].close_ports()
        for name, site in sites.items():
            shutil.copytree(tmp_path / "study" / name, site / "kit")
            (site / "state").mkdir()
            with (site / ".env").open("a") as settings:
                settings.write(f"SITE_USER={SITE_UID}:{SITE_UID}\n")
            subprocess.run(["chown", "-R", str(SITE_UID), site], check=True)
            (service,) = resolve(site).values()
            containers[name] = Container(name, service, hosts[name], names, tmp_path)
        assert not containers["controls"].is_healthy()
        for container in containers.values():
            container.start()
        containers["coordinator"].finish()
        for name, container in containers.items():
            ports = [(p["published"], p["target"]) for p in container.service.get("ports", ())]
            assert ports == ([] if name in dialling else [("7700", 7700)])
            assert container.is_healthy()
    assert held_out_accuracy(own / "results/model.json", sample) > 0.75
    assert (sites["cases"] / "state/rows.ledger").exists()

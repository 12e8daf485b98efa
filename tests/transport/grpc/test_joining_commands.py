"""Dialling out with the commands: `player --join`, `--listen` and `--sites`, and renewing a kit."""

import re
import shutil
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from support.services import PATIENCE, Scripted, classes, eventually, free_address, served

from nashplane import InputError
from nashplane.transport.grpc.addresses import parse_address
from nashplane.transport.grpc.certificates import PEM, Authority, new_key
from nashplane.transport.grpc.joining import joining
from nashplane.transport.grpc.kits import _load_authority, load_kit, provision
from nashplane.transport.grpc.presence import present

A, B = classes()
VERSION_1 = Path(__file__).parent / "fixtures/kits-v1"


@pytest.fixture(autouse=True)
def files(in_empty_folder):
    provision("study", ["a", "b"])
    np.save("a.npy", A)
    np.save("b.npy", B)


@pytest.mark.slow
def test_a_player_with_no_port_trains_evaluates_and_is_probed(nashplane, tmp_path):
    address = free_address()
    own = f"--kit study/a --join {address}"
    meet = f"--listen {address} --kit study/coordinator --wait {PATIENCE} --json"
    assert nashplane(f"player --probe {own}").code == 1
    with served(tmp_path, "a.npy", "--exact", *own.split()) as player:
        eventually(lambda: "dialling" in player.log)
        assert nashplane(f"player --probe {own}").code == 0
        sockets = psutil.Process(player.process.pid).net_connections("all")
        assert [each for each in sockets if each.status == psutil.CONN_LISTEN] == []

        remote = nashplane(f"solve --sites a {meet} b.npy --nu 0.7 --model model.json").json
        local = nashplane("solve a.npy b.npy --nu 0.7 --json").json
        assert remote["classes"] == ["a", "b"]
        assert remote["upper"] == pytest.approx(local["upper"], rel=2e-6)
        assert "points" not in remote
        there = nashplane(f"evaluate model.json --sites a {meet} b.npy").json
        here = nashplane("evaluate model.json a.npy b.npy --json").json
        assert there["accuracy"] == here["accuracy"]

        player.process.terminate()
        assert player.process.wait(PATIENCE) == 0
    assert nashplane(f"player --probe {own}").code == 1


def test_a_site_that_never_joins_is_named(nashplane):
    ran = nashplane("solve a.npy --listen 127.0.0.1:0 --sites b --kit study/coordinator --wait 0.1")
    assert ran.code == 5
    assert re.search(r"error: b@127.0.0.1:\d+: it has not joined", ran.err)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("solve --sites a,b --kit study/coordinator", "go together"),
        ("solve a.npy b.npy --listen 127.0.0.1:0 --kit study/coordinator", "go together"),
        ("solve --sites a,b --listen 127.0.0.1:0", "--kit"),
        ("solve --sites a,b --listen 7700 --kit study/coordinator", "not an address"),
        ("solve --sites a,a --listen 127.0.0.1:0 --kit study/coordinator", "twice"),
        ("player a.npy --exact --kit study/a --join 127.0.0.1:1 --listen 127.0.0.1:0", "no port"),
        ("player a.npy --exact --kit study/a --join 127.0.0.1", "not an address"),
        ("player a.npy --exact --kit study/a --join 127.0.0.1:1 --keepalive 0", "from 1 to"),
        ("player a.npy --exact --kit study/a --keepalive 5", "is for --join"),
        ("provision study --renew c", "no study/c/certificate.pem"),
    ],
)
def test_flags_that_do_not_fit_are_refused(nashplane, line, cause):
    ran = nashplane(line)
    assert (ran.code, cause in ran.err) == (2, True), ran.err


def test_two_players_on_one_machine_cannot_join_as_one_site():
    kit, address = load_kit("study/a"), parse_address("127.0.0.1:1")
    with (
        present(kit, address),
        present(kit, parse_address("127.0.0.1:2")),
        pytest.raises(InputError, match="already joins"),
        present(kit, address),
    ):
        pass


def certify_as_version_1(study):
    """Give the coordinator the extensions of the stored kit's certificate."""
    authority, own = _load_authority(study), load_kit(study / "coordinator").certificate
    dates = own.not_valid_before_utc, own.not_valid_after_utc
    draft = x509.CertificateBuilder(own.issuer, own.subject, own.public_key(), 1, *dates)
    for each in load_kit(VERSION_1 / "coordinator").certificate.extensions:
        if not isinstance(each.value, x509.AuthorityKeyIdentifier | x509.SubjectKeyIdentifier):
            draft = draft.add_extension(each.value, each.critical)
    chain = draft.sign(authority.key, hashes.SHA256()), authority.certificate
    (study / "coordinator/certificate.pem").write_bytes(
        b"".join(c.public_bytes(PEM) for c in chain)
    )


def test_a_version_1_coordinator_is_told_the_command_that_lets_it_listen(nashplane):
    certify_as_version_1(study := Path("study"))
    before = {path: path.read_bytes() for path in study.glob("*/*")}
    address = free_address()
    line = f"solve --listen {address} --sites a,b --kit study/coordinator --wait {PATIENCE}"
    refused = nashplane(line)
    assert (refused.code, "needs renewing" in refused.err) == (2, True)
    (advice,) = re.findall(r"`nashplane (.*?)`", refused.err)
    assert nashplane(advice.replace("STUDY", "study")).code == 0
    changed = [path for path in study.glob("*/*") if path.read_bytes() != before.get(path)]
    assert changed == [study / "coordinator/certificate.pem"]
    with ExitStack() as stack:
        for name, rows in (("a", A), ("b", B)):
            stack.enter_context(joining(Scripted(rows), load_kit(study / name), address))
        assert nashplane(line, "--nu", "0.7").code == 0


def test_only_the_studys_own_certificate_of_that_name_is_renewed(nashplane):
    shutil.copy("study/a/certificate.pem", "study/coordinator")
    Path("study/b/certificate.pem").write_bytes(Authority.create(new_key()).new_kit("b").pem()[2])
    for name in ("coordinator", "b"):
        assert (
            "not a certificate that this study" in nashplane(f"provision study --renew {name}").err
        )

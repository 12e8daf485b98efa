"""`nashplane provision`, and the kits that it writes."""

import resource
import shutil
import stat
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.services import Scripted, classes

from nashplane import InputError, connect
from nashplane.cli.main import main
from nashplane.transport.grpc.certificates import Authority, new_key
from nashplane.transport.grpc.kits import load_kit, provision
from nashplane.transport.grpc.server import serving

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line):
    return main(["provision", *line.split()])


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def who_answers(player_kit, coordinator_kit):
    with (
        serving(Scripted(classes()[0]), load_kit(player_kit)) as address,
        connect(address, coordinator_kit) as player,
    ):
        return player.identity()


def test_each_party_gets_one_private_key_of_its_own():
    assert run("study --players North south-2,west") == 0
    keys = {path: data for path, data in contents("study").items() if b"PRIVATE KEY" in data}
    parties = ["authority", "coordinator", "north", "south-2", "west"]
    assert sorted(path.parent.name for path in keys) == parties
    assert len(set(keys.values())) == len(parties)
    assert {stat.S_IMODE(path.stat().st_mode) for path in keys} == {0o600}
    assert who_answers("study/west", "study/coordinator") == "west"


@contextmanager
def files_of_at_most(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    ("line", "size", "file"),
    [
        ("new/study", 0, "new/study/authority/kit.json"),
        ("new/study", 100, "new/study/authority/key.pem"),
        ("new/study", 1000, "new/study/coordinator/certificate.pem"),
        ("study --players third", 1000, "study/third/certificate.pem"),
        ("kit --request third", 300, "kit/request.pem"),
        ("study --sign own/request.pem --name own --out own.pem", 1000, "own.pem"),
    ],
)
def test_a_full_disk_is_named_and_leaves_nothing_half_made(line, size, file, capsys):
    assert run("study") == run("own --request own") == 0
    before = contents("."), set(Path().rglob("*"))
    with files_of_at_most(size):
        assert run(line) == 2
    assert f"cannot create {file}" in capsys.readouterr().err
    assert (contents("."), set(Path().rglob("*"))) == before
    assert run(line) == 0


@pytest.mark.parametrize(
    "file", ["authority/kit.json", "authority/certificate.pem", "first/key.pem"]
)
def test_an_empty_file_from_a_crash_does_not_block_the_rerun(file):
    Path("study", file).parent.mkdir(parents=True)
    Path("study", file).touch()
    assert run("study") == 0
    assert who_answers("study/first", "study/coordinator") == "first"
    assert stat.S_IMODE(Path("study/first/key.pem").stat().st_mode) == 0o600


def test_a_second_run_only_adds(capsys):
    Path("study/first").mkdir(parents=True)
    run("study")
    before = contents("study")
    assert run("study --players first third") == 0
    assert before.items() < contents("study").items()
    assert "kept study/first\nmade study/third" in capsys.readouterr().out
    assert who_answers("study/third", "study/coordinator") == "third"


def test_a_deleted_certificate_is_renewed_for_the_same_key():
    run("study --days 1")
    old = load_kit("study/first")
    Path("study/first/certificate.pem").unlink()
    run("study")
    new = load_kit("study/first")
    assert new.certificate.public_key() == old.certificate.public_key()
    assert new.certificate.not_valid_after_utc > old.certificate.not_valid_after_utc


def test_a_study_never_gets_a_second_authority(capsys):
    run("study")
    shutil.rmtree("study/authority")
    before = contents("study")
    assert (run("study"), run("study --players third")) == (0, 2)
    assert "only the study's authority" in capsys.readouterr().err
    assert contents("study") == before


def test_a_party_keeps_its_key_and_has_a_request_signed(capsys):
    assert run("study --players") == run("site --request clinic") == 0
    with pytest.raises(InputError, match=r"have its request\.pem signed"):
        load_kit("site")
    sign = "study --sign site/request.pem --out site/certificate.pem --name"
    assert run(f"{sign} coordinator") == 2
    assert "asks for the name 'clinic'" in capsys.readouterr().err
    assert (run(f"{sign} clinic"), run(f"{sign} clinic")) == (0, 2)
    assert Path("site/key.pem").read_bytes() not in contents("study").values()
    assert who_answers("site", "study/coordinator") == "clinic"


@pytest.mark.parametrize(
    "flags",
    [
        "--players a A",
        "--players coordinator",
        "--players authority",
        "--players ../a",
        "--players a.b",
        "--days 0",
        "--sign request.pem",
        "--request *",
    ],
)
def test_bad_flags_write_nothing(flags):
    assert run(f"study {flags}") == 2
    assert not contents(".")


def expired_kit():
    authority, key, certificate = Authority.create(new_key()).new_kit("first", -0.5).pem()
    Path("study/first/key.pem").write_bytes(key)
    Path("study/first/certificate.pem").write_bytes(certificate + authority)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda: shutil.rmtree("study/first"), "cannot read"),
        (lambda: Path("study/first/kit.json").write_text('{"version": 2}'), "upgrade"),
        (lambda: Path("study/first/kit.json").write_text("[]"), "damaged"),
        (lambda: Path("study/first/key.pem").write_text("secret"), "damaged"),
        (lambda: shutil.copy("study/second/certificate.pem", "study/first"), "another key"),
        (lambda: shutil.copy("study/authority/certificate.pem", "study/first"), "must hold"),
        (expired_kit, "expired on"),
    ],
)
def test_a_spoiled_kit_names_its_fault(spoil, cause):
    provision("study")
    spoil()
    with pytest.raises(InputError, match=cause):
        load_kit("study/first")


def test_a_study_is_not_mistaken_for_a_kit(study):
    with pytest.raises(InputError, match="give one kit"):
        load_kit(study)


def test_a_certificate_that_came_by_email_still_works():
    provision("study")
    path = Path("study/first/certificate.pem")
    path.write_bytes(b"\xef\xbb\xbfHere it is:\r\n" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert who_answers("study/first", "study/coordinator") == "first"


def test_version_1_kits_open():
    assert who_answers(FIXTURES / "kits-v1/first", FIXTURES / "kits-v1/coordinator") == "first"

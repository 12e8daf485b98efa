"""`nashplane solve` against players that are served over mutual TLS."""

import socket
from contextlib import ExitStack
from pathlib import Path

import pytest
from support.tables import patients, read, two_sites, write

from nashplane import load_model
from nashplane.players.exact import ExactHolder
from nashplane.players.private.opening import open_private_holder
from nashplane.transport.grpc.kits import load_kit, provision
from nashplane.transport.grpc.server import serving

pytestmark = pytest.mark.slow

KIT = "--kit study/coordinator"
WARDS = {"ward": ("east", "north", "west")}


@pytest.fixture
def serve(tmp_path):
    provision(tmp_path / "study", ["leeds", "york", "hull"])
    with ExitStack() as stack:
        yield lambda name, holder: stack.enter_context(
            serving(holder, load_kit(tmp_path / "study" / name))
        )


def exact(path):
    return ExactHolder(read(path, served=True, categories=WARDS))


def private(name, shift):
    write(
        "bounds.csv",
        "column,low,high,categories\nage,18,100,\ndose,-4,8,\nward,,,east|north|west\n",
    )
    patients(4000, shift, seed=len(name)).to_csv(f"{name}.csv", index=False)
    return open_private_holder(f"{name}.csv", "bounds.csv", 2.0)


def test_served_players_give_the_model_of_their_files(nashplane, serve):
    two_sites()
    first, second = serve("leeds", exact("cases.csv")), serve("york", exact("controls.csv"))
    remote = nashplane(f"solve {first} york@{second} {KIT} --json").json
    local = nashplane("solve cases.csv controls.csv --json").json
    assert remote["classes"] == ["leeds", "york"]
    assert remote["coef"] == pytest.approx(local["coef"])
    assert "points" in local
    assert "points" not in remote
    assert "the same player" in nashplane(f"solve {first} leeds@{first} {KIT}").err


def test_a_files_categories_reach_another_site_only_if_declared(nashplane, serve):
    two_sites()
    line = f"solve cases.csv {serve('york', exact('controls.csv'))} {KIT}"
    ran = nashplane(line)
    assert ran.code == 2
    assert "cases.csv: column 'ward' holds text" in ran.err
    assert nashplane(f"{line} --categories ward=east,north,west,annex").code == 0


def test_a_failed_player_has_its_own_exit_code(nashplane, serve):
    write("a.csv", "1\n")
    with socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unserved.getsockname()[1]}"
        ran = nashplane(f"solve a.csv {address} {KIT} --wait 0.2 --json")
    assert (ran.code, ran.out) == (5, "")
    assert address in ran.err


def test_a_private_run_is_announced_exits_0_and_keeps_its_model(nashplane, serve):
    line = f"solve {serve('leeds', private('leeds', 1))} {serve('york', private('york', -1))} {KIT}"
    assert "hard margin cannot be private" in nashplane(f"{line} --hard-margin").err
    half = nashplane(f"{line} --allowance 0.5 --json")
    assert half.code == 0
    assert "50% of its budget" in half.err
    assert half.json["upper"] is None
    assert all(0 < spend["epsilon"] < 2 for spend in half.json["spend"])
    rest = nashplane(line)
    assert (rest.code, rest.out.split()[:2]) == (0, ["Trained", "privately"])
    (path,) = Path().glob("model-*.json")
    model = load_model(path)
    assert model.score(patients(200, 1, seed=7), ["leeds"] * 200) > 0.75
    assert model.model.planes[0].certificate is None
    assert len(model.model.planes[0].spend) == 2
    assert nashplane(line).code == 2


def test_a_private_allowance_is_split_over_the_pairs(nashplane, serve):
    holders = {name: private(name, at) for name, at in (("leeds", 2), ("york", 0), ("hull", -2))}
    line = f"solve {' '.join(serve(*each) for each in holders.items())} {KIT} --json --model m.json"
    pairs = nashplane(line).json["pairs"]
    spent = [spend["epsilon"] for pair in pairs for spend in pair["spend"]]
    assert spent == pytest.approx([spent[0]] * 6)
    assert load_model("m.json").score(patients(200, -2, seed=7), ["hull"] * 200) > 0.75
    assert "spent its whole privacy budget" in nashplane(line).err

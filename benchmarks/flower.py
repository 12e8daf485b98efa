"""Rounds over sites with skewed labels, beside Flower's FedAvg and adaptive strategies."""

import json
import os
import subprocess
from collections.abc import Iterator
from tempfile import TemporaryDirectory

from benchmarks.command import main
from benchmarks.flower_peer import NEAR, SITES, Settings, rows_of
from benchmarks.page import Row, Table, section
from nashplane import Hull, fit, solve
from nashplane.players.exact import ExactHolder
from nashplane.players.labelled import LabelledHolder
from nashplane.transport.local import LocalPlayer

NUS = {"magic": 0.5, "a9a": 0.36, "spambase": 0.22}
TOL = 1e-6
ISOLATED = ("unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "")


def flower_runs(peer: str, *job: object) -> list:
    """What `benchmarks.flower_peer` measures, with no route out and with its reporting off."""
    with TemporaryDirectory() as home:
        quiet = {"FLWR_TELEMETRY_ENABLED": "0", "FLWR_DISABLE_UPDATE_CHECK": "1", "FLWR_HOME": home}
        command = [*ISOLATED, peer, "-m", "benchmarks.flower_peer", json.dumps(job)]
        return json.loads(subprocess.check_output(command, env=os.environ | quiet))


def _rounds(played: int, shortfall: float) -> str:
    return str(played) if shortfall <= NEAR else f">{played} ({shortfall:.1e})"


def _rows(name: str, folder: str, peer: str, cap: int) -> Iterator[Row]:
    (X, y, places), nu = rows_of(name, folder), NUS[name]
    distance = solve(Hull(X[y > 0]), Hull(X[y < 0]), nu=nu, tol=TOL / 1000).upper
    sites = []
    for at in range(SITES):
        own = {f"{label:g}": X[(places == at) & (y == label)] for label in set(y[places == at])}
        holder = LabelledHolder({label: ExactHolder(Hull(rows)) for label, rows in own.items()})
        sites.append(LocalPlayer(holder, f"site {at}", threaded=False))
    (ours,) = fit(sites, nu=nu, standardize=False, tol=TOL).results
    if ours.status != "separated" or abs(ours.upper / distance - 1) > 2 * TOL:
        raise RuntimeError(f"{name}: the sites' result is not the pooled one: {ours}")
    for chosen, real, copy in flower_runs(peer, name, folder, nu, distance, cap):
        best, beyond = Settings(*chosen), ">" * (real[1] > NEAR)
        settings = f"{best.rate:.1g} / t^{best.decay:g}, {best.local_steps}"
        ratio = f"{beyond}{real[0] / ours.rounds:.1f}"
        yield name, ours.rounds, best.strategy, settings, _rounds(*real), _rounds(*copy), ratio


@section("Rounds over eight sites, against Flower")
def flower(data: str, peer: str, cap: int = 500) -> Iterator[Table]:
    """Nashplane's rounds to a certified relative gap of 1e-6, set-up included, beside the rounds
    in which Flower 1.42 comes within 1e-3 of the best margin. ">N (g)" did not get there in N
    rounds, and fell short by g. Each class is dealt over 8 sites in Dirichlet(0.5) shares. magic
    (nu = 0.5) and spambase (0.22) are standardised beforehand for both; a9a (0.36) is not.

    Flower's clients take subgradient steps on the same nu-SVM's primal, each on all its rows.
    FedAvg and the best of FedAdam, FedYogi and FedAdagrad are tuned with hindsight. Each has 60
    settings of the step size in round t and the number of local steps, of which the best 10 play
    on after 30 rounds and the best 3 after 120; a wider search may do better. Only the normal is
    judged, the last or the mean of the later half, against an optimum that Flower cannot know.

    Tuning drives Flower's strategy classes in one process. The best settings then run as a Flower
    server and 8 client processes over gRPC, with telemetry off, in a network namespace that has
    only loopback. That needs Linux, and an environment of its own, whose Python is `--peer`:
    `python -m venv peer && peer/bin/pip install flwr==1.42.0 scikit-learn`.
    """
    header = ["Data", "Nashplane", "Strategy", "Step size, local steps"]
    header += ["Flower", "In one process", "Flower / ours"]
    yield header, (row for name in NUS for row in _rows(name, data, peer, cap))


if __name__ == "__main__":
    main(globals().values())

"""Flower on the nu-SVM's primal: tuned in process, then run with a real server and clients.

`benchmarks.flower` runs this module with another environment's Python, in a network namespace.
It must not import Nashplane.
"""

import json
import logging
import multiprocessing
import socket
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count, islice, product
from typing import Any, NamedTuple

import numpy as np

from benchmarks.data import load, skewed_sites

SITES, NEAR = 8, 1e-3
#: The second group is Flower's adaptive strategies.
GROUPS = (("FedAvg",), ("FedAdam", "FedYogi", "FedAdagrad"))
RATES, DECAYS, LOCAL_STEPS = 10 ** np.arange(-4, 0.6, 0.5), (0, 0.5, 1), (1, 5)
#: After each of these rounds, only so many of a strategy's settings play on.
SURVIVORS = {30: 10, 120: 3}
ADDRESS = "127.0.0.1:8080"


class Settings(NamedTuple):
    """The step size in round t is rate / t^decay: the clients' in FedAvg, else the server's."""

    strategy: str
    rate: float
    decay: float
    local_steps: int


def rows_of(name: str, folder: str) -> tuple[Any, np.ndarray, np.ndarray]:
    """The rows, standardised unless they are sparse, with each one's label and site."""
    X, y = load(name, folder)
    if isinstance(X, np.ndarray):
        X = (X - X.mean(axis=0, dtype=float)) / X.std(axis=0, dtype=float)
    return X, y, skewed_sites(y, SITES)


class Problem:
    """|w|^2/2 - nu rho + the mean of (rho - y (<x, w> + b))+. A model is (w, b, rho)."""

    def __init__(self, name: str, folder: str, nu: float, distance: float) -> None:
        X, y, sites = rows_of(name, folder)
        self.nu, self.distance, self.k = nu, distance, nu * len(y) / 2
        self.signed = X[y > 0], -X[y < 0]
        self.sites = [(X[sites == at], y[sites == at]) for at in range(SITES)]
        self.transposed = [rows.T for rows, _ in self.sites]
        self.sizes = np.bincount(sites)
        self.start = np.zeros(X.shape[1] + 2)

    def train(self, site: int, model: np.ndarray, rate: float, steps: int) -> np.ndarray:
        """A client's subgradient steps on all its rows."""
        X, y = self.sites[site]
        for _ in range(steps):
            w, b, rho = model[:-2], model[-2], model[-1]
            pull = y * (y * (X @ w + b) <= rho) / len(y)
            ends = -pull.sum(), pull @ y - self.nu
            model = model - rate * np.append(w - self.transposed[site] @ pull, ends)
        return model

    def shortfall(self, models: np.ndarray) -> float:
        """How far the margin is below the best, for the last normal or the later half's mean."""
        normals = models[-1, :-2], models[len(models) // 2 :, :-2].mean(axis=0)
        return 1 - max(0, *map(self._margin, normals)) / self.distance

    def _margin(self, w: np.ndarray) -> float:
        whole, total = int(self.k), 0.0
        for rows in self.signed:
            least = np.partition(rows @ w, whole)
            total += least[:whole].sum() + (self.k - whole) * least[whole]
        return float(np.nan_to_num(total / self.k / np.linalg.norm(w)))

    def outcome(self, models: np.ndarray) -> tuple[int, float]:
        """The first round that is near enough, or else the last, and the least shortfall."""
        least = 1.0
        for played in range(1, len(models) + 1):
            if (least := min(least, self.shortfall(models[:played]))) <= NEAR:
                break
        return played, least


def strategy_for(problem: Problem, settings: Settings, **more: Any) -> Any:
    """Flower's own strategy, which asks every client in every round."""
    from flwr.common import ndarrays_to_parameters
    from flwr.server import strategy as strategies

    def configure(played: int) -> dict[str, Any]:
        rate = float(settings.rate / played**settings.decay)
        if settings.strategy != "FedAvg":
            # These divide by the updates' size, so the clients' steps only have to be short.
            strategy.eta, rate = rate, min(rate, 0.01)
        return {"rate": rate, "steps": settings.local_steps}

    strategy = getattr(strategies, settings.strategy)(
        fraction_evaluate=0,
        min_fit_clients=SITES,
        min_available_clients=SITES,
        accept_failures=False,
        initial_parameters=ndarrays_to_parameters([problem.start]),
        on_fit_config_fn=configure,
        **({} if settings.strategy == "FedAvg" else {"tau": 1e-9}),
        **more,
    )
    return strategy


def in_process(problem: Problem, settings: Settings) -> Iterator[np.ndarray]:
    """Each round's model, with the clients' mean handed straight to the strategy."""
    from flwr.common import Code, FitRes, Status, ndarrays_to_parameters, parameters_to_ndarrays

    strategy, model = strategy_for(problem, settings), problem.start
    for played in count(1):
        config = strategy.on_fit_config_fn(played)
        updates = [problem.train(site, model, **config) for site in range(SITES)]
        mean = ndarrays_to_parameters([np.average(updates, 0, problem.sizes)])
        result = FitRes(Status(Code.OK, ""), mean, 1, {})
        (model,) = parameters_to_ndarrays(strategy.aggregate_fit(played, [(None, result)], [])[0])
        yield model


@dataclass
class Trial:
    """One choice of settings, and its models so far."""

    settings: Settings
    rounds: Iterator[np.ndarray]
    models: list[np.ndarray] = field(default_factory=list)

    def until(self, played: int) -> np.ndarray:
        self.models += islice(self.rounds, played - len(self.models))
        return np.array(self.models)


def tuned(problem: Problem, strategies: tuple[str, ...], cap: int) -> Trial:
    """The best of all settings of these strategies, by successive halving within each."""
    finalists = []
    for name in strategies:
        choices = (Settings(name, *each) for each in product(RATES, DECAYS, LOCAL_STEPS))
        trials = [Trial(each, in_process(problem, each)) for each in choices]
        for played, kept in SURVIVORS.items():
            trials = sorted(trials, key=lambda each: problem.shortfall(each.until(played)))[:kept]
        finalists += trials
    return min(finalists, key=lambda each: problem.outcome(each.until(cap)))


def _client(problem: Problem, site: int) -> None:
    from flwr.client import NumPyClient, start_client

    class Client(NumPyClient):
        def fit(self, parameters: list[np.ndarray], config: dict[str, Any]) -> tuple:
            return [problem.train(site, parameters[0], **config)], int(problem.sizes[site]), {}

    start_client(server_address=ADDRESS, client=Client().to_client(), insecure=True)


def _server(problem: Problem, settings: Settings, cap: int, results: Any) -> None:
    from flwr.server import ServerConfig, start_server

    models: list[np.ndarray] = []
    strategy = strategy_for(problem, settings, evaluate_fn=lambda _, new, __: models.extend(new))
    start_server(server_address=ADDRESS, config=ServerConfig(cap), strategy=strategy)
    results.put(np.array(models[1:]))


def over_grpc(problem: Problem, settings: Settings, cap: int) -> np.ndarray:
    """Each round's model, from a server and a client for each site, each in its own process."""
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    jobs = [(_server, settings, cap, results), *((_client, site) for site in range(SITES))]
    processes = [context.Process(target=job, args=(problem, *rest)) for job, *rest in jobs]
    for each in processes:
        each.start()
    try:
        return results.get(timeout=60 + cap)
    finally:
        for each in processes:
            each.kill()
            each.join()


def measure(name: str, folder: str, nu: float, distance: float, cap: int) -> Iterator[list]:
    """For each group: the best settings, their outcome over gRPC, and that in process."""
    if [interface for _, interface in socket.if_nameindex()] != ["lo"]:
        sys.exit("Flower may only run in a network namespace that has nothing but loopback")
    import flwr.client  # noqa: F401  It sets its log's level when it is imported.

    logging.getLogger("flwr").setLevel(logging.ERROR)
    problem = Problem(name, folder, nu, distance)
    for group in GROUPS:
        best = tuned(problem, group, cap)
        runs = over_grpc(problem, best.settings, cap), best.until(cap)
        yield [best.settings, *map(problem.outcome, runs)]


if __name__ == "__main__":
    np.seterr(all="ignore")  # Some settings diverge.
    print(json.dumps(list(measure(*json.loads(sys.argv[1])))))

"""What `nashplane solve` plays: its defaults, and one game for each pair of classes."""

import argparse
import sys
import warnings
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from nashplane.api import play
from nashplane.cli.exits import Exit
from nashplane.cli.progress import LiveProgress
from nashplane.cli.solve_flags import TOLERANCE
from nashplane.coordinator.artefacts import site_warnings
from nashplane.coordinator.match import Match
from nashplane.coordinator.pairs import pair_of
from nashplane.coordinator.ramp.result import RampResult
from nashplane.coordinator.result import Result, Status
from nashplane.errors import InputError
from nashplane.protocol.game import Category
from nashplane.spaces.base import Space

Trained = Result | RampResult
EXITS = {"overlapping": Exit.OVERLAPPING, "undecided": Exit.UNDECIDED}


def status_of(result: Trained) -> str:
    """The game's status, or "trained" for a descent on the ramp loss that came to its end."""
    if isinstance(result, Result):
        return result.status.value
    return "trained" if result.converged else Status.UNDECIDED.value


def exit_of(result: Trained) -> Exit:
    """A private run that ends has done its job, though it can certify nothing."""
    return Exit.OK if result.spend else EXITS.get(status_of(result), Exit.OK)


@dataclass(frozen=True)
class Training:
    """A finished run: a result for each pair of seats, the first of which is the positive one."""

    names: list[str]
    classes: list[Any]
    rows: list[int | None]
    columns: tuple[str, ...]
    categories: tuple[Category, ...]
    dimension: int
    results: dict[tuple[int, int], Trained]
    #: Over all pairs, with the handshake that they share.
    rounds: int
    warnings: list[str]
    #: Whether the columns were standardised without the user's asking.
    standardized_by_default: bool

    @property
    def worst(self) -> Trained:
        """The result that decides the exit code."""
        order = [Exit.OVERLAPPING, Exit.UNDECIDED, Exit.OK]
        return min(self.results.values(), key=lambda result: order.index(exit_of(result)))

    @property
    def has_classifier(self) -> bool:
        """Whether every pair gave a plane that is worth saving."""
        found = all(result.coef is not None for result in self.results.values())
        return found and exit_of(self.worst) != Exit.OVERLAPPING

    def save(self, path: str) -> None:
        """Write the model."""
        from nashplane.models.document import Model, Plane

        results, space = self.results, self.worst.space
        scale: Any = self.worst.scale
        if not all(np.array_equal(scale, result.scale) for result in results.values()):  # type: ignore[arg-type]
            # A robust radius needs one unit for all planes.
            results = {pair: replace(result, scale=None) for pair, result in results.items()}
        planes = [Plane.of(result, *pair) for pair, result in results.items()]
        model = Model.assemble(
            planes, self.classes, space, self.columns, self.categories, self.warnings
        )
        model.write(path)


def train(
    match: Match, classes: list[Any], space: Space, args: argparse.Namespace, live: LiveProgress
) -> Training:
    """Play every pair of the match's players, as the flags say."""
    pairs = list(combinations(range(len(classes)), 2))
    if args.report and len(pairs) > 1:
        raise InputError("--report replays one game, so it needs exactly two classes")
    allowances: list[Any] = [None] * len(pairs)
    found = site_warnings(match)
    for warning in found:
        print(f"warning: {warning}", file=sys.stderr)
    if match.is_private:
        from nashplane.coordinator.private import announce, pair_allowances

        allowances = pair_allowances(pairs, args.allowance)
        print(announce(match, args.allowance), file=sys.stderr, flush=True)
    elif args.allowance is not None:
        raise InputError("--allowance is for private holders, and these players answer exactly")
    is_named = args.nu not in (None, "auto") or args.hard_margin
    is_named |= any(each is not None for each in (args.C, args.p, args.space, args.alpha))
    is_named |= args.loss == "ramp" and args.radius is not None
    by_default = args.standardize is None and match.has_rows and not is_named
    standardize = bool(by_default or args.standardize)
    results = {}
    for number, (pair, allowance) in enumerate(zip(pairs, allowances, strict=True), 1):
        live.start_pair(number, len(pairs))
        try:
            game = pair_of(match, pair, live.on_round)
            results[pair] = _play(game, space, args, standardize, allowance)
        except InputError as error:
            if len(pairs) > 1:
                error.add_note(f"{classes[pair[0]]} against {classes[pair[1]]}")
            raise
    return Training(
        match.names,
        classes,
        [each.rows for each in match.descriptions],
        match.columns,
        match.categories,
        match.dimension,
        results,
        sum(each.rounds for each in results.values()) + match.exchange.rounds * (len(pairs) > 1),
        found,
        by_default,
    )


def _play(
    match: Match, space: Space, args: argparse.Namespace, standardize: bool, allowance: Any
) -> Trained:
    with warnings.catch_warnings():
        # The announcement has said so already.
        warnings.filterwarnings("ignore", "the classes are too small")
        if args.loss == "ramp":
            from nashplane.coordinator.ramp.training import train as train_ramp

            names = ("radius", "alpha", "sigma", "solver", "restarts", "seed", "tol")
            given = {name: value for name in names if (value := getattr(args, name)) is not None}
            return train_ramp(match, space, standardize=standardize, allowance=allowance, **given)
        if args.hard_margin and match.is_private:
            raise InputError("a hard margin cannot be private: its answers are single rows")
        nu = args.nu
        if nu is None and args.C is None and match.has_rows and not args.hard_margin:
            nu = "auto"
        strategy, tol = args.strategy or "fan", TOLERANCE if args.tol is None else args.tol
        return play(match, space, nu, args.C, standardize, strategy, tol, allowance)

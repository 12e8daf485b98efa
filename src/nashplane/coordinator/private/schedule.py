"""How a private run divides its allowance over its rounds."""

from dataclasses import dataclass

import numpy as np

from nashplane.coordinator.private.progress import ERRORS, Progress, Step
from nashplane.coordinator.private.spending import LEAST_PART

# A given nu is tried with the first part of what is left, and the second counts the plane's errors.
TRIAL_PART, ERRORS_PART = 0.3, 0.02
OPENING_ROUNDS = 8
# A descent needs at least this many rounds to settle at a given nu.
STEERED_ROUNDS = 30
# Up to this signal the game makes the best use of the whole allowance. Beyond it the game's own
# error outweighs the noise, and the surplus does more in a descent.
GAME_SIGNAL = 75.0
# A descent is better too if the hulls only part when k is this share of the smaller class. The
# classes then overlap so much that the midpoint is a poor threshold.
DEEP_TAIL = 0.75


@dataclass(frozen=True)
class Schedule:
    """The rounds for the ramp loss, or for the game at a given nu or at one that it finds.

    `noise` is what divides the smaller class's size to give the signal. A given nu is raised if
    the hulls overlap at it, unless it is `fixed`, as in a checkpoint of version 1.
    """

    noise: float
    is_ramp: bool
    fixed: bool = False

    def next_steps(self, progress: Progress, rounds_left: float) -> list[Step]:
        """The next phase: whitening, the opening game, or all the rest. Empty at the end."""
        left, game, k = progress.left, progress.game, progress.given_k
        if (
            not progress.overlaps
            and not progress.position
            and (steps := progress.steps[len(progress.asked) :])
        ):
            return [Step(*each) for each in steps]
        signal = float(progress.sizes.min() / self.noise)
        bought = int(np.clip(3 * signal**0.4, 12, 60))

        def evenly(rounds: int, step: Step) -> list[Step]:
            rounds = int(min(rounds, rounds_left, step.part / LEAST_PART))
            return [step._replace(part=step.part / rounds) for _ in range(rounds)]

        if self.is_ramp:
            # The game is skipped, since wrong labels mislead its plane.
            return evenly(bought, Step("ramp", left))
        if progress.descends:
            if k:
                return evenly(max(bought, STEERED_ROUNDS), Step("tail", left))
            return evenly(bought, Step("hinge", left))
        if k and not progress.overlaps:
            rounds = max(2 * OPENING_ROUNDS, bought)
            if self.fixed or game is not None or rounds_left < 2 * rounds:
                return evenly(rounds, Step("extreme", left, k, fixed=True))
            trial = evenly(2 * OPENING_ROUNDS, Step("extreme", TRIAL_PART * left, k, fixed=True))
            return [*trial, Step(ERRORS, ERRORS_PART * left)]
        if game is None:
            part = float(np.clip(0.5 * (GAME_SIGNAL / signal) ** 2, 0.15, 0.5) * left)
            rounds = int(min(2 * OPENING_ROUNDS, rounds_left)) // 2
            return evenly(rounds, Step("extreme", part, k or 1))
        if signal <= GAME_SIGNAL and game.k < DEEP_TAIL * progress.sizes.min():
            return evenly(OPENING_ROUNDS, Step("extreme", left, k or 1))
        return evenly(bought, Step("hinge", left))

"""What the noisy answers of a run have shown so far.

It follows from the questions and answers alone, whichever release chose those questions. That is
how a run goes on from a checkpoint.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.private.moves import SIGMAS, NoisyDescent, NoisyGame, Position
from nashplane.coordinator.private.whitening import MEANS, Steps, Whitening
from nashplane.protocol.private import Release
from nashplane.protocol.scores import Histogram

Paid = Release | Histogram
#: The step that counts the rows on each side of the plane.
ERRORS = "errors"
# A plane that parts the hulls errs on fewer than k rows of each class, and usually on half as many.
K_PER_ERROR = 1.5
# A smoothed margin never holds a whole class, so it is steered to at most this share of one.
DEEPEST_TAIL = 0.8
# A steered k that ends more than this factor above the given one was out of reach.
RAISED = 1.1


def step_name(question: Paid) -> str:
    """The statistic of the step that asks this question."""
    if isinstance(question, Histogram):
        return ERRORS
    return MEANS[0] if question.statistic == "sum" and question.apart else question.statistic


class Step(NamedTuple):
    """A round to play: its statistic, its part of the allowance, and the k of a game's round.

    The k is steered, but not below `k`, unless it is `fixed` there.
    """

    statistic: str
    part: float
    k: float = 1.0
    fixed: bool = False


@dataclass(frozen=True)
class Progress:
    """The classes' sizes, the whitened coordinates, the plane, and the allowance that is left.

    A size in `counted` is only an upper limit until its holder has been asked for a noisy count.
    `nu` is the one that was given, if any. The `steps` whiten the rows. A run that `descends` plays
    no game: extreme points do not add up over sites, and do less well among a kernel's features.
    `overlaps` says that the errors were too many for the k that was tried.
    """

    sizes: Floats
    frame: Whitening
    steps: Steps
    counted: tuple[bool, ...] = ()
    descends: bool = False
    nu: float | None = None
    game: NoisyGame | None = None
    descent: NoisyDescent | None = None
    asked: tuple[Paid, ...] = ()
    left: float = 1.0
    overlaps: bool = False

    @property
    def position(self) -> Position | None:
        """The plane, once there is one."""
        moves = self.descent or self.game
        return moves.position if moves else None

    @property
    def given_k(self) -> float | None:
        """The k of the given nu, as far as the smaller class allows."""
        sizes = self.sizes
        return self.nu and max(float(min(self.nu * sizes.sum() / 2, sizes.min())), 1.0)

    @property
    def played_k(self) -> float | None:
        """The given k, or a larger one if the hulls overlap at it. A plain descent has none."""
        given = self.given_k
        if self.game is not None:
            return given if given and not self.overlaps else max(self.game.k, given or 1)
        if not (given and self.descent and self.descent.inside):
            return None
        found = min(self.descent.rows_inside / 2, float(self.sizes.min()))
        return found if found > RAISED * given else min(given, self._deepest_k)

    @property
    def _deepest_k(self) -> float:
        return DEEPEST_TAIL * float(self.sizes.min())

    def question(self, step: Step) -> Paid:
        """What to ask the first holder. Its share is a part of the allowance."""
        part = min(step.part, self.left)
        if step.statistic == "extreme":
            k = step.k if step.fixed else max(step.k, self._game.k)
            return self._game.question(self.frame, part, k)
        if step.statistic == ERRORS:
            position = self._game.position
            plane = self.frame.classifier(position.normal, position.offset)
            return Histogram(*plane, np.zeros(1), part)
        if step.statistic in SIGMAS:
            return self._descent.question(self.frame, part, step.statistic)
        return self.frame.question(step.statistic, part)

    def asking(self, asked: Paid) -> "Progress":
        """The progress moved to where a checkpoint's question was asked."""
        if isinstance(asked, Histogram):
            return self
        moved = replace(self, frame=self.frame.seen_through(asked.view))
        if asked.statistic == "extreme":
            return replace(moved, game=moved._game.asking(moved.frame, asked))
        if asked.statistic in SIGMAS:
            return replace(moved, descent=moved._descent.asking(moved.frame, asked))
        return moved

    def after(self, asked: Paid, answers: Floats, noise: float) -> "Progress":
        """The progress once the two classes have sent these answers, with this noise in all."""
        paid = replace(self, asked=(*self.asked, asked), left=self.left - (asked.share or 0))
        if isinstance(asked, Histogram):
            errors = math.sqrt(max(answers[0, 0], 0) * max(answers[1, -1], 0))
            is_usable = K_PER_ERROR * errors <= getattr(self.asked[-1], "k", math.inf)
            # Where the hulls overlap the game's plane is worthless, so it starts again.
            return paid if is_usable else replace(paid, overlaps=True, game=None)
        if asked.statistic == "count":
            counts = np.clip(answers[:, 0], 1, self.sizes)
            return replace(paid, sizes=np.where(self.counted, counts, self.sizes))
        if asked.statistic == "extreme":
            smaller = float(self.sizes.min())
            return replace(
                paid, game=self._game.after(self.frame, asked.k, answers, noise, smaller)
            )
        if asked.statistic == "tail":
            wanted = 2 * min(self.given_k or 1, self._deepest_k)
            descent = self._descent.after_tail(self.frame, asked.sigma, answers, noise, wanted)
            return replace(paid, descent=descent)
        if asked.statistic in SIGMAS:
            return replace(
                paid, descent=self._descent.after(self.frame, asked.sigma, answers, noise)
            )
        return replace(paid, frame=self.frame.after(asked, answers, noise, self.sizes))

    @property
    def _game(self) -> NoisyGame:
        return self.game or NoisyGame.opening(self.frame, float(self.sizes.min()))

    @property
    def _descent(self) -> NoisyDescent:
        start = NoisyDescent.over_teams if self.descends else NoisyDescent.starting_at
        return self.descent or start(self._game.position)

"""The kinds of run that a study can be a grid of."""

from nashplane.studies.experiments.base import Run
from nashplane.studies.experiments.game import GameRun
from nashplane.studies.experiments.lying import LyingRun
from nashplane.studies.experiments.privacy import PrivacyRun
from nashplane.studies.experiments.wasserstein import FlipsRun, MinimiserRun

EXPERIMENTS: dict[str, type[Run]] = {
    "game": GameRun,
    "lying": LyingRun,
    "privacy": PrivacyRun,
    "minimisers": MinimiserRun,
    "flips": FlipsRun,
}

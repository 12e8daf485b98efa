"""Play against holders who answer with noise: find a scale, play the game, refine the plane."""

from nashplane.coordinator.private.play import play_privately, train_ramp_privately
from nashplane.coordinator.private.spending import (
    SmallDataWarning,
    announce,
    pair_allowances,
    shares,
    spends,
)

__all__ = [
    "SmallDataWarning",
    "announce",
    "pair_allowances",
    "play_privately",
    "shares",
    "spends",
    "train_ramp_privately",
]

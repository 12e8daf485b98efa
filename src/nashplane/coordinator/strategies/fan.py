"""The default strategy: a double-oracle method that sends a fan of hyperplanes each round."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nashplane.coordinator.game import Game
from nashplane.coordinator.strategies.bundle import Bundle
from nashplane.geometry.proximal import proximal_normals
from nashplane.protocol.game import MAX_CURVED_DIMENSION
from nashplane.spaces.lp import Lp


@dataclass(frozen=True)
class Fan:
    """Up to `width` normals a round. A fan of one without curvature is Wolfe's algorithm."""

    width: int = 16
    curvature: bool = True
    responses: bool = True

    def play(self, game: Game) -> Iterator[None]:
        bundle = Bundle(game, 5)
        anchor = game.means[0] - game.means[1]
        curved = self.curvature and isinstance(game.space, Lp)
        curved = curved and game.dimension <= MAX_CURVED_DIMENSION
        center, merit = game.pair.normal, -np.inf
        normals = center[None] if game.opening.normal is None else game.opening.normal[None]
        while True:
            first, second = game.extremes(normals, curved)
            units = normals / game.space.dual_norms(normals)[:, None]
            widths = np.einsum("ij,ij->i", first.points - second.points, units)
            merits = np.where(widths > 0, widths, widths / np.maximum(units @ anchor, 1e-100))
            if merits.max() > merit:
                center, merit = units[merits.argmax()], merits.max()
                game.opening.normal = center
            yield
            bundle.add(first.points, second.points)
            toward = bundle.solve(center)
            yield
            bends = [each.curvature for each in (first, second) if each.curvature is not None]
            count = self.width // 2 if bends else 0
            line = np.geomspace(1, 0.02, self.width - count)[:, None]
            normals = center + line * (toward - center)
            normals[0] = game.pair.normal
            if count:
                assert isinstance(game.space, Lp)
                bend = sum(bends)
                bend += np.diag(1e-9 * bend.diagonal() + 1e-12 * game.frame.reach**2 + 1e-100)
                steps = np.geomspace(1, 30, count)
                stepped, weights, _ = proximal_normals(
                    game.space,
                    bundle.atoms,
                    bundle.groups,
                    bundle.weights[1],
                    center,
                    max(merit, 0),
                    bend,
                    anchor,
                    steps,
                )
                bundle.weights[1] = weights[0]
                bundle.touch(weights)
                normals = np.vstack([stepped, normals])

"""The handshake: players who have described themselves and agree on their coordinates."""

from dataclasses import dataclass, replace

import numpy as np

from nashplane.arrays import Floats
from nashplane.columns.dataframes import is_shuffled_numbering
from nashplane.columns.schema import Schema
from nashplane.coordinator.exchange import Exchange, OutOfRoundsError
from nashplane.errors import InputError, RefusedError
from nashplane.pooling import pool
from nashplane.protocol.game import Describe, Description, Moments
from nashplane.rounding import SUM_ERROR, constant_columns


@dataclass(frozen=True)
class Match:
    """Players that are ready to play. `descriptions` are in the joint `columns`."""

    exchange: Exchange
    descriptions: tuple[Description, ...]
    dimension: int
    schema: Schema
    #: Where these players stand among all of a run's.
    seats: tuple[int, ...] = ()

    @property
    def names(self) -> list[str]:
        return [player.name for player in self.exchange.players]

    @property
    def columns(self) -> tuple[str, ...]:
        return self.schema.columns

    @property
    def is_private(self) -> bool:
        """Whether any holder answers only with noise."""
        return any(each.policy is not None for each in self.descriptions)

    @property
    def has_rows(self) -> bool:
        """Whether every player holds a class of rows."""
        return all(each.rows is not None for each in self.descriptions)

    def serves(self, question: type) -> bool:
        """Whether every player answers this type of question."""
        return all(question.__name__ in each.serves for each in self.descriptions)

    def weights(self, purpose: str) -> list[float]:
        """Each class's number of rows, or their total weight."""
        for name, each in zip(self.names, self.descriptions, strict=True):
            if each.weight is None:
                raise InputError(f"{purpose} needs classes of rows, and {name} holds another set")
        return [each.weight or 0.0 for each in self.descriptions]

    def moments(self) -> list[Moments]:
        """Each player's exact moments."""
        for name, each in zip(self.names, self.descriptions, strict=True):
            if each.moments is None:
                raise RefusedError(f"{name} does not give exact answers")
        return [each.moments for each in self.descriptions if each.moments is not None]

    def joint_scale(self) -> Floats:
        """Each column's standard deviation over the rows of all classes.

        A constant column has a scale of 1, or as much more as makes its rounding negligible.
        """
        weights, moments = np.array(self.weights("standardising")), self.moments()
        scale = pool(moments, weights / weights.sum()).deviation
        # The box around uncertain rows is wider than the rows.
        ranges = [
            (own.mean - own.deviation, own.mean + own.deviation)
            if each.uncertain and own.deviation is not None
            else (own.low, own.high)
            for each, own in zip(self.descriptions, moments, strict=True)
        ]
        constant = constant_columns(ranges)
        rounding = np.ptp(np.array(ranges)[..., constant], axis=(0, 1))
        scale[constant] = np.maximum(1.0, rounding / SUM_ERROR)
        return np.where(scale > 0, scale, 1.0)


def handshake(exchange: Exchange, fingerprint: bool = False) -> Match:
    """Describe the players; once more if one must learn the dimension or the column order."""
    names = [player.name for player in exchange.players]
    descriptions = exchange.round([Describe(None, fingerprint)] * len(names), Description)
    seen: dict[str, str] = {}
    for name, each in zip(names, descriptions, strict=True):
        if each.instance in seen:
            raise InputError(f"{seen[each.instance]} and {name} are the same player")
        seen[each.instance or name] = name
    schema = Schema.joint(names, descriptions)
    columns = schema.columns
    # A player with no names may hold a frame that pandas numbered, and then follows the numbers.
    settled = [columns] if is_shuffled_numbering(columns) else [columns, ()]
    exchange.columns = [() if each.columns in settled else columns for each in descriptions]
    sizes = [len(columns) if each.columns else each.dimension for each in descriptions]
    known = {size for size in sizes if size is not None}
    if len(known) > 1:
        told = ", ".join(f"{name} has {size}" for name, size in zip(names, sizes, strict=True))
        raise InputError(f"the dimensions differ: {told}")
    if not known:
        raise InputError("the dimension is unknown: give at least one of the sets a center")
    dimension = known.pop()
    if None in sizes or any(exchange.columns):
        try:
            again = exchange.round([Describe(dimension)] * len(names), Description)
        except OutOfRoundsError:
            raise InputError("max_rounds must be at least 2 to set these players up") from None
        descriptions = [
            replace(new, fingerprint=old.fingerprint)
            for old, new in zip(descriptions, again, strict=True)
        ]
    return Match(exchange, tuple(descriptions), dimension, schema)

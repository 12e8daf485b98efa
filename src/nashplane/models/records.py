"""The parts of a model file: its norm, and each plane with its evidence."""

from dataclasses import asdict
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from nashplane.coordinator.result import Result
from nashplane.errors import InputError
from nashplane.models.preparation import dual_norm_of

SETTINGS = ("nu", "C", "loss", "sigma", "radius", "alpha", "worst_case_error", "training_error")

Numbers = list[FiniteFloat]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="strings")


class Norm(Record):
    """A space by its name and arguments. An infinite one is the string "Infinity"."""

    name: str
    parameters: dict[str, float | list[float] | list[list[float]]] = {}


class Certificate(Record):
    """How an exact game ended, and its bounds on the distance between the two sets."""

    status: str
    lower: float
    upper: float


class Spent(Record):
    """What training took of one private holder's budget."""

    epsilon: float
    delta: float
    budget: float


class Hyperplane(Record):
    """The score <x, coef> + intercept, which is above zero for the class at `positive`.

    A row's distance from the plane is its score over `dual_norm`, in the model's space and with
    each column divided by its `scale`. Each of `resamples` is a bootstrap's `coef` and `intercept`.
    """

    positive: int
    negative: int
    coef: list[FiniteFloat] = Field(min_length=1)
    intercept: FiniteFloat
    dual_norm: float = Field(ge=0)
    scale: list[FiniteFloat] | None = None
    certificate: Certificate | None = None
    spend: list[Spent | None] = []
    training: dict[str, int | float | str] = {}
    resamples: list[Numbers] = []

    @classmethod
    def of(cls, result: Result, positive: int = 0, negative: int = 1) -> Self:
        """The classifier of a result. Its points and rounds, which can hold rows, stay behind."""
        if result.coef is None or result.intercept is None:
            raise InputError(f"there is no classifier to save: {result.reason}")
        certificate = None
        if result.upper is not None:
            certificate = Certificate.model_validate(result, from_attributes=True)
        settings = {name: getattr(result, name) for name in ("rounds", "margin", *SETTINGS)}
        return cls(
            positive=positive,
            negative=negative,
            coef=result.coef.tolist(),
            intercept=result.intercept,
            dual_norm=dual_norm_of(result),
            scale=as_lists(result.scale),
            certificate=certificate,
            spend=[Spent(**asdict(each)) if each else None for each in result.spend],
            training={name: value for name, value in settings.items() if value is not None},
            resamples=as_lists(result.resamples) or [],
        )


def as_lists(values: Any) -> Any:
    """Arrays as JSON holds them."""
    return None if values is None else np.asarray(values).tolist()

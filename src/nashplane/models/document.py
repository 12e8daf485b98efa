"""The model file: one small versioned JSON document. docs/files.md describes its fields."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property
from os import PathLike
from os.path import isfile
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError, model_validator

from nashplane.columns.schema import Schema
from nashplane.coordinator.result import Result
from nashplane.errors import InputError
from nashplane.models.calibration import Calibration
from nashplane.models.scorer import Classifier, Scorer, class_pairs
from nashplane.protocol.game import Category, Parameter, SpaceSpec
from nashplane.spaces.base import Space
from nashplane.storage import write_atomically
from nashplane.tables.options import MAX_CLASSES

FORMAT = "nashplane-model"
VERSION = 1
MAX_BYTES = 1 << 28
SETTINGS = ("nu", "C", "loss", "sigma", "radius", "alpha", "worst_case_error", "training_error")

Label = str | int | float | bool


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="strings")


class _Stamp(_Record):
    format: Literal["nashplane-model"]
    version: int


class Norm(_Record):
    """A space by its name and arguments. An infinite one is the string "Infinity"."""

    name: str
    parameters: dict[str, float | list[float] | list[list[float]]] = {}


class Certificate(_Record):
    """How an exact game ended, and its bounds on the distance between the two sets."""

    status: str
    lower: float
    upper: float


class Spent(_Record):
    """What training took of one private holder's budget."""

    epsilon: float
    delta: float
    budget: float


class Hyperplane(_Record):
    """The score <x, coef> + intercept, which is above zero for the class at `positive`.

    A row's distance from the plane is its score over `dual_norm`, in the model's space and with
    each column divided by its `scale`.
    """

    positive: int
    negative: int
    coef: list[FiniteFloat] = Field(min_length=1)
    intercept: FiniteFloat
    dual_norm: FiniteFloat = Field(ge=0)
    scale: list[FiniteFloat] | None = None
    certificate: Certificate | None = None
    spend: list[Spent | None] = []
    training: dict[str, int | float | str] = {}

    @classmethod
    def of(cls, result: Result, positive: int = 0, negative: int = 1) -> Self:
        """The classifier of a result. Its points and rounds, which can hold rows, stay behind."""
        if result.coef is None or result.intercept is None:
            raise InputError(f"there is no classifier to save: {result.reason}")
        certificate = None
        if result.upper is not None:
            certificate = Certificate.model_validate(result, from_attributes=True)
        settings = {name: getattr(result, name) for name in ("rounds", "margin", *SETTINGS)}
        scale = result.scale
        return cls(
            positive=positive,
            negative=negative,
            coef=result.coef.tolist(),
            intercept=result.intercept,
            dual_norm=result.space.dual_norm(result.coef if scale is None else result.coef * scale),
            scale=None if scale is None else scale.tolist(),
            certificate=certificate,
            spend=[Spent(**asdict(each)) if each else None for each in result.spend],
            training={name: value for name, value in settings.items() if value is not None},
        )


class Model(_Record, Classifier):
    """A trained classifier, as `fit` returns it and a model file stores it. It holds no rows.

    Attributes
    ----------
    format, version : str, int
        What kind of file this is, and which version of it.
    classes : list
        The classes' names. Of two, the first is the positive one.
    columns : list of str
        The coordinates, or [] where columns are matched by position.
    categories : dict
        Each text column's values. Each value is a coordinate, named `column=value`.
    space : Norm
        The norm in which margins and robust radii are measured.
    planes : list of Hyperplane
        One for each pair of classes, with its certificate or its privacy spend.
    calibration : Calibration or None
        From scores to probabilities, once `nashplane evaluate --calibrate` has stored it.
    warnings : list of str
        What training said about the columns.
    results : tuple of Result
        Each plane's result, if the model was trained in this process. They are never saved.

    Examples
    --------
    >>> from nashplane import Hull, fit
    >>> model = fit({"right": Hull([[2, 0], [3, 1]]), "left": Hull([[-2, 0], [-3, 1]])}, hard=True)
    >>> print(model.predict([[1, 0], [-4, 0]]), model.decision_function([[1, 0]]).round(3))
    ['right' 'left'] [0.5]
    """

    format: str = FORMAT
    version: int = VERSION
    classes: list[Label] = Field(min_length=2, max_length=MAX_CLASSES)
    columns: list[str] = []
    categories: dict[str, list[str]] = {}
    space: Norm
    planes: list[Hyperplane]
    calibration: Calibration | None = None
    warnings: list[str] = []

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        pairs = sorted(tuple(sorted(pair)) for pair in self.pairs)
        if pairs != class_pairs(len(self.classes)):
            raise ValueError("there must be one plane for each pair of classes")
        if len(set(self.classes)) < len(self.classes):
            raise ValueError("two classes have the same name")
        if len({isinstance(label, str) for label in self.classes}) > 1:
            raise ValueError("the classes must be all text or all numbers")
        sizes = {len(part) for plane in self.planes for part in (plane.coef, plane.scale) if part}
        if sizes != {len(self.columns) or self.dimension}:
            raise ValueError("the planes and the columns differ in length")
        schema = self._schema()
        rebuilt = Schema.from_inputs(schema.inputs, schema.categories)
        if rebuilt != schema or not set(schema.text) <= set(schema.inputs):
            raise ValueError("the categories do not fit the columns")
        if self.calibration and len(self.classes) > 2:
            raise ValueError("only a model of two classes has a calibration")
        return self

    @classmethod
    def of(cls, result: Result, classes: Sequence[Label] = (1, -1)) -> Self:
        """The model of one result.

        Parameters
        ----------
        result : Result
            A result that has a classifier.
        classes : pair of labels
            The first player's class, then the second's.
        """
        return cls.assemble({(0, 1): result}, classes)

    @classmethod
    def assemble(
        cls,
        results: Mapping[tuple[int, int], Result],
        classes: Sequence[Label],
        warnings: Sequence[str] = (),
    ) -> Self:
        """The model of one run's results, by their positive and negative class."""
        shared = next(iter(results.values()))
        spec = shared.space.spec()
        parameters = {each.name: each.value.tolist() for each in spec.parameters}
        model = cls(
            classes=list(classes),
            columns=list(shared.columns),
            categories={each.column: list(each.values) for each in shared.categories},
            space=Norm(name=spec.name, parameters=parameters),
            planes=[Hyperplane.of(result, *pair) for pair, result in results.items()],
            warnings=list(warnings),
        )
        vars(model)["results"] = tuple(results.values())
        return model

    @cached_property
    def results(self) -> tuple[Result, ...]:
        """Each plane's result, if the model was trained in this process. They are never saved."""
        return ()

    @classmethod
    def read(cls, path: str | PathLike[str]) -> Self:
        """The model in a file of this release or an earlier one.

        Parameters
        ----------
        path : path
            The model file.
        """
        with open(path, "rb") as file:
            text = file.read(MAX_BYTES + 1).removeprefix(b"\xef\xbb\xbf")
        if len(text) > MAX_BYTES:
            raise InputError(f"{path} exceeds a model's limit of {MAX_BYTES >> 20} MiB")
        try:
            version = _Stamp.model_validate_json(text).version
        except ValidationError:
            raise InputError(f"{path} is not a Nashplane model, or is cut short") from None
        if version > VERSION:
            raise InputError(
                f"{path} is a model of version {version}, and this release reads up to version "
                f"{VERSION}: upgrade Nashplane"
            )
        try:
            return cls.model_validate_json(text)
        except ValidationError as error:
            first = error.errors()[0]
            field = ".".join(map(str, first["loc"]))
            cause = f"{field}: {first['msg']}" if field else first["msg"]
            raise InputError(f"{path} is a damaged model: {cause}") from None

    def write(self, path: str | PathLike[str]) -> None:
        """Save the model as JSON.

        Parameters
        ----------
        path : path
            The file, which is replaced in one step.
        """
        write_atomically(path, self.model_dump_json(indent=1).encode() + b"\n")

    @property
    def dimension(self) -> int:
        return len(self.planes[0].coef)

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """Each plane's positive and negative class."""
        return [(plane.positive, plane.negative) for plane in self.planes]

    def scorer(self) -> Scorer:
        planes = sorted(self.planes, key=lambda plane: sorted((plane.positive, plane.negative)))
        signs = np.sign([plane.negative - plane.positive for plane in planes])
        return Scorer(
            self._schema(),
            np.array(self.classes),
            signs[:, None] * np.array([plane.coef for plane in planes]),
            signs * np.array([plane.intercept for plane in planes]),
            np.array([plane.dual_norm for plane in planes]),
        )

    def _schema(self) -> Schema:
        text = (Category(name, tuple(values)) for name, values in self.categories.items())
        return Schema(tuple(self.columns), tuple(text))

    def norm(self, installed: Sequence[Space] = ()) -> Space:
        """The model's space. A user's own must be among `installed`."""
        from nashplane.spaces.specs import space_from_spec  # Here for start-up time.

        given: dict[str, Any] = self.space.parameters
        parameters = tuple(Parameter(name, np.array(value)) for name, value in given.items())
        return space_from_spec(SpaceSpec(self.space.name, parameters), installed, self.dimension)


def irreplaceable(path: str | PathLike[str]) -> Model | None:
    """The model in a file, if a privacy budget paid for it."""
    with suppress(InputError, OSError):
        model = Model.read(path) if isfile(path) else None
        if model and any(any(plane.spend) for plane in model.planes):
            return model
    return None

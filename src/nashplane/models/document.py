"""The model file: one small versioned JSON document. docs/models.md describes its fields."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from os import PathLike
from os.path import isfile
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from pydantic import Field, ValidationError, model_validator

from nashplane.arrays import Floats
from nashplane.columns.schema import Schema
from nashplane.columns.study import StudySchema
from nashplane.coordinator.result import Result
from nashplane.errors import InputError
from nashplane.models.calibration import Calibration
from nashplane.models.preparation import Preparation
from nashplane.models.records import Hyperplane, Norm, Numbers, Record, as_lists
from nashplane.models.scorer import Classifier, Scorer, class_pairs
from nashplane.models.threshold import Threshold
from nashplane.models.training_rows import digests, usual_range
from nashplane.protocol.features import FeatureMap
from nashplane.protocol.game import Category, Parameter, SpaceSpec
from nashplane.protocol.view import Split
from nashplane.spaces.base import Space
from nashplane.storage import write_atomically
from nashplane.tables.options import MAX_CLASSES

if TYPE_CHECKING:
    from nashplane.coordinator.match import Match

FORMAT = "nashplane-model"
VERSION = 2
MAX_BYTES = 1 << 28

Label = str | int | float | bool


class _Stamp(Record):
    format: Literal["nashplane-model"]
    version: int


class Model(Record, Classifier):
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
    places : list of int
        The numbers of the columns that training took from a file with no header.
    study : dict or None
        The schema that the sites shared.
    fill : list of float or None
        What stands in a gap, for each coordinate. Without it, gaps are refused.
    clamp : pair of lists, or None
        The least and the greatest value of each coordinate, to which private training brought it.
    features : dict or None
        The feature map of a curved boundary. The planes are then in its coordinates.
    center, spread : list of float or None
        Each coordinate's mean and standard deviation over the training rows of all classes.
    usual : pair of lists, or None
        For each coordinate, the range outside which a value is far from the training rows.
    space : Norm
        The norm in which margins and robust radii are measured.
    planes : list of Hyperplane
        One for each pair of classes, with its certificate or its privacy spend.
    calibration : Calibration or None
        From scores to probabilities, once `nashplane evaluate --calibrate` has stored it.
    threshold : Threshold or None
        One that was chosen. The default is a score of 0 or, if calibrated, a probability of 0.5.
    holdout : Split or None
        Which rows the sites kept out of training.
    trained_on : list of str
        Digests by which evaluation knows the training rows again.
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
    columns: list[str] = Field(default_factory=list)
    categories: dict[str, list[str]] = Field(default_factory=dict)
    places: list[int] = Field(default_factory=list)
    study: dict[str, Any] | None = None
    fill: Numbers | None = None
    clamp: tuple[Numbers, Numbers] | None = None
    features: dict[str, Any] | None = None
    center: Numbers | None = None
    spread: Numbers | None = None
    usual: tuple[list[float], list[float]] | None = None
    space: Norm
    planes: list[Hyperplane]
    calibration: Calibration | None = None
    threshold: Threshold | None = None
    holdout: Split | None = None
    trained_on: list[str] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)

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
        sizes |= {len(each) - 1 for plane in self.planes for each in plane.resamples}
        if sizes != {self.feature_map.n_features if self.feature_map else self.dimension}:
            raise ValueError("the planes and the columns differ in length")
        lists: list[Any] = [self.columns or None, self.places or None, self.fill]
        lists += [self.center, self.spread, *(self.clamp or ()), *(self.usual or ())]
        if any(each is not None and len(each) != self.dimension for each in lists):
            raise ValueError("the columns and the values for each of them differ in length")
        if self.clamp and np.greater(*self.clamp).any():
            raise ValueError("the clamp's least value exceeds its greatest")
        schema = self._schema()
        rebuilt = Schema.from_inputs(schema.inputs, schema.categories)
        if rebuilt != schema or not set(schema.text) <= set(schema.inputs):
            raise ValueError("the categories do not fit the columns")
        if (self.calibration or self.threshold) and len(self.classes) > 2:
            raise ValueError("only a model of two classes has a calibration or a threshold")
        self.scorer()  # Checks the study's schema and the threshold.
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
        match: "Match | None" = None,
    ) -> Self:
        """The model of one run's results, by their positive and negative class.

        `match` has the training rows' holders, with gaps filled and before any feature map.
        """
        shared = next(iter(results.values()))
        spec = shared.space.spec()
        parameters = {each.name: each.value.tolist() for each in spec.parameters}
        center, spread = shared.center, shared.spread
        remembered: dict[str, Any] = {}
        if center is not None and spread is not None:
            remembered["usual"] = usual_range(center, spread, match).tolist()
            remembered["trained_on"] = sorted(digests(match, center, spread)) if match else []
        model = cls(
            classes=list(classes),
            columns=list(shared.columns),
            categories={each.column: list(each.values) for each in shared.categories},
            places=list(shared.places),
            study=json.loads(shared.study or "null"),
            fill=as_lists(shared.fill),
            clamp=as_lists(shared.clamp),
            features=shared.features.to_json() if shared.features else None,
            center=as_lists(center),
            spread=as_lists(spread),
            holdout=shared.holdout,
            **remembered,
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
        text = self.model_dump_json(indent=1).encode() + b"\n"
        if len(text) > MAX_BYTES:
            raise InputError(
                f"the model exceeds a file's limit of {MAX_BYTES >> 20} MiB: it needs fewer "
                "columns, classes or bootstrap resamples"
            )
        write_atomically(path, text)

    def with_threshold(self, threshold: float | Threshold | None) -> Self:
        """The same model with another threshold.

        Parameters
        ----------
        threshold : float, Threshold or None
            A probability if the model is calibrated, and else a score; or an evaluation's
            `threshold`; or None for the default.
        """
        if not (threshold is None or isinstance(threshold, Threshold)):
            threshold = Threshold.of(threshold, self.calibration is not None)
        return self._changed(threshold=threshold)

    def with_calibration(self, calibration: Calibration) -> Self:
        """The same model with probabilities, which its classes follow unless it has a `threshold`.

        Parameters
        ----------
        calibration : Calibration
            An evaluation's `calibration`.
        """
        return self._changed(calibration=calibration)

    def at_prevalence(self, prevalence: float | None) -> Self:
        """The same model for another mix of its two classes.

        Parameters
        ----------
        prevalence : float or None
            The first class's share of the rows. None changes nothing.
        """
        if prevalence is None:
            return self
        return self.model_copy(update={"calibration": self._calibration().at(prevalence)})

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, once the model is calibrated.

        Parameters
        ----------
        X : data frame, array or sparse matrix
            As in `predict`.

        Returns
        -------
        ndarray
            A column for each of `classes`.
        """
        first = self._calibration().probability(self.decision_function(X))
        return np.column_stack([first, 1 - first])

    def _calibration(self) -> Calibration:
        if self.calibration is None:
            raise InputError("probabilities need a model that `nashplane evaluate` has calibrated")
        return self.calibration

    def _changed(self, **fields: Any) -> Self:
        if len(self.classes) > 2 and any(fields.values()):
            raise InputError(f"a {next(iter(fields))} needs a model of two classes")
        model = self.model_copy(update={"version": VERSION, **fields})
        model.rule.cutoff(model.calibration)  # Refuses a pair that does not fit.
        return model

    @property
    def rule(self) -> Threshold:
        """The threshold in force. Version 1 classified by the score even when calibrated."""
        return self.threshold or Threshold.of(None, bool(self.calibration) and self.version > 1)

    @property
    def distance_unit(self) -> str:
        """What a robust or Wasserstein radius is measured in."""
        if self.feature_map:
            is_scaled = (self.feature_map.scale != 1).any()
        else:
            is_scaled = self.planes[0].scale is not None
        return "standard deviations" if is_scaled else "the columns' units"

    @cached_property
    def feature_map(self) -> FeatureMap | None:
        return None if self.features is None else FeatureMap.from_json(self.features)

    @property
    def dimension(self) -> int:
        """The number of coordinates of a row, before any feature map."""
        return self.feature_map.dimension if self.feature_map else len(self.planes[0].coef)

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
            Preparation(
                None if self.fill is None else np.array(self.fill),
                self.clamp and (np.array(self.clamp[0]), np.array(self.clamp[1])),
                self.feature_map,
            ),
            self.rule.cutoff(self.calibration),
            None if self.study is None else StudySchema.from_json(json.dumps(self.study)),
        )

    def _schema(self) -> Schema:
        text = (Category(name, tuple(values)) for name, values in self.categories.items())
        return Schema(tuple(self.columns), tuple(text))

    def norm(self, installed: Sequence[Space] = ()) -> Space:
        """The model's space. A user's own must be among `installed`."""
        from nashplane.spaces.specs import space_from_spec  # Here for start-up time.

        given: dict[str, Any] = self.space.parameters
        parameters = tuple(Parameter(name, np.array(value)) for name, value in given.items())
        spec = SpaceSpec(self.space.name, parameters)
        return space_from_spec(spec, installed, len(self.planes[0].coef))


def stored_model(model: Any) -> Model | None:
    """The `Model` of any of this package's classifiers, or None for anything else."""
    own = model if isinstance(model, Model) else getattr(model, "model", None)
    return own if isinstance(own, Model) else None


def irreplaceable(path: str | PathLike[str]) -> Model | None:
    """The model in a file, if a privacy budget paid for it."""
    with suppress(InputError, OSError):
        model = Model.read(path) if isfile(path) else None
        if model and any(any(plane.spend) for plane in model.planes):
            return model
    return None

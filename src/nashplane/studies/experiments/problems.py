"""The two sides of a run: generated, bundled with scikit-learn, or read from the user's files."""

from typing import Any, Self

import numpy as np
from pydantic import Field, ValidationInfo, model_validator
from sklearn import datasets

from nashplane.arrays import Floats
from nashplane.columns.schema import Schema
from nashplane.errors import InputError
from nashplane.sets.ellipsoid import Ellipsoid
from nashplane.sources.table import read_table
from nashplane.spaces.lp import conjugate, p_gradients, p_norms
from nashplane.studies.experiments.base import Resources, Run, check_size

GENERATED = ("gaussian", "polytopes", "ellipsoids")
#: scikit-learn's loader, and the labels of the first and the second class.
BUNDLED = {
    "breast-cancer": ("load_breast_cancer", 0, 1),
    "digits": ("load_digits", 3, 8),
    "iris": ("load_iris", 1, 2),
    "wine": ("load_wine", 0, 1),
}
ABOUT = {
    "gaussian": "two generated normal classes",
    "polytopes": "generated, and exactly the margin apart",
    "ellipsoids": "generated, and exactly the margin apart",
    "breast-cancer": "the Wisconsin table",
    "digits": "the optical threes and eights",
    "iris": "versicolor and virginica",
    "wine": "the first two cultivars",
}
MAX_ELLIPSOID_DIMENSION = 1000


class DataRun(Run):
    """A run on two classes. All settings but `data` shape generated data only."""

    data: str = "gaussian"
    rows: int = Field(1000, ge=2)
    dimension: int = Field(10, ge=1, le=100_000)
    margin: float = Field(1.0, gt=0, le=1e12)
    conditioning: float = Field(1.0, ge=1, le=1e12)

    @model_validator(mode="after")
    def _check_data(self, info: ValidationInfo) -> Self:
        known = [*GENERATED, *BUNDLED, *(info.context or Resources()).files]
        if self.data not in known:
            raise ValueError(f"unknown data {self.data!r}; choose from {', '.join(known)}")
        if self.data == "ellipsoids":
            if self.dimension > MAX_ELLIPSOID_DIMENSION:
                raise ValueError(f"ellipsoids have at most {MAX_ELLIPSOID_DIMENSION} dimensions")
        elif self.data in GENERATED:
            check_size(self.rows, self.dimension)
        return self

    def settings(self) -> dict[str, Any]:
        unused = ("rows", "nu", "cap", "uncertainty", "standardize") * (self.data == "ellipsoids")
        if self.data not in GENERATED:
            unused = ("rows", "dimension", "margin", "conditioning")
        return {name: value for name, value in super().settings().items() if name not in unused}

    def classes(self, resources: Resources, p: float = 2) -> list[Any]:
        """Both classes' rows. Polytopes lie exactly `margin` apart in the p-norm."""
        if self.data in resources.files:
            return read_classes(self.data, resources)
        if self.data in BUNDLED:
            loader, *labels = BUNDLED[self.data]
            rows, targets = getattr(datasets, loader)(return_X_y=True)
            return [rows[targets == label] for label in labels]
        random = np.random.default_rng(self.seed)
        normal, step = self._direction(random, p)
        classes = []
        for side, count in ((1, (self.rows + 1) // 2), (-1, self.rows // 2)):
            rows = random.standard_normal((count, self.dimension))
            rows *= self._spreads()
            if self.data == "polytopes":
                _fold(rows, side * normal, side * step, (self.dimension + (side > 0)) // 2)
            rows += side * self.margin / 2 * step
            classes.append(rows)
        return classes

    def ellipsoids(self, p: float) -> list[Ellipsoid]:
        """Two ellipsoids of random orientation, exactly `margin` apart in the p-norm."""
        random = np.random.default_rng(self.seed)
        normal, step = self._direction(random, p)
        sets = []
        for side in (1, -1):
            axes = np.linalg.qr(random.standard_normal((self.dimension,) * 2))[0] * self._spreads()
            tip = Ellipsoid(axes @ axes.T).extreme_points(side * normal[None])[0]
            sets.append(Ellipsoid(axes @ axes.T, side * self.margin / 2 * step - tip))
        return sets

    def _spreads(self) -> Floats:
        return np.geomspace(1, 1 / self.conditioning, self.dimension)

    def _direction(self, random: np.random.Generator, p: float) -> tuple[Floats, Floats]:
        """A normal of dual norm 1, and the step of norm 1 that raises its score by 1."""
        normal = random.standard_normal(self.dimension)
        return normal / p_norms(normal, conjugate(p)), p_gradients(normal, conjugate(p))


def _fold(rows: Floats, normal: Floats, step: Floats, face: int) -> None:
    """Fold the rows onto the normal's side, and lay `face` of them flat around the origin.

    Two random polytopes that nearly touch do so face to face, and so do these.
    """
    scores = rows @ normal
    heights = np.abs(scores)
    flat = slice(max(face, 1))
    heights[flat] = 0
    rows += np.outer(heights - scores, step)
    rows[flat] -= rows[flat].mean(axis=0)


def share_rows(rows: Any, sites: int, skew: float, random: np.random.Generator) -> list[Any]:
    """A class's rows at each site: dealt at random at a `skew` of 0, and in slices at 1."""
    count = rows.shape[0]
    if sites == 1:
        return [rows]
    if sites > count:
        raise InputError(f"{sites} sites cannot share a class of {count} rows")
    ranks = (rows @ random.standard_normal(rows.shape[1])).argsort().argsort()
    order = np.argsort(skew * ranks + (1 - skew) * random.permutation(count))
    return [rows[part] for part in np.array_split(order, sites)]


def read_classes(name: str, resources: Resources) -> list[Any]:
    """The rows of a pair of the user's files, with their columns matched by name."""
    paths = resources.files[name]
    tables = [read_table(path, served=False) for path in paths]
    columns = Schema.joint([path.name for path in paths], tables).columns
    return [table.matrix(columns) for table in tables]

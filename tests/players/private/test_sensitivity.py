"""No request moves a statistic by more than its declared sensitivity."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linprog
from scipy.special import expit
from support.privacy import release, sharded

from nashplane.players.private import statistics
from nashplane.players.private.bounds import Bounds
from nashplane.players.private.labelled import LabelledRows
from nashplane.players.private.viewing import Selection
from nashplane.protocol.private import LIFT, TAIL_WEIGHT, View
from nashplane.protocol.scores import Histogram
from nashplane.rows.memory import Rows

NAMES = ["extreme", *statistics.SUMS]
STORES = {"dense": Rows, "sparse": lambda rows: Rows(sparse.csr_array(rows)), "sharded": sharded}
MAGNITUDES = st.sampled_from([1.0, 1.0, 1.0, 0.0, 1e-300, 1e-30, 1e-3, 1e3, 1e17, 1e40, 1e300])


@st.composite
def neighbours(draw):
    """Two tables that differ in one row, with many ties, and in unrelated orders."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    count, size = draw(st.integers(1, 150)), draw(st.sampled_from([1, 2, 3, 9, 37]))
    kinds = random.standard_normal((draw(st.sampled_from([1, 2, 5, 150])), size))
    rows = (kinds.round() if draw(st.booleans()) else kinds)[
        random.integers(len(kinds), size=count)
    ]
    rows[0] *= draw(MAGNITUDES)
    other = rows.copy()
    other[0] = -rows[0] if draw(st.booleans()) else random.standard_normal(size) * draw(MAGNITUDES)
    store = STORES[draw(st.sampled_from(list(STORES)))]
    return store(rows), store(random.permutation(other)), random


def vector(draw, random, *shape):
    values = random.standard_normal(shape)
    return (values.round() if draw(st.booleans()) else values) * draw(MAGNITUDES)


def distance(statistic, first, second):
    answers = [statistic.compute(store) for store in (first, second)]
    assert np.isfinite(answers).all()
    return np.linalg.norm(answers[0] - answers[1]) / statistic.sensitivity


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=150)
@given(neighbours(), st.data())
def test_no_release_exceeds_its_sensitivity(name, tables, data):
    first, second, random = tables
    question = any_release(name, data.draw, random, first.dimension, first.count)
    bound = data.draw(st.sampled_from([1.0, 1e150]))
    statistic = statistics.of_release(
        question, Selection(Bounds.of(-bound, bound, first.dimension)), first.count
    )
    assert distance(statistic, first, second) <= 1 + 1e-9


def any_release(name, draw, random, size, count):
    matrix = vector(draw, random, size, size) if draw(st.booleans()) else None
    return release(
        name,
        view=View(vector(draw, random, size), vector(draw, random, size), matrix),
        radius=draw(st.sampled_from([1e-100, 1e-6, 0.1, 1.0, 5.0, 1e100])),
        shift=vector(draw, random, size),
        normal=vector(draw, random, size),
        offset=draw(st.sampled_from([0.0, 0.5, -3.0, 1e100, -1e100])),
        k=draw(st.one_of(st.floats(1, count), st.integers(1, count).map(float))),
        span=draw(st.sampled_from([1.001, 9.0, 1e100])),
        sigma=draw(st.sampled_from([1e-100, 0.05, 1.0, 1e100])),
    ).question


@st.composite
def labelled_neighbours(draw):
    """Two tables of three classes whose first row differs in its values, its label or both."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows = random.standard_normal((draw(st.integers(1, 40)), draw(st.sampled_from([1, 2, 9]))))
    rows[0] *= draw(MAGNITUDES)
    other, codes = rows.copy(), random.integers(3, size=(2, len(rows)))
    other[0] = draw(st.sampled_from([rows[0], -rows[0], vector(draw, random, rows.shape[1])]))
    codes[1, 1:] = codes[0, 1:]
    return LabelledRows(rows, codes[0]), LabelledRows(other, codes[1]), random


@pytest.mark.parametrize("name", ["count", *statistics.SUMS])
@settings(max_examples=60)
@given(labelled_neighbours(), st.booleans(), st.data())
def test_no_joint_release_exceeds_its_sensitivity(name, tables, apart, data):
    first, second, random = tables
    question = any_release(name, data.draw, random, first.dimension, first.count)
    question, bounds = (
        replace(question, against="b", apart=apart),
        Bounds.unbounded(first.dimension),
    )
    statistic = statistics.of_release(question, Selection(bounds), first.count, [1])
    assert distance(statistic, first, second) <= 1 + 1e-9
    assert len(statistic.compute(first)) == question.size


@given(labelled_neighbours(), st.data())
def test_no_histograms_of_several_classes_exceed_their_joint_sensitivity(tables, data):
    first, second, random = tables
    normals = [vector(data.draw, random, first.dimension) for _ in range(3)]
    bounds = Bounds.of(-1, 1, first.dimension)
    statistic = statistics.of_histograms(
        [
            (Histogram(w, 0.0, np.arange(code + 1.0)), Selection(bounds, code=code))
            for code, w in enumerate(normals)
        ]
    )
    assert distance(statistic, first, second) <= 1 + 1e-12


@pytest.mark.parametrize(("name", "apart"), [("count", True), ("hinge", False), ("tail", False)])
def test_a_row_that_only_changes_its_class_attains_the_joint_sensitivity(name, apart):
    question = release(name, normal=np.zeros(2), sigma=0.01, against="b", apart=apart).question
    statistic = statistics.of_release(question, Selection(Bounds.unbounded(2)), 1, [1])
    tables = [LabelledRows(np.array([[1e6, 0]]), np.array([code])) for code in (0, 1)]
    assert distance(statistic, *tables) == pytest.approx(1)


@pytest.mark.parametrize("apart", [False, True])
@pytest.mark.parametrize("name", ["count", *statistics.SUMS])
def test_a_joined_answer_parts_into_answers_that_join_to_it(name, apart):
    question = release(name, against="b", apart=apart).question
    joined = np.random.default_rng(0).normal(size=question.size)
    assert question.joined(*question.parted(joined)).tolist() == joined.tolist()


@given(neighbours(), st.data())
def test_no_histogram_exceeds_its_sensitivity(tables, data):
    first, second, random = tables
    normal = vector(data.draw, random, first.dimension)
    question = Histogram(normal, 0.0, np.arange(-3.0, 4))
    statistic = statistics.of_histograms([(question, Selection(Bounds.of(-1, 1, first.dimension)))])
    assert distance(statistic, first, second) <= 1 + 1e-12


@pytest.mark.parametrize("size", [3, 8, 21, 50])
@pytest.mark.parametrize("name", ["sum", "extreme"])
def test_a_map_cannot_magnify_rounding_that_depends_on_a_rows_position(name, size):
    random = np.random.default_rng(size)
    kinds = random.standard_normal((2, size))
    # Both kinds of row map to nothing but rounding errors, which clipping then scales up to 1.
    matrix = (np.eye(size) - np.linalg.pinv(kinds) @ kinds) * 1e20
    rows = kinds[random.integers(2, size=1003)]
    view = View(np.zeros(size), np.ones(size), matrix)
    question = release(name, view=view, normal=random.standard_normal(size), k=300.0).question
    statistic = statistics.of_release(question, Selection(Bounds.of(-9, 9, size)), len(rows))
    assert distance(statistic, Rows(rows), Rows(random.permutation(rows))) < 1e-9


@pytest.mark.parametrize("name", NAMES)
def test_each_sensitivity_is_attained_so_no_noise_is_wasted(name):
    other = {"size": [0, 0], "spread": [0, 1e6], "scatter": [0, 1e6]}.get(name, [-1e6, 0])
    question = release(name, normal=np.zeros(2), offset=0.5, k=2.0, sigma=0.01).question
    statistic = statistics.of_release(question, Selection(Bounds.unbounded(2)), 2)
    tables = [Rows(np.array([row, [0.5, 0.5]])) for row in ([1e6, 0], other)]
    assert distance(statistic, *tables) == pytest.approx(1)


def by_definition(name, u, normal, k):
    lengths = np.linalg.norm(u, axis=1)
    y = u / np.maximum(lengths, 1)[:, None]
    if name == "extreme":
        return linprog(y @ normal, A_eq=np.ones((1, len(y))), b_eq=[1], bounds=(0, 1 / k)).x @ y
    if name == "tail":
        return expit(1 - u @ normal) @ np.column_stack([y, np.full(len(y), TAIL_WEIGHT)])
    if name in ("hinge", "ramp"):
        scores, lifted = u @ normal, np.column_stack([u, np.full(len(u), LIFT)])
        terms = (expit(1 - scores) - (name == "ramp") * expit(-scores))[:, None] * lifted
        return (terms / np.maximum(np.linalg.norm(terms, axis=1), 1)[:, None]).sum(axis=0)
    scatter = y.T @ y * (np.sqrt(2) + (1 - np.sqrt(2)) * np.eye(u.shape[1]))
    return {
        "size": [np.log2(lengths).clip(0, 1).sum()],
        "sum": y.sum(axis=0),
        "spread": np.abs(y).sum(axis=0),
        "sides": np.r_[y.clip(0).sum(axis=0), (-y).clip(0).sum(axis=0)],
        "scatter": scatter[np.triu_indices(u.shape[1])],
    }[name]


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize("name", NAMES)
def test_statistics_match_their_definitions_on_every_store(name, store):
    random = np.random.default_rng(1)
    rows, (center, scale, shift, normal) = random.normal(size=(90, 4)), random.normal(size=(4, 4))
    view = View(center, scale, random.normal(size=(4, 4)))
    question = release(name, view=view, radius=3.0, shift=shift, normal=normal, k=17.5).question
    statistic = statistics.of_release(question, Selection(Bounds.of(-1, 2, 4)), len(rows))
    u = (((rows.clip(-1, 2) - center) * scale) @ view.matrix - shift) / 3
    expected = by_definition(name, u, normal, 17.5)
    assert statistic.compute(STORES[store](rows)) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", NAMES)
def test_a_store_needs_only_total_and_threshold_and_may_pickle_their_functions(name):
    rows = Rows(np.random.default_rng(2).normal(size=(20, 2)))

    class Remote:
        def total(self, statistic):
            return rows.total(pickle.loads(pickle.dumps(statistic)))

        def threshold(self, values, k):
            return rows.threshold(pickle.loads(pickle.dumps(values)), k)

    question = release(name, normal=np.ones(2), k=3.0).question
    statistic = statistics.of_release(question, Selection(Bounds.of(-1, 1, 2)), 20)
    assert statistic.compute(Remote()) == pytest.approx(statistic.compute(rows))

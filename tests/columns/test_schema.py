"""The schema: its conventions, and the alignment of tables whose columns differ."""

import numpy as np
import pytest

from nashplane import InputError
from nashplane.columns.schema import ABSENT, Schema
from nashplane.players.private.bounds import Bounds
from nashplane.protocol.game import Category
from nashplane.tables.blocks import dense
from nashplane.tables.coordinates import Placement

WARD = Schema.from_inputs(["age", "ward", "dose"], [Category("ward", ("east", "west"))])


def test_a_text_column_is_a_coordinate_for_each_category():
    assert WARD.columns == ("age", "ward=east", "ward=west", "dose")
    assert WARD.inputs == ("age", "ward", "dose")
    assert WARD.numeric == ["age", "dose"]
    assert list(WARD.is_category) == [False, True, True, False]


def test_a_numeric_column_may_have_an_equals_sign_unless_it_names_a_category():
    assert Schema.from_inputs(["a=b", "ward"], WARD.categories).inputs == ("a=b", "ward")
    with pytest.raises(InputError, match="named like a category"):
        Schema.from_inputs(["ward=east", "ward"], WARD.categories)


def test_only_other_categories_are_known_to_be_zero():
    indices, missing, unknown = WARD.align(["Dose", "ward=north", "ward=east", "age", "height"])
    assert list(indices) == [3, 2, ABSENT, 0]
    assert (missing, unknown) == (["ward=west"], ["height"])


def test_libsvm_files_share_the_range_of_all_their_indices():
    short, long = Schema.indexed(1, 3), Schema.indexed(0, 5)
    assert Schema.joint("ab", [short, long]).index_range == range(5)
    assert short.align(long.columns).unknown == []
    assert Schema(("1:", "3:")).index_range is None


@pytest.mark.parametrize("columns", [["a"], ["a", "a"], ["a", "c"], ["a", "b", "c"]])
def test_an_order_needs_the_same_columns(columns):
    assert list(Schema(("a", "b")).order(["B", "a"])) == [1, 0]
    with pytest.raises(InputError, match="columns differ"):
        Schema(("a", "b")).order(columns)


@pytest.mark.parametrize("seed", range(20))
def test_every_site_puts_each_cell_in_the_coordinate_of_its_name(seed):
    rng, sites = np.random.default_rng(seed), []
    for spell in (str.lower, str.upper, str.title):
        inputs = [spell(name) for name in rng.permutation(["x", "y", "z", "s", "t"])]
        categories = [
            Category(name, tuple(map(spell, rng.permutation(list("abcde"))[: rng.integers(1, 5)])))
            for name in inputs
            if name in "stST"
        ]
        sites.append(Schema.from_inputs(inputs, categories))
    joint = Schema.joint("abc", sites)
    for site in sites:
        numbers = rng.normal(size=(1, 3))
        codes = np.array([[rng.integers(len(values)) for values in site.text.values()]])
        cells = dict(zip(map(str.lower, site.numeric), numbers[0], strict=True))
        for (name, values), code in zip(site.text.items(), codes[0], strict=True):
            cells[f"{name}={values[code]}".lower()] = 1
        expected = [cells.get(name.lower(), 0) for name in joint.columns]
        assert list(dense(Placement.of(site, joint.columns).rows(numbers, codes))[0]) == expected
        own = dense(Placement.of(site).rows(numbers, codes))[0]
        bounds = Bounds.of(own, own + 1, len(own), site.columns, site.categories)
        assert list(bounds.arranged(joint.columns).low) == expected

"""Matching the players' columns by name.

Site and class coincide, so any difference between the sites' columns would be learned as signal.
"""

from collections.abc import Sequence
from typing import Protocol

from nashplane.columns.limits import MAX_CATEGORIES
from nashplane.columns.names import (
    coordinates_of,
    find_names,
    index_range,
    indexed_names,
    inputs_of,
    listed,
)
from nashplane.errors import InputError
from nashplane.protocol.game import Category


class Named(Protocol):
    """Coordinates, of which some stand for the categories of text columns."""

    @property
    def columns(self) -> tuple[str, ...]: ...

    @property
    def categories(self) -> tuple[Category, ...]: ...


def joint_columns(names: Sequence[str], sites: Sequence[Named]) -> tuple[str, ...]:
    """The coordinates that all players will use, or () where they are matched by position."""
    named = [(name, site) for name, site in zip(names, sites, strict=True) if site.columns]
    if not named:
        return ()
    ranges = [span for _, site in named if (span := index_range(site.columns))]
    if len(ranges) == len(named):
        return indexed_names(min(start for start, _ in ranges), max(stop for _, stop in ranges))
    for other in named[1:]:
        _check_same_inputs(*named[0], *other)
    first_name, first = named[0]
    if first.categories and len(named) < len(sites):
        unnamed = next(name for name, site in zip(names, sites, strict=True) if not site.columns)
        raise InputError(
            f"{first_name} has text in {listed([each.column for each in first.categories])}, but "
            f"{unnamed} has only numbers, in columns with no names"
        )
    return coordinates_of(inputs_of(first.columns, first.categories), joint_categories(sites))


def joint_categories(sites: Sequence[Named]) -> tuple[Category, ...]:
    """Each text column with the categories of all sites, spelled as by the first that has them."""
    joint: dict[str, list[str]] = {}
    for site in sites:
        known = list(joint)
        places = find_names([each.column for each in site.categories], known)
        for own, place in zip(site.categories, places, strict=True):
            values = joint.setdefault(own.column if place is None else known[place], [])
            found = find_names(own.values, values)
            values += [value for value, at in zip(own.values, found, strict=True) if at is None]
            if len(values) > MAX_CATEGORIES:
                raise InputError(
                    f"column {own.column!r} has more than the limit of {MAX_CATEGORIES:,} "
                    "categories over all sites: leave it out with --ignore"
                )
    return tuple(Category(column, tuple(values)) for column, values in joint.items())


def _check_same_inputs(first_name: str, first: Named, second_name: str, second: Named) -> None:
    ours, theirs = (inputs_of(site.columns, site.categories) for site in (first, second))
    places = find_names(ours, theirs)
    matched = set(places)
    differences = [
        f"only {name} has {listed(columns)}"
        for name, columns in (
            (first_name, [name for name, at in zip(ours, places, strict=True) if at is None]),
            (second_name, [name for at, name in enumerate(theirs) if at not in matched]),
        )
        if columns
    ]
    if differences:
        advice = "rename them, or use --ignore or --columns"
        if any(all(name.isdigit() for name in inputs) for inputs in (ours, theirs)):
            advice = "a file with no header needs --names"
        raise InputError(f"the columns differ: {', and '.join(differences)}; {advice}")
    our_text, their_text = ({each.column for each in site.categories} for site in (first, second))
    for name, place in zip(ours, places, strict=True):
        if place is not None and (name in our_text) != (theirs[place] in their_text):
            text, numbers = (first_name, second_name)[:: 1 if name in our_text else -1]
            raise InputError(f"column {name!r} holds text at {text} but numbers at {numbers}")

"""Sorting a user's settings by what they are about. The command's flags have the same names."""

from collections.abc import Mapping
from dataclasses import fields
from os import PathLike
from typing import Any

from nashplane.hosting.sites import Reach
from nashplane.tables.options import Layout, TableOptions
from nashplane.tables.schema_file import read_schema


def split_settings(settings: Mapping[str, Any]) -> tuple[TableOptions, Reach, dict[str, Any]]:
    """Those about tables, those about reaching the sites, and the rest. None is not given."""
    rest = {name: value for name, value in settings.items() if value is not None}
    # With the ramp loss, the radius is the Wasserstein radius and not that of uncertain rows.
    kept = {"radius"} if rest.get("loss") == "ramp" else set()
    layout, table, reach = (
        {name: rest.pop(name) for name in rest.keys() & {each.name for each in fields(kind)} - kept}
        for kind in (Layout, TableOptions, Reach)
    )
    for given in (layout, table):
        for name in given.keys() & {"names", "columns", "ignore"}:
            given[name] = (given[name],) if isinstance(given[name], str) else tuple(given[name])
    if isinstance(table.get("schema"), str | PathLike):
        table["schema"] = read_schema(table["schema"])
    table["categories"] = {
        name: tuple(each) for name, each in dict(table.get("categories", ())).items()
    }
    return TableOptions(**{"layout": Layout(**layout), **table}), Reach(**reach), rest

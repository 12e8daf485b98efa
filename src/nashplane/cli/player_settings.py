"""A served player's `Settings`, from its flags and its configuration file."""

import argparse
import re
from collections.abc import Mapping
from dataclasses import fields
from itertools import groupby
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from nashplane.cli.file_flags import add_layout_flags, add_table_flags
from nashplane.errors import InputError
from nashplane.hosting.player_settings import Flag, Settings
from nashplane.storage import parse_toml, read_text
from nashplane.tables.options import Layout, TableOptions
from nashplane.transport.grpc.addresses import parse_address, parse_coordinator
from nashplane.transport.grpc.contract import check_keepalive

MAX_FILE_BYTES = 1 << 20
FLAGS = {
    name: flag
    for name, field in Settings.model_fields.items()
    for flag in field.metadata
    if isinstance(flag, Flag)
}
#: The flags that are not spelt as their settings are.
RENAMED = {"class": "only_class", "space": "spaces", "file": "files"}
#: For each placeholder, what marks a value as a path.
PATH_MARKS = {"FILE": "", "DIR": "", "CODE": r"\.py:", "SET": r"\.(toml|json)$"}
NUMBERS: dict[Any, type] = {int: int, float | None: float}
UNKNOWN = "is not a setting (settings are the flags, and stand under no [heading])"


def add_setting_flags(parser: argparse.ArgumentParser) -> None:
    """A flag for each setting. One that is not given is None or empty."""
    for title, names in groupby(FLAGS, lambda name: FLAGS[name].group):
        add = parser.add_argument_group(title).add_argument
        for name in names:
            field, flag = Settings.model_fields[name], "--" + name.replace("_", "-")
            text = FLAGS[name].help + f" ({field.default})" * bool(field.default)
            shown: dict[str, Any] = {"help": text, "metavar": FLAGS[name].placeholder}
            if name == "files":
                add(name, nargs="*", **shown)
            elif name == "spaces":
                add("--space", dest=name, action="append", **shown)
            elif field.annotation is bool:
                add(flag, action="store_true", default=None, help=text)
            else:
                add(flag, type=NUMBERS.get(field.annotation, str), **shown)
    add_table_flags(parser)


def read_settings(path: str | Path | None, flags: Mapping[str, Any] | None = None) -> Settings:
    """The settings in a TOML file, if any, with the `flags` that are given taking their place."""
    try:
        given = {} if path is None else _read_file(Path(path))
    except (InputError, argparse.ArgumentError) as error:
        raise InputError(f"{path}: {error}") from None
    for name, value in (flags or {}).items():
        if value not in (None, (), []):
            given[name] = dict(value) if name == "categories" else value
    if isinstance(given.get("schema"), str):
        from nashplane.tables.schema_file import read_schema  # Late: --help reads no table.

        given["schema"] = read_schema(given["schema"])
    layout, table = (
        {each.name: given.pop(each.name) for each in fields(kind) if each.name in given}
        for kind in (Layout, TableOptions)
    )
    try:
        settings = Settings.model_validate({**given, "table": {**table, "layout": layout}})
    except ValidationError as error:
        problems = "; ".join(map(_explain, error.errors()))
        raise InputError(f"{path}: {problems}" if path else problems) from None
    parse_address(settings.listen)
    if settings.join is not None:
        parse_coordinator(settings.join)
    if settings.keepalive is not None:
        check_keepalive(settings.keepalive)
    return settings


def _explain(problem: Any) -> str:
    key = next(str(part) for part in problem["loc"] if part not in ("table", "layout"))
    if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"{key} {UNKNOWN}"
    return f"{key}: {problem['msg'].replace('a valid tuple', 'a list').lower()}"


def _read_file(path: Path) -> dict[str, Any]:
    layout_flags, values = argparse.ArgumentParser(exit_on_error=False), {}
    add_layout_flags(layout_flags)
    placeholders = {name: flag.placeholder for name, flag in FLAGS.items()}
    placeholders |= {"uncertainty": "SET", "schema": "FILE"}
    for key, value in parse_toml(read_text(path, MAX_FILE_BYTES)).items():
        name = RENAMED.get(key, key.replace("-", "_"))
        if name in values:
            raise InputError("it gives one setting twice, in two spellings")
        if name in ("table", "layout"):
            raise InputError(f"{name} {UNKNOWN}")
        if name in ("format", "delimiter", "decimal"):  # Only their flags know their values.
            value = getattr(layout_flags.parse_args([f"--{name}={value}"]), name)
        if name in ("files", "spaces") and isinstance(value, str):
            value = [value]
        values[name] = _beside(path, value, PATH_MARKS.get(placeholders.get(name, "")))
    return values


def _beside(config: Path, value: Any, mark: str | None) -> Any:
    """Paths in a configuration file start from its own folder."""
    if isinstance(value, list):
        return [_beside(config, each, mark) for each in value]
    is_path = mark is not None and isinstance(value, str) and re.search(mark, value)
    return str(config.parent / Path(value).expanduser()) if is_path else value

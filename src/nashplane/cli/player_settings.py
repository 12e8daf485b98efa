"""A served player's settings, from its flags and its configuration file."""

import argparse
import re
import tomllib
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool, ValidationError

from nashplane.cli.file_flags import add_layout_flags
from nashplane.errors import InputError
from nashplane.protocol.game import MAX_FAN
from nashplane.tables.options import Layout, TableOptions
from nashplane.transport.grpc.addresses import parse_address
from nashplane.transport.grpc.limits import MAX_MESSAGE_BYTES, MIB, Limits

MAX_FILE_BYTES = MIB
#: The settings that hold paths, each with what marks a value as one.
PATH_MARKS = {
    **dict.fromkeys(("files", "kit", "bounds", "ledger", "transcript"), ""),
    **dict.fromkeys(("set", "spaces"), r"\.py:"),
    "uncertainty": r"\.(toml|json)$",
}
UNKNOWN = "is not a setting (settings are the flags, and stand under no [heading])"
NO_POLICY = (
    "choose what this player may disclose. --exact gives exact answers, from which the "
    "coordinator, and through it the other holder, can recover rows. --epsilon E --bounds FILE "
    "gives only differentially private answers"
)

Number = Annotated[float, Field(strict=True)]
Count = Annotated[int, Field(strict=True, ge=1)]


class Settings(BaseModel):
    """Each field is a flag of `nashplane player`. `table` gathers those that describe the file."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    files: tuple[str, ...] = ()
    set: str | None = None
    spaces: tuple[str, ...] = ()
    table: TableOptions = TableOptions()
    ray_address: str | None = None

    exact: StrictBool = False
    epsilon: Number | None = None
    delta: Number | None = None
    bounds: str | None = None
    ledger: str | None = None
    new_budget: str | None = None
    transcript: str | None = None

    kit: str | None = None
    listen: str = "127.0.0.1:7700"
    max_request_mib: Count = Field(Limits.request_bytes // MIB, le=MAX_MESSAGE_BYTES // MIB)
    max_fan: Count = Field(Limits.fan, le=MAX_FAN)
    max_concurrent: Count = Field(Limits.concurrent, le=256)
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @property
    def limits(self) -> Limits:
        return Limits(self.max_request_mib * MIB, self.max_fan, self.max_concurrent)

    @property
    def is_sharded(self) -> bool:
        return len(self.files) > 1 or self.ray_address is not None

    def check(self) -> None:
        """Refuse settings that do not say exactly what to serve, and under which policy."""
        private = [
            name.replace("_", "-")
            for name in ("epsilon", "delta", "bounds", "ledger", "new_budget")
            if vars(self)[name] is not None
        ]
        if self.exact and private:
            raise InputError(f"--exact and --{private[0]} are two policies: choose one")
        if not self.exact and self.epsilon is None:
            raise InputError(NO_POLICY)
        if bool(self.files) == (self.set is not None):
            raise InputError("give the file to serve, or else --set")
        if not self.exact and (self.set or self.spaces):
            raise InputError("--set and --space cannot be made private: they need --exact")
        if self.set and (self.table != TableOptions() or self.ray_address):
            raise InputError("--set serves no file, so the flags that describe one do not apply")


def read_settings(path: str | Path | None, flags: Mapping[str, Any] | None = None) -> Settings:
    """The settings in a TOML file, if any, with `flags` taking their place."""
    given = {**({} if path is None else _read_file(Path(path))), **(flags or {})}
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
    return settings


def _explain(problem: Any) -> str:
    key = next(str(part) for part in problem["loc"] if part not in ("table", "layout"))
    if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"{key} {UNKNOWN}"
    return f"{key}: {problem['msg'].replace('a valid tuple', 'a list').lower()}"


def _read_file(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than the 1 MiB that a configuration file may be")
    try:
        document = tomllib.loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}") from None
    renamed = {"class": "only_class", "space": "spaces", "file": "files"}
    values = {renamed.get(key, key.replace("-", "_")): value for key, value in document.items()}
    if len(values) < len(document):
        raise InputError(f"{path} gives one setting twice, in two spellings")
    for key in values.keys() & {"files", "spaces"}:
        values[key] = [values[key]] if isinstance(values[key], str) else values[key]
    for key in values.keys() & PATH_MARKS:
        values[key] = _beside(path, values[key], PATH_MARKS[key])
    for key in values.keys() & {"table", "layout"}:
        raise InputError(f"{path}: {key} {UNKNOWN}")
    return values | _as_flags(path, values, "format", "delimiter", "decimal")


def _as_flags(config: Path, values: dict[str, Any], *keys: str) -> dict[str, Any]:
    """Settings whose rules are those of their flags."""
    parser = argparse.ArgumentParser(exit_on_error=False)
    add_layout_flags(parser)
    present = values.keys() & keys
    try:
        parsed = parser.parse_args([f"--{key}={values[key]}" for key in present])
    except argparse.ArgumentError as error:
        raise InputError(f"{config}: {error}") from None
    return {key: getattr(parsed, key) for key in present}


def _beside(config: Path, value: Any, mark: str) -> Any:
    """Paths in a configuration file start from its own folder."""
    if isinstance(value, list):
        return [_beside(config, each, mark) for each in value]
    if not isinstance(value, str) or not re.search(mark, value):
        return value
    return str(config.parent / Path(value).expanduser())

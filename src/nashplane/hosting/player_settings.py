"""A served player's settings. Each field is also a flag and a key of the configuration file."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, Strict

from nashplane.errors import InputError
from nashplane.protocol.game import MAX_FAN
from nashplane.tables.options import TableOptions
from nashplane.transport.grpc.limits import MAX_MESSAGE_BYTES, MIB, Limits

NO_POLICY = (
    "choose what this player may disclose. --exact gives exact answers, from which the "
    "coordinator, and through it the other holder, can recover rows. --epsilon E --schema FILE "
    "gives only differentially private answers"
)


@dataclass(frozen=True)
class Flag:
    """How --help shows a setting. The placeholders FILE, DIR and CODE mark it as a path."""

    group: str
    placeholder: str
    help: str


data, policy, service = (partial(Flag, group) for group in ("data", "policy", "service"))
code = partial(Flag, "your own code, as FILE.py:NAME or MODULE:NAME", "CODE")
Text = str | None
Texts = tuple[str, ...]
Number = Annotated[float | None, Strict()]
Count = Annotated[int, Field(strict=True, ge=1)]
Level = Literal["debug", "info", "warning", "error"]


class Settings(BaseModel):
    """What to serve, under which policy and where. `table` has the flags that describe a file."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    files: Annotated[Texts, data("FILE", "a table or a set file; several become Ray shards")] = ()
    ray_address: Annotated[Text, data("HOST:PORT", "load the files on this Ray cluster")] = None
    table: TableOptions = TableOptions()

    exact: Annotated[bool, Strict(), policy("", "answer exactly, which discloses rows")] = False
    epsilon: Annotated[Number, policy("E", "answer privately, within this whole budget")] = None
    delta: Annotated[Number, policy("D", "the budget's delta (1e-6)")] = None
    bounds: Annotated[Text, policy("FILE", "a schema with only ranges and categories")] = None
    ledger: Annotated[Text, policy("FILE", "the record of what is spent (FILE.ledger)")] = None
    new_budget: Annotated[Text, policy("NAME", "another budget for rows served before")] = None
    transcript: Annotated[Text, policy("FILE", "record every reply, for nashplane audit")] = None

    kit: Annotated[Text, service("DIR", "this player's folder from nashplane provision")] = None
    listen: Annotated[str, service("HOST:PORT", "where to listen")] = "127.0.0.1:7700"
    join: Annotated[Text, service("HOST:PORT", "open no port, and dial this coordinator")] = None
    keepalive: Annotated[Number, service("SECONDS", "with --join, between pings (10)")] = None
    max_request_mib: Annotated[Count, service("N", "the largest request")] = Field(
        Limits.request_bytes // MIB, le=MAX_MESSAGE_BYTES // MIB
    )
    max_fan: Annotated[Count, service("N", "the most normals in a request")] = Field(
        Limits.fan, le=MAX_FAN
    )
    max_concurrent: Annotated[Count, service("N", "the most requests in hand at once")] = Field(
        Limits.concurrent, le=256
    )
    log_level: Annotated[Level, service("LEVEL", "debug, info, warning or error")] = "info"

    set: Annotated[Text, code("serve this ConvexSet instead of a file")] = None
    spaces: Annotated[Texts, code("also play in this Space")] = ()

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
        if self.table.missing == "robust":
            raise InputError("--missing robust is the coordinator's choice: give it to solve")
        if self.bounds is not None and self.table.schema is not None:
            raise InputError("the schema holds the bounds, so give --schema or --bounds, not both")
        if self.join is not None and "listen" in self.model_fields_set:
            raise InputError("--join opens no port, so it cannot go with --listen: choose one")
        if self.join is None and self.keepalive is not None:
            raise InputError("--keepalive is for --join: a coordinator that dials sets its own")
        if bool(self.files) == (self.set is not None):
            raise InputError("give the file to serve, or else --set")
        if not self.exact and (self.set or self.spaces):
            raise InputError("--set and --space cannot be made private: they need --exact")
        if self.set and (self.table != TableOptions() or self.ray_address):
            raise InputError("--set serves no file, so the flags that describe one do not apply")

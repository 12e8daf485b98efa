"""A coordinator that dials a player."""

from dataclasses import dataclass, replace
from typing import Any

import grpc

from nashplane.errors import InputError
from nashplane.transport.grpc import contract
from nashplane.transport.grpc.addresses import Address, checked_name, parse_address
from nashplane.transport.grpc.certificates import COORDINATOR, Kit
from nashplane.transport.grpc.channels import Diagnosis, diagnose, open_channel
from nashplane.transport.grpc.connection import Connection, Timing
from nashplane.transport.grpc.kits import Location, load_kit


def connect(
    address: str,
    kit: Location | Kit,
    name: str | None = None,
    *,
    deadline: float = 600.0,
    wait: float = 30.0,
    keepalive: float = 10.0,
) -> Connection:
    """A player that runs elsewhere, to pass to `solve`. It is contacted when it is first asked.

    Parameters
    ----------
    address : str
        HOST:PORT or NAME@HOST:PORT.
    kit : path
        The coordinator's folder from `nashplane provision`.
    name : str, optional
        With a name, here or in the address, no other player of the study is accepted.
    deadline : float, default 600
        The seconds that one answer may take.
    wait : float, default 30
        The seconds for which a player that is late or lost is tried.
    keepalive : float, default 10
        A player counts as lost once the link has been silent for three times this many seconds.

    Returns
    -------
    Connection
        Close it, or use it in a `with` block.

    Examples
    --------
    >>> from nashplane import Hull, connect, solve
    >>> with connect("first@127.0.0.1:7700", "study/coordinator") as first:  # doctest: +SKIP
    ...     result = solve(first, Hull([[0, 0], [0, 2]]))
    """
    parsed = parse_address(address)
    if name is not None:
        if parsed.name not in (None, checked_name(name)):
            raise InputError(f"the address {address} names another player than {name}")
        parsed = replace(parsed, name=checked_name(name))
    if parsed.name == COORDINATOR:
        raise InputError(f"{COORDINATOR} is not the name of a player")
    timing = Timing(deadline, wait, keepalive)
    own = kit if isinstance(kit, Kit) else load_kit(kit)
    return Connection(parsed, _Dialling(own, keepalive), timing)


@dataclass(frozen=True)
class _Dialling:
    """The `Route` to a player that listens."""

    kit: Kit
    keepalive: float

    def open(self, address: Address) -> "_Channel":
        return _Channel(open_channel(address, self.kit, self.keepalive))

    def diagnose(self, address: Address) -> Diagnosis:
        return diagnose(address, self.kit)


class _Channel:
    """The `Link` that the coordinator has opened."""

    def __init__(self, channel: grpc.Channel) -> None:
        self._channel = channel
        self._methods: dict[str, Any] = {
            method: channel.unary_unary(f"/{contract.SERVICE}/{method}")
            for method in (contract.GREET, contract.ASK)
        }

    def call(self, method: str, message: bytes, session: str, timeout: float | None) -> bytes:
        metadata = ((contract.SESSION_KEY, session),) if session else ()
        return self._methods[method](message, timeout=timeout, metadata=metadata)

    def close(self) -> None:
        self._channel.close()

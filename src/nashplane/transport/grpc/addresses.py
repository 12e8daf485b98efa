"""Where a party listens, and what it is called."""

import re
from dataclasses import dataclass

from nashplane.errors import InputError

_NAME = r"[a-z0-9](?:[a-z0-9-]{0,38}[a-z0-9])?"
_ADDRESS = re.compile(
    r"(?:(?P<name>[\w-]+)@)?(?P<host>[\w.-]+|\[[0-9a-f:.]+\]):(?P<port>\d{1,5})",
    re.ASCII | re.IGNORECASE,
)


@dataclass(frozen=True)
class Address:
    """A host and port, and the name of the player that is expected there, if any."""

    host: str
    port: int
    name: str | None = None

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class JoiningSite(str):
    """The name of a site whose player dials the coordinator, and so has no address."""


def as_joining(site: object) -> object:
    """A bare name, which has no dot, slash or colon, as a `JoiningSite`. Other sites stay."""
    return (
        JoiningSite(site) if isinstance(site, str) and re.fullmatch(_NAME, site.lower()) else site
    )


def is_address(text: str) -> bool:
    """Whether `text` has the form [NAME@]HOST:PORT."""
    return _ADDRESS.fullmatch(text) is not None


def parse_address(text: str) -> Address:
    found = _ADDRESS.fullmatch(str(text).strip())
    if not found or int(found["port"]) > 65535:
        raise InputError(f"{text!r} is not an address such as 127.0.0.1:7700 or [::1]:7700")
    name = found["name"] and checked_name(found["name"])
    return Address(found["host"].strip("[]"), int(found["port"]), name)


def parse_coordinator(text: str) -> Address:
    """Where a coordinator listens. Its certificate has one name only, so the address needs none."""
    address = parse_address(text)
    if address.name is not None:
        raise InputError(f"a coordinator's address is HOST:PORT, with no name: give {address}")
    return address


def checked_name(name: str) -> str:
    """A party's name in lower case. Certificates carry it as a DNS label."""
    if not re.fullmatch(_NAME, name.lower()):
        raise InputError(
            f"{name!r} cannot name a party: use up to 40 letters (a to z), digits and inner hyphens"
        )
    return name.lower()

"""One class whose rows are spread over several sites."""

from collections.abc import Sequence
from typing import Any

from nashplane.errors import InputError
from nashplane.tables.options import MAX_SITES


class Team:
    """Sites that play together for one class, as if their rows were pooled.

    A team goes wherever a set or a connection does. No site sees another's rows.

    Parameters
    ----------
    *sites : Hull, Connection or Team
        Each holds some of the class's rows. In `fit`, files, addresses and data frames do too.

    Examples
    --------
    >>> from nashplane import Hull, Team, solve
    >>> result = solve(Team(Hull([[2, 1]]), Hull([[2, -1]])), Hull([[0, 0]]))
    >>> print(result.status, round(result.upper, 6))
    separated 2.0
    """

    def __init__(self, *sites: Any) -> None:
        if not sites:
            raise InputError("a team needs at least one site")
        if any(isinstance(each, list | tuple) for each in sites):
            raise InputError("give a team its sites one by one, as in Team(*sites)")
        self.sites: tuple[Any, ...] = tuple(sites_of(sites))

    def __repr__(self) -> str:
        return f"Team({', '.join(map(repr, self.sites))})"


def sites_of(parties: Sequence[Any]) -> list[Any]:
    """The parties, with each team replaced by its sites."""
    sites = [
        site for each in parties for site in (each.sites if isinstance(each, Team) else [each])
    ]
    if len(sites) > MAX_SITES:
        raise InputError(f"{len(sites):,} sites are more than the limit of {MAX_SITES}")
    return sites

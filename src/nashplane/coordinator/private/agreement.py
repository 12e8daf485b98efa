"""Comparing what the sites have declared, which is public and costs nothing.

Sites differ in their mix of classes, so a difference in units or spellings would be learned as
signal. Private holders send no ranges of their rows, which leaves their bounds files to compare.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from nashplane.columns.names import listed, name_key, unmatched
from nashplane.coordinator.federation import Member, Site
from nashplane.coordinator.match import Match
from nashplane.errors import InputError

# The ranges of one column agree if they share this much of all that they cover together.
LEAST_OVERLAP = 2 / 3
SHOWN = 5

#: The start of a sentence about a column, and two sites, each with what it has there.
Fault = tuple[str, tuple[Site, str], tuple[Site, str]]


def check_agreement(match: Match) -> None:
    """Refuse sites whose bounds or categories cannot be for the same quantities."""
    sites, pairs = match.federation.sites, dict[tuple[str, str], list[str]]()
    members = [each for members in match.federation.classes for each in members]
    for subject, *sides in (*_categories(sites), *_ranges(match, members)):
        (one, ours), (other, theirs) = sorted(sides, key=lambda side: side[0].number)
        pairs.setdefault((one.name, other.name), []).append(f"{subject} {ours} against {theirs}")
    for (first, second), faults in pairs.items():
        more = f"; and {len(faults) - SHOWN} more" * (len(faults) > SHOWN)
        raise InputError(
            f"{first} and {second} declare their columns differently, so the model would learn "
            f"the site and not the class: {'; '.join(faults[:SHOWN])}{more}. Nothing was "
            "spent. Give all sites one bounds file, in the same units and spellings"
        )


def _categories(sites: Sequence[Site]) -> Iterator[Fault]:
    """A site may lack some of the longest private list, but not have others in their place."""
    held = [(site, each) for site in sites for each in site.description.categories]
    private = [(site, each) for site, each in held if site.description.policy]
    private.sort(key=lambda pair: len(pair[1].values))
    longest = {name_key(each.column): (site, each.values) for site, each in private}
    for site, own in held:
        other, values = longest.get(name_key(own.column), (site, own.values))
        ours, theirs = unmatched(own.values, values)
        if ours and theirs:
            yield f"{own.column!r} has", (site, listed(ours)), (other, listed(theirs))


def _ranges(match: Match, members: Sequence[Member]) -> Iterator[Fault]:
    """Each column's ranges are compared through their extremes, so no pair of sites is tried."""
    private = {each.site: own for each in members if (own := each.description.policy)}
    sites, schema = list(private), match.schema.or_numbered(match.dimension)
    low, high = np.array([(each.low, each.high) for each in private.values()]).swapaxes(0, 1)

    def fault(column: int, at: int, other: Site, ends: tuple[float, float]) -> Fault:
        own = f"{low[at, column]:g} to {high[at, column]:g}"
        subject = f"{listed([schema.columns[column]])} is from"
        return subject, (sites[at], own), (other, "{:g} to {:g}".format(*ends))

    shared, covered = high.min(axis=0) - low.max(axis=0), high.max(axis=0) - low.min(axis=0)
    for column in np.flatnonzero((shared < LEAST_OVERLAP * covered) & ~schema.is_category).tolist():
        ends = max(low[:, column], high[:, column], key=np.ptp)
        at, other = int(ends.argmin()), int(ends.argmax())
        yield fault(column, at, sites[other], (low[other, column], high[other, column]))
    least, most = low.max(axis=0), high.min(axis=0)
    for member in members:
        if rows := member.description.moments:
            outside = (rows.mean < least) | (rows.mean > most)
            for column in np.flatnonzero(outside & ~schema.is_category).tolist():
                mean = rows.mean[column]
                at = int(np.maximum(low[:, column] - mean, mean - high[:, column]).argmax())
                yield fault(column, at, member.site, (rows.low[column], rows.high[column]))

"""Labels that may be one class under two spellings, which would set the sites against each other.

Two labels that occur at one site are two classes. Any other two are in doubt.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from itertools import combinations

from nashplane.columns.names import listed
from nashplane.coordinator.federation import Member, Site
from nashplane.errors import InputError
from nashplane.tables.categories import value_key

SYNONYMS = (
    {"1.0", "yes", "y", "true", "t", "positive", "pos", "+"},
    {"0.0", "-1.0", "no", "n", "false", "f", "negative", "neg", "-"},
)
# Two words with this share of their letters in common differ by a slip.
ALIKE = 0.85
SHOWN = 4
ADVICE = (
    "List the classes with --classes, with / between the spellings of one, as in "
    "--classes sick/ill,healthy"
)


def check_spellings(classes: Mapping[str, Sequence[Member]]) -> list[str]:
    """Refuse labels that look like two spellings of one, and warn of any others in doubt."""
    held: dict[Site, list[str]] = {}
    for label, members in classes.items():
        for member in members:
            held.setdefault(member.site, []).append(label)
    # Sites with the same labels count as one, so the work does not grow with their number.
    counts = Counter(tuple(labels) for labels in held.values())
    together = {pair for labels in counts for pair in combinations(labels, 2)}
    apart = [pair for pair in combinations(classes, 2) if pair not in together]
    if len(classes) == 2 and not _are_alike(*classes):
        return []
    examples = {tuple(labels): site.name for site, labels in reversed(held.items())}
    told = "; ".join(f"{examples[each]} has {listed(each)}" for each in list(counts)[:SHOWN])
    told += "; and so on" * (len(counts) > SHOWN)
    alike = [pair for pair in apart if _are_alike(*pair)]
    if doubtful := alike or [pair for pair in apart if _stands_in(*pair, counts)]:
        first, second = (listed([label]) for label in doubtful[0])
        raise InputError(
            f"the sites seem to spell their labels differently, so {first} and {second} would be "
            f"two classes that set the sites against each other: {told}. {ADVICE}"
        )
    if not apart:
        return []
    first, second = (listed([label]) for label in apart[0])
    return [
        f"the labels make {len(classes)} classes, and no site holds both {first} and {second} "
        f"({told}). If those are one class, the model sets the sites against each other. {ADVICE}"
    ]


def _is_number(label: str) -> bool:
    return bool(re.fullmatch(r"-?[\d.]+(e[-+]\d+)?", value_key(label)))


def _are_alike(one: str, other: str) -> bool:
    keys = {value_key(one), value_key(other)}
    if any(keys <= words for words in SYNONYMS):
        return True
    if _is_number(one) or _is_number(other):
        return False
    short, long = sorted((re.sub(r"\W", "", value_key(each)) for each in (one, other)), key=len)
    if not all(key.isalpha() for key in keys):
        # Signs such as < and > can be all that tells two classes apart.
        return len({re.sub(r"[-\s.']", "", key) for key in keys}) == 1 and short.isalpha()
    is_negated = long.endswith(short) and short != long
    is_slip = SequenceMatcher(None, short[:60], long[:60]).ratio() >= ALIKE and not is_negated
    return long.startswith(short) or is_slip


def _stands_in(one: str, other: str, counts: Counter[tuple[str, ...]]) -> bool:
    """Whether the sites' lists of labels suggest that one of these takes the other's place."""
    ours, theirs = ([each for each in counts if label in each] for label in (one, other))
    if _is_number(one) != _is_number(other):
        return all(len({*map(_is_number, labels)}) == 1 for labels in counts)
    if len(ours) > 1 or len(theirs) > 1 or not len(ours[0]) == len(theirs[0]) > 1:
        return False
    shared = set(ours[0]) & set(theirs[0])
    if not shared:
        return len(counts) == 2 and not _is_number(one)
    return len(shared) == len(ours[0]) - 1 and max(counts[ours[0]], counts[theirs[0]]) > 1

"""Which ledger a table is served under. A budget belongs to the rows, not to a file's name."""

import logging
import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from nashplane.accounting import Budget
from nashplane.errors import InputError
from nashplane.players.private.ledger import Ledger
from nashplane.players.private.likeness import Likeness
from nashplane.players.private.record import Known, Record
from nashplane.players.private.sketch import Sketch

log = logging.getLogger("nashplane.player")

LABEL = re.compile(r"\w[\w.-]{0,49}")
#: The label of a ledger that had spent on rows before the record knew them under another one.
INHERITED = "(inherited)"
NEW_BUDGET = "--new-budget NAME starts another budget, which adds to the loss of anyone in both"


def labelled_path(ledger: Path, label: str) -> Path:
    """Where the additional budget of this name is kept."""
    if not LABEL.fullmatch(label):
        raise InputError(
            "the name of a new budget has 1 to 50 letters, digits, dots, hyphens or underscores, "
            "and starts with a letter or a digit"
        )
    stem = ledger.name.removesuffix(".ledger").removesuffix(f".{label}")
    return ledger.with_name(f"{stem}.{label}.ledger")


def ledger_for(
    record: Record, sketch: Sketch, budget: Budget, wanted: Path, default: Path | None, label: str
) -> Ledger:
    """The ledger that these rows already have, or else the `wanted` one. They go on record.

    `default` is the ledger beside the table. With a `label`, only budgets of that name count.
    """
    known, suspects = record.ledgers(), record.suspects(sketch)
    if label:
        suspects = {each: found for each, found in suspects.items() if each.label == label}
    elif default and not wanted.exists() and _is_unrecorded(_look_at(default), known):
        wanted = default
    present = _look_at(wanted)
    own = known.get(present.name) if present else None
    if present and not own and _has_other_spending(present, suspects):
        chosen, label = None, label or (INHERITED if suspects else "")
    else:
        chosen = _recognised(suspects, own)
    path = _whereabouts(chosen, wanted if chosen == own else None) if chosen else wanted
    if path.resolve() != wanted.resolve():
        log.warning("these rows have been served before, so their ledger is %s", path)
    elif chosen is None and suspects:
        others = ", ".join(str(each.path) for each in suspects)
        log.warning("%s keeps counting, but rows like these are also served under %s", path, others)
    ledger = Ledger(budget, path)
    assert ledger.path is not None
    entry = replace(chosen, path=ledger.path) if chosen else Known(ledger.name, ledger.path, label)
    record.add(sketch, entry)
    if lost := ledger.mirror_to(record.folder / f"{ledger.name}.spent"):
        log.warning("%s is an older copy; the %.1f%% spent since still counts", path, 100 * lost)
    return ledger


def _look_at(path: Path) -> Ledger | None:
    return Ledger(None, path) if path.exists() else None


def _is_unrecorded(ledger: Ledger | None, known: Mapping[str, Known]) -> bool:
    """Whether a ledger has spent on rows that the record does not know, as in version 1."""
    return ledger is not None and ledger.name not in known and bool(ledger.entries())


def _has_other_spending(ledger: Ledger, suspects: Mapping[Known, Likeness]) -> bool:
    """Whether a ledger is more than an empty one, or an old copy of a suspect."""
    entries = set(ledger.entries())
    return bool(entries) and not any(
        entries <= set(Ledger(None, _whereabouts(each)).entries()) for each in suspects
    )


def _recognised(suspects: Mapping[Known, Likeness], own: Known | None) -> Known | None:
    """The ledger of the rows. `own` is the one that the holder points to, if it is on record.

    Two tables that differ in one line get the same ledger, unless one of them is refused.
    """
    if not suspects.keys() - {own}:
        return own
    if own and own.label and own in suspects:
        if suspects[own] == Likeness.SAME:
            return own
    else:
        # An additional budget is used only when it is asked for, or is all that the rows have.
        first = [each for each in suspects if not each.label] or list(suspects)
        if [suspects[each] for each in first] == [Likeness.SAME]:
            return first[0]
    if len(suspects) > 1:
        paths = " and ".join(sorted(str(each.path) for each in suspects))
        raise InputError(
            f"this table has rows like those served under {paths}, and no one ledger covers them "
            f"all. Serve those tables apart. {NEW_BUDGET}"
        )
    path = str(next(iter(suspects)).path)
    raise InputError(
        f"this table may have rows that were served under {path}: they are more alike than chance "
        f"explains, but not clearly the same. If it does, give --ledger {shlex.quote(path)}. If "
        f"not, {NEW_BUDGET}"
    )


def _whereabouts(known: Known, also_at: Path | None = None) -> Path:
    """Where a ledger is. While it is in its old place, the file `also_at` is only a copy."""
    if (there := _look_at(known.path)) and there.name == known.name:
        return known.path
    if also_at:
        return also_at
    raise InputError(
        f"these rows have been served under the ledger {known.path}, which is no longer there, so "
        f"what they have spent is unknown. Put it back, or give its new place with --ledger. "
        f"{NEW_BUDGET}"
    )

"""Which class each site's rows belong to: by the order of the sites, by name, or by label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from nashplane.columns.names import listed
from nashplane.columns.schema import Schema
from nashplane.columns.study import StudySchema
from nashplane.coordinator.federation import Federation, Member, Site
from nashplane.coordinator.spellings import check_spellings
from nashplane.errors import InputError
from nashplane.protocol.game import Description
from nashplane.tables.categories import class_order, class_position, value_key
from nashplane.tables.options import MAX_CLASSES
from nashplane.tables.roles import usual_labels

#: Members, each with its label as its site spells it.
Labelled = list[tuple[Member, str]]


@dataclass(frozen=True)
class Grouping:
    """What the user has said about the classes. By default each party is one."""

    #: The number of sites in each party, if some are teams.
    sizes: Sequence[int] = ()
    #: Whether labels may group the sites, and a site may hold several classes.
    reads_labels: bool = False
    #: A class for each party or, beside sites with several classes, for each that has no label.
    names: Sequence[Any] = ()
    #: What each party is called. That is its class too, unless labels say otherwise.
    keys: Sequence[Any] = ()
    #: Every class, each as its spellings or as one text with / between them.
    classes: Sequence[Any] = ()
    positive: object = None
    #: The classes of a model that is to be measured.
    known: Sequence[Any] = ()

    def with_study(self, study: StudySchema | None, sites: Sequence[Description]) -> "Grouping":
        """Where the user has named no class, the schema's first is the positive one."""
        is_open = self.positive is None and not (self.names or self.classes or self.known)
        if not (study and is_open and self.reads_labels):
            return self
        labels = [[each.label for each in own.classes] or [own.label] for own in sites]
        held = {label for own in labels for label in own}
        first = study.classes[0] if study.classes else None
        return replace(self, positive=first) if first in held and "" not in held else self

    def federation(self, sites: Sequence[Site]) -> Federation:
        remaining = iter(sites)
        teams = [[next(remaining) for _ in range(size)] for size in self.sizes or [1] * len(sites)]
        parties = [self._held(team) for team in teams]
        found = self._by_label(parties) if self._goes_by_label(parties) else self._by_party(parties)
        if len(found.classes) > MAX_CLASSES:
            raise InputError(
                f"{len(found.classes)} classes are more than the limit of {MAX_CLASSES}: sites of "
                "one class need the same label, or the same name in --class-names"
            )
        return found

    def _held(self, team: list[Site]) -> Labelled:
        """A party's members. Those of a team have no label unless they agree on one."""
        held: Labelled = []
        for site in team:
            labels = [each.label for each in site.description.classes]
            if len(labels) > 1 and (len(team) > 1 or not self.reads_labels):
                raise InputError(
                    f"{site.name} holds the classes {listed(labels)}, but stands for one here: "
                    "give it to `fit` as a site of its own, or serve one class with --class"
                )
            own = [(Member(site, each), each) for each in labels]
            held += own or [(Member(site), site.description.label)]
        if len(team) > 1 and len({value_key(label) for _, label in held if label}) > 1:
            return [(member, "") for member, _ in held]
        return held

    def _goes_by_label(self, parties: list[Labelled]) -> bool:
        if self.classes or any(map(_is_mixed, parties)):
            return True
        labels = [_label(party) for party in parties]
        distinct = {value_key(label) for label in labels if label}
        if self.known:
            is_same = all(labels) and distinct == {value_key(str(each)) for each in self.known}
            return is_same or bool(self.names) or len(parties) != len(self.known)
        if any(labels) and 0 < len(self.names) == labels.count("") < len(parties):
            return True
        is_chosen = self.positive is not None and not self.keys
        is_shared = 1 < len(distinct) < len(parties)
        return self.reads_labels and all(labels) and not self.names and (is_shared or is_chosen)

    def _by_party(self, parties: list[Labelled]) -> Federation:
        names = self.names or self.keys
        if self.names and (len(names) != len(parties) or len(set(names)) < 2):
            raise InputError(
                f"--class-names needs {len(parties)} names, one for each site, and at least two "
                "different ones. Fewer will do only beside sites that have a label column"
            )
        classes: dict[Any, list[Member]] = {}
        for name, party in zip(names or range(len(parties)), parties, strict=True):
            classes.setdefault(name, []).extend(member for member, _ in party)
        order = list(classes)
        if self.positive is not None:
            if not names:
                raise InputError(
                    "--positive is for labels; of sites that have none the first is positive"
                )
            order.insert(0, order.pop(class_position([*map(str, order)], str(self.positive))))
        warnings = () if names else _doubts(parties)
        members = tuple(tuple(classes[name]) for name in order)
        return Federation(members, tuple(order) if names else (), warnings)

    def _by_label(self, parties: list[Labelled]) -> Federation:
        held = self._named(parties)
        # A site that declares its labels may keep apart two that differ only in case.
        own = {(member.site, value_key(label)): label for member, label in held}
        strict = {value_key(text) for at, text in held if own[at.site, value_key(text)] != text}
        spellings = self._spellings({label for _, label in held})

        def key(label: str) -> str:
            return label if value_key(label) in strict else value_key(label)

        first = {key(label): each[0] for each in spellings for label in each}
        classes: dict[str, list[Member]] = {each[0]: [] for each in spellings}
        if sum(len({*map(key, each)}) for each in spellings) > len(first):
            raise InputError("--classes lists a label under two classes")
        for member, label in held:
            if spellings and key(label) not in first:
                among = "the model's classes" if self.known else "--classes"
                raise InputError(
                    f"{member.site.name} has the label {listed([label])}, which is not among "
                    f"{among}: {listed(list(classes))}. To join two spellings, list them in "
                    "--classes with / between them, as in sick/ill,healthy"
                )
            classes.setdefault(first.setdefault(key(label), label), []).append(member)
        if empty := [name for name, members in classes.items() if not members]:
            raise InputError(f"no site has a row with the label {listed(empty)}")
        if len(classes) < 2:
            raise InputError(f"every row has the label {listed(list(classes))}: two are needed")
        is_checked = not spellings and len(classes) <= MAX_CLASSES
        warnings = check_spellings(classes) if is_checked else []
        texts, members = list(classes), [tuple(each) for each in classes.values()]
        if self.known:
            places = [class_position(texts, str(each)) for each in self.known]
            order = dict(zip(self.known, places, strict=True))
        else:
            order = class_order(texts, self.positive, is_sorted=not spellings)
        return Federation(tuple(members[at] for at in order.values()), (*order,), (*warnings,))

    def _spellings(self, held: set[str]) -> list[list[str]]:
        """Those of each class that the user or a model lists, with the class's name first."""
        given = [
            [*map(str, each)] if isinstance(each, list | tuple) else [str(each)]
            for each in self.classes or self.known
        ]
        if self.known and len(given) != len(self.known):
            raise InputError(f"--classes needs the model's {len(self.known)} classes")
        whole = {value_key(label) for label in held}
        return [
            [part.strip() for part in each[0].split("/") if part.strip()] or each
            if self.classes and len(each) == 1 and value_key(each[0]) not in whole
            else each
            for each in given
        ]

    def _named(self, parties: list[Labelled]) -> Labelled:
        """Every member, with the user's name for the class of those that have no label."""
        bare = [at for at, party in enumerate(parties) if not _label(party)]
        if len(self.names) == len(parties) and not any(map(_is_mixed, parties)):
            bare = list(range(len(parties)))
        names = self.names or [self.keys[at] for at in bare if self.keys]
        if bare and len(names) != len(bare):
            sites = listed([parties[at][0][0].site.name for at in bare])
            known = f" (the model's classes are {listed([*map(str, self.known)])})"
            raise InputError(
                f"no label tells the class of {sites}: name the column with --label where the "
                f"table is, or give --class-names one class for each{known * bool(self.known)}"
            )
        if names and not bare:
            raise InputError(
                "these sites name their classes themselves: leave out --class-names, and say "
                "which comes first with --positive"
            )
        named = {at: str(name) for at, name in zip(bare, names, strict=True)}
        return [
            (member, named.get(at) or label or _label(party))
            for at, party in enumerate(parties)
            for member, label in party
        ]


BY_PARTY = Grouping()


def _doubts(parties: list[Labelled]) -> tuple[str, ...]:
    """Why it may be a mistake to take each of these parties for a class."""
    first, labels = parties[0][0][0].description, [_label(party) for party in parties]
    if first.rows and len(parties) > 2:
        return (
            f"each of the {len(parties)} sites is taken as a class of its own, so the model sets "
            "every site against every other. If some hold the same class, name each site's class "
            "in order and repeat the name, as in --class-names case,case,control. If a column "
            "holds each row's class, name it with --label",
        )
    if all(labels) and len({*map(value_key, labels)}) == 1:
        return (
            f"both sites have only the label {listed(labels[:1])}, so the model sets one site "
            "against the other. If that is meant, name the two with --class-names",
        )
    # A column called y is as often a coordinate.
    inputs = [name for name in Schema.of(first).inputs if name.lower() != "y"]
    usual = usual_labels(inputs) if first.rows and not any(labels) else []
    return tuple(
        f"column {listed([name])} is used as a feature, and each site as one class: if that "
        "column holds each row's class, name it with --label"
        for name in usual[:1]
    )


def _is_mixed(party: Labelled) -> bool:
    return len(party[0][0].site.description.classes) > 1


def _label(party: Labelled) -> str:
    return next((label for _, label in party if label), "")

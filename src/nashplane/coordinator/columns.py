"""Which of the sites' columns a run leaves out. A site need not restart for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from nashplane.columns.names import find_names, listed, unmatched
from nashplane.columns.schema import Schema
from nashplane.columns.study import StudySchema
from nashplane.errors import InputError
from nashplane.protocol.game import Description


@dataclass(frozen=True)
class ColumnChoice:
    """The columns to `keep`, if not all, and those to `ignore`. A text column goes as a whole.

    `is_checked` says that tables on this machine were read with the same choice, so that a name
    which no site has any more is no mistake.
    """

    keep: Sequence[str] = ()
    ignore: Sequence[str] = ()
    is_checked: bool = False
    #: A model's columns, which are kept, in its own order and spelling.
    model: Schema | None = None
    #: The schema that every site must have.
    study: StudySchema | None = None

    def shared_study(
        self, names: Sequence[str], sites: Sequence[Description]
    ) -> StudySchema | None:
        """The schema of the sites that have one. Two that read a table differently are refused."""
        texts = {each.study: name for name, each in zip(names, sites, strict=True)}
        if not (self.study or any(texts)):
            return None
        if self.study and "" in texts:
            raise InputError(f"{texts['']} has no schema: start it with the same --schema")
        studies = [("this run", self.study)] if self.study else []
        studies += [(name, StudySchema.from_json(text)) for text, name in texts.items() if text]
        for name, study in studies[1:]:
            if difference := studies[0][1].difference(study):
                raise InputError(f"{studies[0][0]} and {name} have different schemas: {difference}")
        return studies[0][1]

    def joint(self, names: Sequence[str], sites: Sequence[Description]) -> Schema:
        """The columns that all sites will use, once they have left out the others."""
        if self.model and self.model.columns and any(each.columns for each in sites):
            return Schema.joint(["the model", *names], [self.model, *sites])
        return Schema.joint(names, sites)

    def omitted(self, names: Sequence[str], sites: Sequence[Description]) -> list[tuple[str, ...]]:
        """What each site is to leave out, in its own spelling. Only named columns can be."""
        model, keep, ignore = self.model, self.keep, self.ignore
        if model is None and any(each.left_out or each.categories for each in sites):
            ignore = [*ignore, *unmatched(unusable(sites), keep)[0]]
        elif model and not model.index_range:
            keep = model.inputs
        if not (keep or ignore):
            return [()] * len(sites)
        held = [Schema.of(each).inputs for each in sites]
        if (self.keep or self.ignore) and not self.is_checked:
            self._check(names, sites)
        wanted = unmatched(keep, ignore)[0]
        return [_omitted(*each, wanted, ignore) for each in zip(names, held, strict=True)]

    def _check(self, names: Sequence[str], sites: Sequence[Description]) -> None:
        unknown = self.ignore
        for name, each in zip(names, sites, strict=True):
            if not each.columns:
                raise InputError(f"{name} has no column names, so none can be chosen or left out")
            inputs = Schema.of(each).inputs
            unknown = unmatched(unknown, [*inputs, *each.left_out])[0]
        if unknown:
            raise InputError(
                f"no site has a column {listed(unknown)} to leave out: {name} has {listed(inputs)}"
            )


def _omitted(
    site: str, inputs: Sequence[str], keep: Sequence[str], ignore: Sequence[str]
) -> tuple[str, ...]:
    lacking, others = unmatched(keep, inputs) if keep and inputs else ([], [])
    if lacking:
        raise InputError(f"{site} has no column {listed(lacking)}")
    ignored = (inputs[at] for at in find_names(ignore, inputs) if at is not None)
    omitted = tuple(dict.fromkeys([*others, *ignored]))
    if inputs and len(omitted) == len(inputs):
        raise InputError(f"no column of {site} is left")
    return omitted


def unusable(sites: Sequence[Description]) -> list[str]:
    """The columns that some site took for identifiers or dates, and those with no value at all."""
    empty = Schema.of(sites[0]).empty
    for each in sites[1:] if empty else ():
        empty = unmatched(empty, unmatched(empty, Schema.of(each).empty)[0])[0]
    return list(dict.fromkeys([*(name for each in sites for name in each.left_out), *empty]))


ALL_COLUMNS = ColumnChoice()


def narrowed(site: Description, omitted: Sequence[str]) -> Description:
    """A site's columns and dimension as they will be. The rest is known once it has been told."""
    if not omitted:
        return site
    left = Schema.of(site).without(omitted)
    return replace(
        site, columns=left.columns, categories=left.categories, dimension=len(left.columns)
    )

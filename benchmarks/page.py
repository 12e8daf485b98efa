"""The sections of docs/performance.md: how a benchmark declares one, and how it is written."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"

Row = Sequence[object]
#: A header, and rows that may still have to be measured.
Table = tuple[Row, Iterable[Row]]


@dataclass(frozen=True)
class Section:
    """A function that yields tables. Its docstring is the method, and its parameters are flags."""

    title: str
    measure: Callable[..., Iterable[Table]]

    @property
    def name(self) -> str:
        return self.measure.__name__

    @property
    def module(self) -> str:
        return Path(inspect.getfile(self.measure)).stem

    @property
    def parameters(self) -> dict[str, inspect.Parameter]:
        return dict(inspect.signature(self.measure).parameters)

    @property
    def introduction(self) -> str:
        return f"## {self.title}\n\n{inspect.getdoc(self.measure)}"

    def lines(self, tables: Iterable[Table], flags: Sequence[str]) -> Iterator[str]:
        """The section in Markdown, each row as soon as it is measured."""
        yield self.introduction
        for table in tables:
            yield ""
            yield from markdown(table)
        yield f"\nFrom `{' '.join(['python3 run.py benchmark', self.name, *flags])}`."


def section(title: str) -> Callable[[Callable[..., Iterable[Table]]], Section]:
    """Declare a section of the page, which takes the name of the function."""
    return lambda measure: Section(title, measure)


def markdown(table: Table) -> Iterator[str]:
    header, rows = table
    yield _line(header)
    yield "|---" * len(header) + "|"
    yield from map(_line, rows)


def replace_block(page: Path, name: str, lines: Iterable[str]) -> None:
    """Replace what stands between the markers of `name`, or add it at the page's end."""
    start, end = _markers(name)
    block, text = "\n".join([start, *lines, "", end]), page.read_text("utf-8")
    text, found = re.subn(f"{start}.*?{end}", lambda _: block, text, flags=re.S)
    page.write_text(text if found else f"{text}\n{block}\n", "utf-8")


def read_block(page: Path, name: str) -> str:
    start, end = _markers(name)
    return page.read_text("utf-8").partition(start)[2].partition(end)[0].strip()


def read_table(name: str) -> list[dict[str, str]]:
    """The rows of a section that has one table, by their columns' names."""
    lines = re.findall(r"^\| (.*) \|$", read_block(PAGE, name), re.M)
    header, *rows = (line.split(" | ") for line in lines)
    return [dict(zip(header, row, strict=True)) for row in rows]


def _markers(name: str) -> tuple[str, str]:
    return f"<!-- {name} -->", f"<!-- end of {name} -->"


def _line(row: Row) -> str:
    return f"| {' | '.join(map(str, row))} |"

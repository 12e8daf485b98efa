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
        for header, rows in tables:
            yield f"\n{_line(header)}\n|{'---|' * len(header)}"
            yield from map(_line, rows)
        yield f"\nFrom `{' '.join(['python3 run.py benchmark', self.name, *flags])}`."

    def write(self, lines: Iterable[str], page: Path = PAGE) -> None:
        """Replace what stands between this section's markers, or add it at the page's end."""
        start, end = f"<!-- {self.name} -->", f"<!-- end of {self.name} -->"
        block, text = "\n".join([start, *lines, end]), page.read_text("utf-8")
        text, found = re.subn(f"{start}.*?{end}", lambda _: block, text, flags=re.S)
        page.write_text(text if found else f"{text}\n{block}\n", "utf-8")


def section(title: str) -> Callable[[Callable[..., Iterable[Table]]], Section]:
    """Declare a section of the page, which takes the name of the function."""
    return lambda measure: Section(title, measure)


def _line(row: Row) -> str:
    return f"| {' | '.join(map(str, row))} |"

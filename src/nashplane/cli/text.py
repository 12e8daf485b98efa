"""Text for a terminal."""

from collections.abc import Sequence


def printable(text: str) -> str:
    """Names come from files and peers, and must not steer the terminal or start a line."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """A table as text, with its first column to the left and the others to the right."""
    rows = [[*map(printable, row)] for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, rest, widths)]).rstrip()
        for name, *rest in rows
    )


def labelled(lines: Sequence[tuple[str, str]], width: int) -> str:
    """Lines of text, each after its label."""
    return "\n".join(f"{label:<{width}}{printable(text)}" for label, text in lines)

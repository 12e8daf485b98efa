"""The README's figures, which are read from docs/performance.md."""

import re
from itertools import takewhile

from benchmarks.page import PAGE, Row, markdown, read_table, replace_block

README = PAGE.parents[1] / "README.md"


def _number(cell: str) -> float:
    return float(re.search(r"\d[\d.]*", cell)[0])


def _span(cells: list[str]) -> str:
    numbers = [*map(_number, cells)]
    return " to ".join(
        f"{each:.{0 if each >= 9.5 else 1}f}" for each in (min(numbers), max(numbers))
    )


def _speed(*sections: str) -> str:
    rows = [row for each in sections for row in read_table(each)[:-1]]  # The last is their mean.
    return f"{_span([row['Faster peer / ours'] for row in rows])} times as fast as"


def _rows() -> list[Row]:
    rounds = {row.pop("Strategy"): [*row.values()] for row in read_table("rounds")}
    admm = min(map(_number, rounds["ADMM, tuned penalty"]))
    million, *following = read_table("large")
    peers = takewhile(lambda row: not row["Case"], following)
    rivals = [
        f"{_number(each['Peer / ours']):.1f} times as fast as {each['Peer']}" for each in peers
    ]
    flower = read_table("flower")
    ours = [int(row["Nashplane"]) for row in flower]
    slower = min(_number(row["Flower / ours"]) for row in flower)
    a9a = read_table("private")[0]
    return [
        [
            "Rounds on six public sets",
            f"{_span(rounds['`fan`'])}; tuned ADMM needs {admm:.0f} or more",
        ],
        [
            "Rounds over eight unlike sites",
            f"{min(ours)} to {max(ours)}; tuned Flower needs "
            f"{slower:.1f} times as many or more to come within 1e-3",
        ],
        [
            "Tall public sets",
            f"{_speed('tall')} the faster of NuSVC and CVXPY with Clarabel, pooled",
        ],
        ["Small or wide public sets", f"{_speed('small', 'wide')} those"],
        ["Other norms and uncertain rows", f"{_speed('norms')} CVXPY with Clarabel"],
        [million["Case"], f"{million['Nashplane']}: {', and '.join(rivals)}"],
        [
            "Private, at epsilon 1",
            f"{a9a['ε = 1']}% right on {a9a['Data']}; exact, {a9a['Exact']}%",
        ],
    ]


def headlines() -> list[str]:
    """The lines of the README's table."""
    return list(markdown((["Work", "Result"], _rows())))


def write_headlines() -> None:
    replace_block(README, "headlines", headlines())

"""A run in words, for a reader who does not know the game."""

from collections.abc import Sequence

from nashplane.coordinator.result import Result, Round, Status

# A regret above this share of the distance is too large to speak of an equilibrium.
SMALL_REGRET = 1e-2
# One below this share is only rounding.
NO_REGRET = 1e-12

GAME = (
    "Each player picks a point of its own set, and the boundary is drawn midway between the two "
    "points. A player's payoff is how far its whole set stays clear of that boundary, and is "
    "negative if the boundary cuts the set. Play is at a Nash equilibrium when neither player can "
    "gain by moving alone. The boundary then has the widest margin."
)
SOFT = " The margin is soft: a class's set is its hull, shrunk so that some rows lie outside."
RAMP = (
    "This run is a descent, not a game, so it has no payoffs. Each class reports its loss for a "
    "boundary, and the boundary is moved to lower their sum, which is called the objective."
)
PRIVATE = (
    "In private play each class answers with noise that hides any one row, and the boundary is "
    "moved on those answers. There are no exact payoffs, and no bounds on the distance."
)
QUESTIONS = {
    "Describe": "The players introduce their sets.",
    "Project": "A player is shown a target, such as the other's point, and gives its best "
    "response: the point of its own set that is nearest the target.",
    "Extreme": "The players are shown trial boundaries, and name the points of their sets that "
    "reach furthest toward the other side.",
}
SUMS = "The players answer with sums over their rows."


def number(value: float | None) -> str:
    """A figure as the page shows it."""
    return "not known" if value is None or not abs(value) < float("inf") else f"{value + 0.0:.6g}"


def is_game(result: Result) -> bool:
    """Whether the run had players' points, and bounds on their distance."""
    return result.upper is not None


def rules(result: Result) -> str:
    """What the run was trying to do."""
    if not is_game(result):
        return PRIVATE if result.spend else RAMP
    return GAME + SOFT * (result.margin != "hard" and bool(result.k))


def tell_round(now: Round, before: Round | None, result: Result, names: Sequence[str]) -> str:
    """What was asked, who moved and what came of it. `before` is the same game's last round."""
    asked = QUESTIONS.get(now.question, SUMS)
    if not is_game(result):
        if now.objective is not None:
            return f"{asked} The objective is {number(now.objective)}."
        if now.upper < float("inf"):
            return f"{asked} This round belongs to a game that finds a place to start from."
        return asked + " The boundary moves on those answers." * (now.normal is not None)
    if now.upper == float("inf"):
        return asked
    return " ".join(filter(None, [asked, _moves(now, before, names), _standing(now, names)]))


def _moves(now: Round, before: Round | None, names: Sequence[str]) -> str:
    if before is None:
        return "A game begins, with a point in each set."
    if not now.moved:
        moved = "Neither player moves."
    elif len(now.moved) == 1:
        moved = f"Only “{names[now.moved[0]]}” moves."
    else:
        moved = f"“{names[0]}” and “{names[1]}” both move."
    if now.distance is None or before.distance is None:
        return moved
    if number(now.distance) == number(before.distance):
        return f"{moved} The points stay {number(now.distance)} apart."
    way = "down" if now.distance < before.distance else "up"
    change = f"{way} from {number(before.distance)}"
    return f"{moved} The points are {number(now.distance)} apart, {change}."


def _standing(now: Round, names: Sequence[str]) -> str:
    if now.payoffs is None or now.regrets is None:
        return "The players did not both answer this boundary, so its payoffs are not known."
    seat = int(now.regrets[1] > now.regrets[0])
    cut = [f"“{name}”" for name, payoff in zip(names, now.payoffs, strict=True) if payoff < 0]
    place = f"cuts into {' and '.join(cut)}" if cut else "leaves each set on its own side"
    if now.regrets[seat] <= NO_REGRET * now.upper:
        return f"The boundary {place}, and neither player could gain by moving."
    return (
        f"The boundary {place}. “{names[seat]}” has the most to gain by moving: "
        f"up to {number(now.regrets[seat])}."
    )


def tell_result(result: Result) -> str:
    """What the end of the run means."""
    if result.status == Status.OVERLAPPING:
        return (
            "Both players can reach the same point. So the sets overlap, and no boundary "
            "separates them."
        )
    if result.status == Status.UNDECIDED:
        if not is_game(result):
            return "The run stopped before it had finished. Any boundary shown is the best so far."
        return (
            "Play stopped before an equilibrium was certified. The distance between the sets "
            f"lies between {number(result.lower)} and {number(result.upper)}."
        )
    if result.upper is None:
        return "Training has finished. A run of this kind gives a boundary, but no certificate."
    if result.regrets is None or max(result.regrets) > SMALL_REGRET * result.upper:
        return (
            "The result is certified. The distance between the sets lies between "
            f"{number(result.lower)} and {number(result.upper)}."
        )
    gain = f"more than {max(result.regrets):.2g} " * (
        max(result.regrets) > NO_REGRET * result.upper
    )
    return (
        f"This is a Nash equilibrium, to the tolerance: neither player can gain {gain}by moving "
        f"alone. The two points are the nearest pair, {number(result.upper)} apart, and each "
        "player's payoff is half of that."
    )

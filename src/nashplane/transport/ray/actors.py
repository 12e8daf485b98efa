"""Players as Ray actors. An actor is no privacy boundary: its driver can run any code in it."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager

from nashplane.protocol import Pending, Player, Request
from nashplane.transport.ray.workers import CALL_SECONDS, Worker
from nashplane.transport.recipe import Recipe


class ActorPlayer:
    """A holder that lives in an actor."""

    def __init__(self, worker: Worker) -> None:
        self.name, self._worker = worker.name, worker

    def ask(self, request: Request) -> Pending:
        return self._worker.call("answer", request)

    def close(self) -> None:
        self._worker.close()


@contextmanager
def host_actors(
    recipes: Sequence[Recipe], deadline: float = CALL_SECONDS
) -> Iterator[list[Player]]:
    """Build each holder in an actor of its own. `deadline` is the seconds for one answer."""
    with ExitStack() as stack:
        workers = [
            stack.enter_context(closing(Worker(recipe.name, seconds=deadline)))
            for recipe in recipes
        ]
        builds = [each.build(recipe.build) for each, recipe in zip(workers, recipes, strict=True)]
        for build in builds:
            build.result()
        yield [ActorPlayer(worker) for worker in workers]

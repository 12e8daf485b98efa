"""Independent jobs spread over the cores of a Ray cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from typing import Any, TypeVar

from nashplane.transport.ray.runtime import shared_ray
from nashplane.transport.ray.workers import Call, Worker

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def map_unordered(function: Callable[[Item], Outcome], items: Sequence[Item]) -> Iterator[Outcome]:
    """Yield `function(item)` for each item as it finishes. Closing the iterator ends the rest."""
    ray = shared_ray()
    waiting = list(reversed(items))
    size = min(len(waiting), max(1, int(ray.cluster_resources().get("CPU", 1))))
    with ExitStack() as stack:
        idle = [stack.enter_context(closing(Worker(f"Ray worker {n + 1}"))) for n in range(size)]
        for build in [worker.build(lambda: function) for worker in idle]:
            build.result()
        running: dict[Any, Call] = {}
        while waiting or running:
            while idle and waiting:
                call = idle.pop().call("__call__", waiting.pop())
                running[call.reference] = call
            (reference,), _ = ray.wait(list(running))
            call = running.pop(reference)
            idle.append(call.worker)
            yield call.result()

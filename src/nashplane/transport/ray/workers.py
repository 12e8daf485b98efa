"""An object in a Ray actor of its own, and calls to it that end in time and fail by name."""

import logging
import os
import pickle
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from logging.handlers import BufferingHandler
from typing import Any

import numpy as np

from nashplane.errors import InputError, PlayerError
from nashplane.transport.packing import pack
from nashplane.transport.ray.runtime import NODE_LABEL, shared_ray

START_SECONDS = 120.0
CALL_SECONDS = 3600.0
# An actor takes seconds to start, so a few are kept, emptied, for the next run.
SPARE_ACTORS = 2
# Arrays of this size travel through Ray's shared memory and arrive read-only.
SHARED_BYTES = 1 << 20

_spare: list[tuple[str, Any]] = []


class LostError(PlayerError):
    """An actor ended, and what it held is gone."""


class _Host:
    """The actor's side. Outcomes are values, so that an error keeps its type and its text."""

    def __init__(self) -> None:
        self.held: Any = None
        # Log messages, such as a column that a reader left out, belong in the driver's log.
        self._logged = BufferingHandler(sys.maxsize)
        logging.getLogger("nashplane").addHandler(self._logged)
        logging.getLogger("nashplane").setLevel(logging.INFO)

    def enter(self, folder: str, import_path: list[str]) -> None:
        sys.path.extend(entry for entry in import_path if entry not in sys.path)
        with suppress(OSError):  # Another machine need not have the driver's folder.
            os.chdir(folder)

    def run(self, packed: bytes, *buffers: Any) -> bytes:
        value = None
        fault: Exception | str | None = None
        try:
            method, arguments = pickle.loads(packed, buffers=buffers)
            if method is None:
                self.held = arguments[0]()
            else:
                value = getattr(self.held, method)(*arguments)
        except (InputError, OSError) as error:
            fault = error
        except Exception as error:
            fault = f"failed with {type(error).__name__}: {error}"
        messages = [(each.name, each.levelno, each.getMessage()) for each in self._logged.buffer]
        self._logged.flush()
        return pack((value, fault, messages))

    def empty(self) -> None:
        self.held = None


@cache
def _actor_class(ray: Any) -> Any:
    # Actors reserve no core: a cluster with fewer cores than players would wait for ever.
    return ray.remote(num_cpus=0)(_Host)


@dataclass
class Call:
    """A call on its way."""

    worker: "Worker"
    reference: Any
    if_late: str
    deadline: float

    def result(self) -> Any:
        """The call's value. `InputError` and `OSError` pass through; the rest are `PlayerError`."""
        worker = self.worker
        errors = worker.ray.exceptions
        try:
            packed = worker.ray.get(
                self.reference, timeout=max(self.deadline - time.monotonic(), 1)
            )
        except errors.GetTimeoutError:
            raise PlayerError(worker.name, self.if_late) from None
        except errors.RayError as error:
            raise LostError(worker.name, f"lost its Ray actor ({type(error).__name__})") from error
        worker.unanswered -= 1
        if packed is None:
            return None
        worker.bytes_moved += len(packed)
        value, fault, messages = pickle.loads(packed)
        for logger, level, text in messages:
            logging.getLogger(logger).log(level, "%s", text)
        if fault is not None:
            raise PlayerError(worker.name, fault) if isinstance(fault, str) else fault
        return value


class Worker:
    """One actor, on the node with `node` as its `label`, or else anywhere. It works in `folder`."""

    def __init__(
        self,
        name: str,
        node: str | None = None,
        seconds: float = CALL_SECONDS,
        folder: str = "",
        label: str = NODE_LABEL,
    ) -> None:
        self.name, self.ray, self.bytes_moved, self.unanswered = name, shared_ray(), 0, 0
        self._node, self._seconds, self._folder = node, seconds, folder or os.getcwd()
        self._session = self._current_session()
        self._actor, self._entered = None, None
        while node is None and self._actor is None and _spare:
            with suppress(IndexError, PlayerError):
                session, actor = _spare.pop()
                if session == self._session:
                    self._enter(actor).result()
                    self._actor = actor
        if self._actor is None:
            selector = {label: node} if node else None
            options = {"label_selector": selector, "scheduling_strategy": "SPREAD"}
            self._actor = _actor_class(self.ray).options(**options).remote()
            self.unanswered = 0
            self._entered = self._enter(self._actor)

    def build(self, make: Callable[[], object]) -> Call:
        """Make, in the actor, the object that it holds from now on."""
        if self._entered is not None:
            self._entered.result()
            self._entered = None
        return self._send(None, (make,), max(self._seconds, CALL_SECONDS))

    def call(self, method: str, *arguments: object) -> Call:
        """Call a method of the held object without waiting."""
        return self._send(method, arguments, self._seconds)

    def _send(self, method: str | None, arguments: tuple[object, ...], seconds: float) -> Call:
        if self._actor is None or self._session != self._current_session():
            raise PlayerError(self.name, "has been closed, or Ray has been shut down")
        buffers: list[Any] = []

        def keep_inside(buffer: pickle.PickleBuffer) -> bool:
            if buffer.raw().nbytes < SHARED_BYTES:
                return True
            buffers.append(np.frombuffer(buffer.raw(), np.uint8))
            return False

        try:
            packed = pack((method, arguments), keep_inside)
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(f"{self.name} cannot be sent to a Ray actor: {error}") from error
        self.bytes_moved += len(packed) + sum(buffer.nbytes for buffer in buffers)
        return self._expect(self._actor.run.remote(packed, *buffers), seconds, "gave no answer")

    def close(self) -> None:
        """End the actor, or keep it as a spare if it is idle."""
        actor, self._actor = self._actor, None
        if actor is None or self._session != self._current_session():
            return
        if self.unanswered or self._node or len(_spare) >= SPARE_ACTORS:
            self.ray.kill(actor)
        else:
            actor.empty.remote()
            _spare.append((self._session, actor))

    def _current_session(self) -> str:
        """Asked before each use: once Ray is shut down, any call would start a new one."""
        if not self.ray.is_initialized():
            return ""
        return self.ray.get_runtime_context().get_worker_id()

    def _enter(self, actor: Any) -> Call:
        return self._expect(
            actor.enter.remote(self._folder, sys.path), START_SECONDS, "found no node to run on"
        )

    def _expect(self, reference: Any, seconds: float, if_late: str) -> Call:
        self.unanswered += 1
        return Call(self, reference, f"{if_late} in {seconds:g} s", time.monotonic() + seconds)

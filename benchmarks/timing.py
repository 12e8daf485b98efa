"""Timing a contestant in a process of its own, so that it can be stopped and its memory seen."""

import multiprocessing
import re
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

REPEAT_SECONDS, MOST_REPEATS = 1.5, 30


@dataclass(frozen=True)
class Timing:
    """The best time, the peak memory beyond what the process had, and the value (None if late)."""

    seconds: float
    megabytes: float = float("nan")
    value: Any = None

    def __str__(self) -> str:
        if self.seconds == float("inf"):
            return "failed"
        return ("> " if self.value is None else "") + duration(self.seconds)


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1e3 * seconds:.3g} ms"


def _megabytes(field: str) -> float:
    found = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else float("nan")


def measure(
    work: Callable[[], Any], limit: float = 300, warm_up: Callable[[], Any] = list
) -> Timing:
    """Repeat `work` in a fork for a second or so. A first run longer than `limit` is stopped."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()

    def repeat() -> None:
        warm_up()
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak; Linux only.
        before, times = _megabytes("VmRSS"), []
        theirs.send("started")
        while sum(times) < REPEAT_SECONDS and len(times) < MOST_REPEATS:
            started = time.perf_counter()
            value = work()
            times.append(time.perf_counter() - started)
            if len(times) == 1:
                theirs.send(_megabytes("VmHWM") - before)
        theirs.send((min(times), value))

    child = context.Process(target=repeat)
    child.start()
    theirs.close()
    try:
        ours.recv()
        if not ours.poll(limit):
            return Timing(limit)
        megabytes, (seconds, value) = ours.recv(), ours.recv()
        return Timing(seconds, megabytes, value)
    except EOFError:  # The contestant failed, and has said why.
        return Timing(float("inf"))
    finally:
        child.kill()
        child.join()


def timed(*arguments: object, **options: Any) -> tuple[float, str]:
    """The seconds and the output of a fresh Python. `options` go to `subprocess.run`."""
    command, start = [sys.executable, *map(str, arguments)], time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=True, **options)
    return time.perf_counter() - start, done.stdout

"""Noise that a test can repeat."""

import threading
import zlib
from functools import cache

import numpy as np
import pytest


@pytest.fixture
def seeded_noise(monkeypatch):
    """The product's noise takes no seed, so tests of accuracy put a seeded one in its place."""
    # Players that work at the same time would draw from one stream in no fixed order.
    stream = cache(lambda name: np.random.default_rng(zlib.crc32(name.encode())))

    def add_noise(values, deviation):
        random = stream(threading.current_thread().name)
        return values + deviation * random.standard_normal(len(values))

    monkeypatch.setattr("nashplane.players.private.holder.add_gaussian_noise", add_noise)

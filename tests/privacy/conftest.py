import numpy as np
import pytest


@pytest.fixture
def seeded_noise(monkeypatch):
    """The product's noise takes no seed, so tests of accuracy put a seeded one in its place."""
    random = np.random.default_rng(0)
    monkeypatch.setattr(
        "nashplane.players.private.holder.add_gaussian_noise",
        lambda values, deviation: values + deviation * random.standard_normal(len(values)),
    )

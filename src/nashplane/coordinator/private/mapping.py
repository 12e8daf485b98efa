"""A kernel's feature map at the scale that a survey has found. It costs no budget."""

from dataclasses import replace

import numpy as np

from nashplane.coordinator.private.survey import Survey
from nashplane.coordinator.private.whitening import Whitening
from nashplane.errors import InputError
from nashplane.features.kernel import JointScale, Kernel
from nashplane.features.maps import features_of
from nashplane.protocol.features import MAX_KNOTS, FeatureMap
from nashplane.protocol.private import MAX_PRIVATE_DIMENSION, MAX_WHITENED_DIMENSION, View
from nashplane.protocol.view import Clamp

# Values are clipped this many standard deviations from the centre.
REACH = 2.5
# Noise hides fine detail, so the default gamma is this much smaller than in exact play.
SMOOTHING = 2.0
# Every feature has its own noise. By default there is one for each of so many rows, at mu = 1.
ROWS_PER_FEATURE = 4.0
FEWEST_FEATURES, MOST_FEATURES = 32, 256
SPLINE_PIECES = 6


def feature_map(kernel: Kernel, survey: Survey) -> FeatureMap:
    """A yes/no column keeps its own units, and has one step in a spline."""
    center, spread, is_binary = survey.center, survey.spread, survey.is_binary
    reach = np.where(is_binary, np.inf, REACH * spread)
    low, high = np.clip([center - reach, center + reach], survey.clamp.low, survey.clamp.high)
    knots = np.linspace(low, high, MAX_KNOTS, axis=1)
    knots[is_binary] = knots[is_binary].round()
    scale = np.where(is_binary, 1, spread)
    variance = SMOOTHING * (high > low) * (spread / scale) ** 2
    sized = replace(kernel, n_features=kernel.n_features or _default_count(kernel, survey))
    found = sized.map_at(JointScale(center, scale, low, high, variance, knots))
    if found.n_features > MAX_PRIVATE_DIMENSION:
        raise InputError(
            f"private play has at most {MAX_PRIVATE_DIMENSION:,} features, not "
            f"{found.n_features:,}: lower n_features"
        )
    return found


def _default_count(kernel: Kernel, survey: Survey) -> int:
    size = len(survey.center)
    if kernel.name == "spline":
        return size * int(np.clip(MAX_WHITENED_DIMENSION // size, 1, SPLINE_PIECES))
    count = np.clip(survey.signal * size**0.5 / ROWS_PER_FEATURE, FEWEST_FEATURES, MOST_FEATURES)
    # Fewer than a cosine and a sine for each column could not even show a plane.
    return max(2 * int(count / 2), min(2 * size, MAX_WHITENED_DIMENSION))


def feature_frame(spec: FeatureMap) -> Whitening:
    """Features are on one scale already, so only their centre and their length are unknown."""
    features = features_of(spec)
    box, longest = Whitening.within(Clamp(*features.box)), features.norm_bound
    span = 2 if spec.kernel == "rbf" else box.span
    view = View(box.view.center, np.ones(spec.n_features))
    return replace(box, view=view, radius=longest / span, span=span)

"""scikit-learn's own checks of an estimator."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from nashplane import NashSVC, WassersteinClassifier
from nashplane.protocol.features import KERNELS

pytestmark = pytest.mark.slow
CURVED = [
    kind(kernel=name, n_features=40)
    for kind in (NashSVC, WassersteinClassifier)
    for name in KERNELS
    if (kind, name) != (NashSVC, "rbf")
]


@pytest.mark.filterwarnings("ignore::nashplane.models.wasserstein.SwampedWarning")
@parametrize_with_checks([NashSVC(), NashSVC(C=1.0), NashSVC(kernel="rbf"), *CURVED])
def test_estimator_checks(estimator, check):
    check(estimator)

"""scikit-learn's own checks of an estimator."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from nashplane import NashSVC

pytestmark = pytest.mark.slow


@parametrize_with_checks([NashSVC(), NashSVC(C=1.0)])
def test_estimator_checks(estimator, check):
    check(estimator)

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from nashplane import WassersteinClassifier


@pytest.mark.filterwarnings("ignore::nashplane.models.wasserstein.SwampedWarning")
@parametrize_with_checks([WassersteinClassifier(), WassersteinClassifier(radius=0.01)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)

"""The ramp-loss classifier: the paper's test problems, speed beside SciPy, and wrong labels."""

import time
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from scipy import optimize, sparse, special
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from benchmarks.command import main
from benchmarks.data import load
from benchmarks.page import Table, section
from nashplane import Hull, WassersteinClassifier
from nashplane.models.evaluation import evaluate
from nashplane.models.synthetic import DISTRIBUTIONS, FlippedProblem

ALPHA, SIGMA, FLIPPED = 0.1, 0.05, 0.3
NOISY_SETS = ("spambase", "magic", "htru2")
# Each public set, and its number of splits. Small sets get more.
SPLITS = {
    **dict.fromkeys(("wdbc", "sonar", "tecator"), 10),
    **dict.fromkeys(("spambase", "mnist_3v8", "arcene", "eeg_eye"), 5),
    **dict.fromkeys(("magic", "htru2", "skin", "a9a", "sms_spam"), 2),
}


def paper_row(distribution: str, trials: int = 20) -> list[str]:
    found = []
    for seed in range(trials):
        problem = FlippedProblem(distribution, 10, seed)
        train, test = problem.sample(10_000, FLIPPED), problem.sample(100_000)
        ramp, hinge = (
            WassersteinClassifier(alpha=ALPHA, loss=loss).fit(*train) for loss in ("ramp", "hinge")
        )
        longest = max(start.rounds for start in ramp.result_.starts)
        found.append([1 - ramp.score(*test), 1 - hinge.score(*test), longest, ramp.n_iter_])
    mean, most = np.mean(found, axis=0), np.max(found, axis=0)
    errors = (f"{error:.1%}" for error in (mean[0], most[0], mean[1]))
    return [distribution, *errors, f"{most[2]:.0f}", f"{mean[3]:.0f}"]


def smoothed(point: np.ndarray, X: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
    """Equation (36) and its gradient, as one would write them in NumPy."""
    coef, margins = point[:-1], y * (X @ point[:-1] + point[-1])
    upper, lower = (1 - margins) / SIGMA, -margins / SIGMA
    loss = SIGMA * np.mean(np.logaddexp(0, upper) - np.logaddexp(0, lower))
    slopes = y * (special.expit(lower) - special.expit(upper)) / len(y)
    return ALPHA * coef @ coef / 2 + loss, np.append(ALPHA * coef + slopes @ X, slopes.sum())


def speed_row(distribution: str, rows: int) -> list[str]:
    """SciPy stops as soon as it is within 1e-8 of Nashplane's objective, or by its own rule."""
    X, y = FlippedProblem(distribution, 100, 0).sample(rows, FLIPPED / 3)
    model = WassersteinClassifier(alpha=ALPHA, start="zero").fit(X[:30_000], y[:30_000])
    began = time.perf_counter()
    model.fit(X, y)
    ours = time.perf_counter() - began
    objective = smoothed(np.append(model.coef_, model.intercept_), X, y)[0]

    def stop(intermediate_result: Any) -> None:
        if intermediate_result.fun <= objective * (1 + 1e-8):
            raise StopIteration

    began = time.perf_counter()
    plain = optimize.minimize(smoothed, np.zeros(101), (X, y), "L-BFGS-B", True, callback=stop)
    theirs = time.perf_counter() - began
    return [
        distribution,
        f"{ours:.2f} s, {model.result_.starts[0].rounds} passes",
        f"{theirs:.2f} s, {plain.nfev} passes",
        f"{theirs / ours:.1f}",
        f"{objective:.9f}",
        f"{plain.fun:.9f}",
    ]


def noise_rows(name: str, folder: str, trials: int = 5) -> Iterable[list[str]]:
    """Random flips hit any row. Confident ones hit the rows that a clean model is surest of."""
    X, y = load(name, folder)
    for kind, share in (("none", 0), ("random", 0.2), ("confident", 0.1)):
        found = []
        for seed in range(trials):
            rows, held_out, labels, truth = train_test_split(X, y, test_size=0.3, random_state=seed)
            logistic = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
            order = np.random.default_rng(seed).permutation(len(labels))
            if kind == "confident":
                order = np.argsort(-labels * logistic.fit(rows, labels).decision_function(rows))
            noisy = labels.copy()
            for label in (1, -1):
                members = order[labels[order] == label]
                noisy[members[: round(share * len(members))]] = -label
            models = WassersteinClassifier(), make_pipeline(StandardScaler(), LinearSVC()), logistic
            found.append([model.fit(rows, noisy).score(held_out, truth) for model in models])
        flips = f"{share:.0%} {kind}" if share else kind
        yield [name, flips, *(f"{100 * mean:.1f}" for mean in np.mean(found, axis=0))]


def tuned_row(name: str, folder: str) -> list[str]:
    (X, y), found = load(name, folder), []
    for seed in range(SPLITS[name]):
        rows, held_out, labels, truth = train_test_split(X, y, test_size=0.3, random_state=seed)
        is_flipped = np.random.default_rng(seed).permutation(len(labels)) < 0.2 * len(labels)
        noisy, scaler = np.where(is_flipped, -labels, labels), StandardScaler()
        scaler.set_params(with_mean=not sparse.issparse(X))
        with warnings.catch_warnings(action="ignore"):  # The weakest penalties do not converge.
            logistic = make_pipeline(scaler, LogisticRegressionCV()).fit(rows, noisy)
        models = WassersteinClassifier().fit(rows, noisy), logistic
        found.append([100 * model.score(held_out, truth) for model in models])
    ours, theirs = np.mean(found, axis=0)
    return [name, f"{ours:.1f}", f"{theirs:.1f}", f"{ours - theirs:+.1f}"]


def evaluation_row(name: str, folder: str) -> list[object]:
    rows, held_out, labels, truth = train_test_split(
        *load(name, folder), test_size=0.3, random_state=0
    )
    model = WassersteinClassifier().fit(rows, labels)
    found = evaluate(model, Hull(held_out[truth > 0]), Hull(held_out[truth < 0]))
    error = abs(found.auc - roc_auc_score(truth, model.decision_function(held_out)))
    return [name, len(truth), len(found.thresholds) - 1, f"{error:.0e}", found.rounds]


@section("Speed on the ramp loss")
def ramp_speed(rows: int = 1_000_000) -> Iterator[Table]:
    """One start on 1,000,000 x 100 rows, against plain SciPy L-BFGS to the same objective."""
    header = ["Rows", "Nashplane", "SciPy L-BFGS", "Ratio", "Objective", "SciPy's objective"]
    yield header, (speed_row(distribution, rows) for distribution in DISTRIBUTIONS[:2])


@section("The ramp loss on the paper's problems")
def paper() -> Iterator[Table]:
    """The default starts on the problems of section 4.1 of Ho-Nguyen and Wright, with d = 10,
    n = 10,000, alpha = 0.1, sigma = 0.05 and kappa = 0.3. Test errors are means of 20 trials.
    """
    header = ["Rows", "Ramp", "Its worst trial", "Hinge", "Most rounds a start", "Rounds in all"]
    yield header, map(paper_row, DISTRIBUTIONS)


@section("Wrong labels")
def noise(data: str) -> Iterator[Table]:
    """A share of each class's training labels is flipped: at random, or those of the rows that a
    logistic regression on the clean labels is surest of. All three models have default settings and
    standardised columns. The figures are held-out accuracy in %, as means of five 70/30 splits.
    """
    header = ["Data", "Flips", "WassersteinClassifier", "LinearSVC", "LogisticRegression"]
    yield header, (row for name in NOISY_SETS for row in noise_rows(name, data))


@section("The default ramp against tuned logistic regression")
def ramp_default(data: str) -> Iterator[Table]:
    """A fifth of the training labels are flipped at random. `LogisticRegressionCV` gets
    standardised columns, and chooses its C by five folds. The figures are held-out accuracy in %,
    as means of two to ten 70/30 splits.
    """
    header = ["Data", "WassersteinClassifier", "LogisticRegressionCV", "Lead"]
    yield header, (tuned_row(name, data) for name in SPLITS)


@section("Evaluation from histograms")
def evaluation(data: str) -> Iterator[Table]:
    """The AUC from two exact holders' histograms, against that of the pooled scores. The model is
    a default `WassersteinClassifier`, and 30% of each set is held out.
    """
    header = ["Data", "Held-out rows", "Bins", "Error in AUC", "Rounds"]
    yield header, (evaluation_row(name, data) for name in NOISY_SETS)


if __name__ == "__main__":
    main(globals().values())

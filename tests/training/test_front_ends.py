"""The library, the estimators and the command give one model, or one refusal, for each setting."""

import json
import pickle
import time
import zlib
from contextlib import ExitStack
from functools import cache

import numpy as np
import pandas as pd
import pytest
from support.training import Cut

from nashplane import (
    ConvexSet,
    Hull,
    InputError,
    Lp,
    Model,
    NashSVC,
    Network,
    PlayerError,
    WassersteinClassifier,
    fit,
    load_model,
    solve,
    solve_ramp,
)
from nashplane.accounting import Budget
from nashplane.cli.main import main
from nashplane.hosting.private import private_recipe
from nashplane.players.exact import ExactHolder
from nashplane.transport.grpc.kits import load_kit, provision
from nashplane.transport.grpc.server import serving
from nashplane.transport.local import LocalPlayer

pytestmark = pytest.mark.filterwarnings("ignore:.*undecided")
NAMES, EPSILON, BOUNDS = ["age", "dose", "pulse"], 2.0, (-40, 40)


def frames(sizes, apart):
    random = np.random.default_rng(0)
    rows = [random.normal(size=(size, 3)) + apart * np.eye(3)[at] for at, size in enumerate(sizes)]
    return [pd.DataFrame(each * [1, 3, 0.5], columns=NAMES) for each in rows]


DATA = {
    "two": frames([400, 600], 2.0),
    "apart": frames([60, 40], 7.0),
    "three": frames([400, 600, 500], 2.0),
    "inside": [frames([60], 1.5)[0], frames([3000], 0)[0]],
}
RAMP = {"loss": "ramp"}
START, LOSSY = [[3, -1, 0], [-1, 3, 0.5]], Network(loss=0.3, staleness=2, seed=1)
# The data, the settings as `fit` takes them, and the refusal in exact and in private play.
CASES = [
    ("two", {}, None, None),
    ("three", {}, None, None),
    ("three", {"nu": 0.5, "standardize": True}, None, None),
    ("inside", {}, None, None),
    ("two", {"nu": 0.5}, None, None),
    ("two", {"nu": "auto", "standardize": False}, None, None),
    ("two", {"nu": 0.9}, "nu = 0.9 is impossible", "nu = 0.9 is impossible"),
    ("two", {"C": 0.1}, None, "C cannot be private"),
    ("two", {"C": -1.0}, "C must be a positive", "C must be a positive"),
    ("two", {"nu": 0.5, "C": 1.0}, "not both|not allowed with", "not both|not allowed with"),
    ("apart", {"hard": True}, None, "a hard margin cannot be private"),
    ("two", {"nu": 0.5, "p": 1.0}, None, r"Lp\(1\) cannot be private"),
    ("two", {"p": 3.0}, None, r"Lp\(3\) cannot be private"),
    ("two", {"nu": 0.5, "strategy": "wolfe"}, None, "wolfe cannot be private"),
    ("two", {"strategy": "guess"}, "unknown strategy", "unknown strategy"),
    ("two", {"nu": 0.5, "tol": 0.01}, None, None),
    ("two", {"tol": 2.0}, "tol must be", "tol must be"),
    ("two", {"nu": 0.5, "max_rounds": 4}, None, "max_rounds of at least 10"),
    ("two", {"max_rounds": 10}, None, None),
    ("two", {"max_rounds": 0}, "max_rounds must be", "max_rounds must be"),
    ("two", {"time_limit": 600.0}, None, None),
    ("two", {"time_limit": -1.0}, "time_limit must be", "time_limit must be"),
    ("two", {"nu": 0.5, "start": START, "max_rounds": 3}, None, "start cannot be private"),
    ("three", {"nu": 0.5, "start": START}, "each of two classes", "start cannot be private"),
    ("two", {"start": START}, "start applies to one game", "start (applies to one|cannot be)"),
    ("two", {"nu": 0.5, "start": [[0], [1]]}, "start has 1 coord", "start cannot be private"),
    ("two", {"patience": 50}, None, "patience cannot be private"),
    ("two", {"patience": 0}, "patience must be", "patience must be"),
    ("three", {"nu": 0.5, "network": LOSSY}, None, "network cannot be private"),
    ("apart", {"hard": True, "network": Network(bits=12)}, None, "network cannot be private"),
    ("two", {"network": Network(delay=2)}, None, "network cannot be private"),
    ("two", {"C": 1.0, "network": LOSSY}, "network applies to one", "network applies to one"),
    ("two", RAMP, None, None),
    ("three", RAMP, None, None),
    ("two", {**RAMP, "max_rounds": 12}, None, None),
    ("two", {**RAMP, "p": 1.0}, None, r"Lp\(1\) cannot be private"),
    ("two", {**RAMP, "radius": 0.01}, None, "radius cannot be private"),
    ("two", {**RAMP, "alpha": 0.1, "standardize": True}, None, "alpha cannot be private"),
    ("two", {**RAMP, "sigma": 0.05}, None, "sigma cannot be private"),
    ("two", {**RAMP, "solver": "newton"}, None, "solver cannot be private"),
    ("apart", {**RAMP, "restarts": 1, "alpha": 0.1}, None, "(alpha|restarts) cannot be private"),
    ("two", {**RAMP, "restarts": 1, "sigma": -1.0}, "sigma must be", "sigma must be"),
    ("two", {**RAMP, "radius": 0.1, "alpha": 0.1}, "not both", "not both"),
]


@pytest.fixture(autouse=True)
def _same_noise_for_the_same_statistic(monkeypatch, tmp_path):
    def add_noise(values, deviation):
        random = np.random.default_rng(zlib.crc32(f"{len(values)} {deviation:.3g}".encode()))
        return values + deviation * random.standard_normal(len(values))

    monkeypatch.setattr("nashplane.players.private.holder.add_gaussian_noise", add_noise)
    monkeypatch.chdir(tmp_path)


def parties(classes, private):
    hulls, budget = [Hull(each) for each in classes], cache(Budget)(EPSILON)
    return [private_recipe(each, "a class", budget, BOUNDS) for each in hulls] if private else hulls


def by_fit(classes, settings, private):
    return fit(parties(classes, private), **settings)


def by_solve(classes, settings, private):
    given = dict(settings)
    space = Lp(given.pop("p", 2))
    if given.pop("loss", None):
        return Model.of(solve_ramp(*parties(classes, private), space, **given))
    if not given.pop("hard", False) and "C" not in given:
        given.setdefault("nu", "auto")
        given.setdefault("standardize", given["nu"] == "auto" and "p" not in settings)
    return Model.of(solve(*parties(classes, private), space, **given))


def by_estimator(classes, settings, private):
    given = {**settings, **({"epsilon": EPSILON, "bounds": BOUNDS} if private else {})}
    if given.pop("hard", False):
        given["nu"] = None
    labels = [1, 0] if len(classes) == 2 else range(len(classes))
    y = np.repeat(labels, [len(each) for each in classes])
    kind = WassersteinClassifier if given.pop("loss", None) else NashSVC
    kind(**given).fit(pd.concat(classes), y).save("estimator.json")
    return Model.read("estimator.json")


def by_command(classes, settings, private, capsys):
    flags = ["--model", "command.json"]
    for name, value in settings.items():
        flag = f"--{'no-' * (value is False)}{name.replace('_', '-')}"
        if name == "start":
            flags += [f"{flag}={','.join(map(str, point))}" for point in value]
        elif name == "network":
            flags += [flag, ",".join(f"{key}={each}" for key, each in vars(value).items() if each)]
        else:
            flags.append(flag if isinstance(value, bool) else f"{flag}={value}")
    sites = [f"site-{at}" for at in range(len(classes))]
    with ExitStack() as stack:
        if private:
            provision("kits", sites)
            flags += ["--kit", "kits/coordinator"]
            sites = [
                stack.enter_context(serving(recipe.build(), load_kit(f"kits/{name}")))
                for name, recipe in zip(sites, parties(classes, private), strict=True)
            ]
        else:
            for name, frame in zip(sites, classes, strict=True):
                frame.to_csv(name, index=False)
        try:
            code = main(["solve", *sites, *flags])
        except SystemExit as refused:
            code = refused.code
    if code == 2:
        raise InputError(capsys.readouterr().err)
    return Model.read("command.json")


@pytest.mark.slow
@pytest.mark.parametrize("private", [False, True], ids=["exact", "private"])
@pytest.mark.parametrize(("data", "settings", "exactly", "privately"), CASES, ids=str)
def test_one_model_or_one_refusal(data, settings, exactly, privately, private, capsys):
    classes, refusal = DATA[data], privately if private else exactly
    routes = [by_fit, by_estimator, lambda *given: by_command(*given, capsys)]
    # `solve` takes two parties, and has no word for a hard margin: it plays each hull's own cap.
    routes += [by_solve] * (len(classes) == 2 and not (private and "hard" in settings))
    if refusal:
        for route in routes:
            with pytest.raises(InputError, match=refusal):
                route(classes, settings, private)
        return
    first, *others = (route(classes, settings, private) for route in routes)
    assert first.columns == NAMES
    assert all(each.rounds <= settings.get("max_rounds", 5000) for each in first.results)
    for other in others:
        assert (other.columns, other.pairs, other.space) == (NAMES, first.pairs, first.space)
        for ours, theirs in zip(first.planes, other.planes, strict=True):
            assert [*theirs.coef, theirs.intercept] == pytest.approx(
                [*ours.coef, ours.intercept], rel=1e-5, abs=1e-7
            )
            assert theirs.scale == pytest.approx(ours.scale)
            assert (theirs.spend, bool(theirs.certificate)) == (ours.spend, bool(ours.certificate))
            assert theirs.training.keys() == ours.training.keys()


@pytest.mark.parametrize("setting", [{"patience": 5}, {"network": LOSSY}])
def test_the_ramp_loss_refuses_the_settings_of_play(setting, capsys):
    for route in (by_fit, lambda *given: by_command(*given, capsys)):
        with pytest.raises(InputError, match=f"{next(iter(setting))} applies only to the hinge"):
            route(DATA["two"], RAMP | setting, False)


def test_where_no_nu_separates_the_command_says_what_was_played(capsys):
    by_command(DATA["inside"], {}, False, capsys)
    text = capsys.readouterr().out
    assert "no nu separates the hulls" in text.splitlines()[0]
    assert "equally weighted classes" in text
    assert "hard" not in text


def test_the_private_ramp_records_the_smoothing_that_it_used(capsys):
    model = by_command(DATA["two"], {**RAMP, "json": True}, True, capsys)
    report = json.loads(capsys.readouterr().out)
    assert (report["status"], report["lower"], report["upper"]) == ("trained", None, None)
    assert report["sigma"] == model.planes[0].training["sigma"] == 0.7


@pytest.mark.parametrize("kind", [NashSVC, WassersteinClassifier])
def test_an_estimators_result_has_the_column_names(kind):
    X, y = pd.concat(DATA["two"]), np.repeat([1, -1], [400, 600])
    Model.of((fitted := kind().fit(X, y)).result_).write("model.json")
    assert (load_model("model.json").predict(X[NAMES[::-1]]) == fitted.predict(X)).all()


@pytest.mark.parametrize("model", [NashSVC(nu=None), NashSVC(), WassersteinClassifier()])
def test_a_pickled_estimator_holds_no_row(model):
    random, y = np.random.default_rng(0), np.arange(60) % 2
    X = random.normal(size=(60, 200)) + 3 * y[:, None]
    stored = pickle.dumps(model.fit(X, y))
    assert not any(value.tobytes() in stored for value in X.ravel())
    assert len(stored) < 6 * model.coef_.nbytes + 2000
    assert (pickle.loads(stored).predict(X) == y).all()
    assert model.result_.history


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["local", "grpc"])
def test_a_set_that_returns_nan_is_blamed(backend):
    class Broken(ConvexSet):
        dimension = 3

        def extreme_points(self, normals):
            return normals * np.nan

    with pytest.raises(PlayerError, match="the second player: sent NaN") as raised:
        solve(Hull(DATA["two"][0].to_numpy()), Broken(), backend=backend)
    assert raised.value.result is None


@pytest.mark.parametrize("settings", [{"nu": 0.5}, {"nu": "auto"}, {"C": 1.0}])
@pytest.mark.parametrize(
    ("error", "stop"), [(None, "player lost"), (KeyboardInterrupt(), "interrupted")]
)
def test_a_run_that_is_cut_short_yields_true_bounds_and_its_records(settings, error, stop):
    first, second = (Hull(each) for each in DATA["two"])
    failing = LocalPlayer(Cut(ExactHolder(second), 2, error), "B", threaded=False)
    with pytest.raises(KeyboardInterrupt if error else PlayerError) as raised:
        solve(first, failing, **settings)
    result = raised.value.result
    assert (result.status, result.stop, len(result.history)) == ("undecided", stop, 3)
    truth = solve(first, second, nu=result.nu, tol=1e-9)
    assert result.lower <= truth.upper * (1 + 1e-9)
    assert truth.lower <= result.upper * (1 + 1e-9)


@pytest.mark.parametrize("train", [solve, solve_ramp])
def test_no_round_starts_after_the_time_limit(train, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    settings = {"nu": 0.5, "strategy": "gilbert"} if train is solve else {}
    result = train(
        *map(Hull, DATA["two"]),
        time_limit=4.5,
        on_round=lambda _: now.append(now.pop() + 1),
        **settings,
    )
    assert (result.status, result.stop, result.rounds) == ("undecided", "time limit", 5)
    assert result.coef is not None

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import sparse

from nashplane import Ball, Ellipsoid, ErrorBars, Hull, InputError, Lp, solve
from nashplane.studies.definition import Plot, load_study
from nashplane.studies.figures import draw
from nashplane.studies.findings import gather
from nashplane.studies.plots import plot_bounds, plot_convergence, plot_game, plot_payoffs
from nashplane.studies.scene import MAX_SNAPSHOTS, build_scene
from nashplane.studies.style import image_bytes


def axes():
    return Figure().subplots()


def lines(ax):
    return {line.get_label(): line.get_xydata() for line in ax.lines}


@pytest.mark.parametrize("p", [1, 2, 3, np.inf])
def test_the_plane_shows_the_sets_and_the_norms_ball(p):
    sets = Ellipsoid(np.diag([4.0, 1.0]), [0, 3]), Ball(1, 1, center=[3, 0])
    result = solve(*sets, Lp(p))
    scene = build_scene(result, sets)
    ellipse, diamond = (body.outline for body in scene.bodies)
    assert (ellipse[:, 0] / 2) ** 2 + (ellipse[:, 1] - 3) ** 2 == pytest.approx(1)
    assert {*map(tuple, diamond)} == {(4, 0), (2, 0), (3, 1), (3, -1)}
    last = scene.snapshots[-1]
    radii = np.linalg.norm(last.ball - np.mean(result.points, axis=0), p, axis=1)
    assert radii == pytest.approx(result.upper / 2)
    assert last.line @ result.normal == pytest.approx([result.offset] * 2)


def test_the_sets_are_drawn_as_played():
    first = pd.DataFrame({"age": [4.0, 6, 8, 10], "dose": [0.0, 1, 0, 1]})
    second = pd.DataFrame({"dose": [0.0, 1, 0, 1], "age": [-4.0, -6, -8, -10]})
    sets = Hull(first, uncertainty=ErrorBars([[0.5, 0.1]] * 4)), Hull(second)
    scene = build_scene(solve(*sets, nu=0.5), sets)
    assert scene.labels == ("age", "dose")
    assert scene.bodies[0].outline[:, 0].min() == pytest.approx(4.5)
    assert scene.bodies[1].outline[:, 0].max() == pytest.approx(-5)
    assert scene.bodies[1].rows == pytest.approx(second[["age", "dose"]].to_numpy())
    assert np.nanmin(scene.bodies[0].uncertainty, axis=0) == pytest.approx([3.5, -0.1])


@settings(max_examples=15)
@given(st.integers(0, 1000), st.sampled_from([1, 3, 12]), st.booleans(), st.booleans())
def test_a_projection_keeps_the_distance(seed, dimension, standardize, is_sparse):
    random = np.random.default_rng(seed)
    rows = (
        random.normal(size=(2, 15, dimension)) + np.reshape([5, -5], (2, 1, 1))
    ) * random.uniform(1, 9, dimension)
    sets = [Hull(sparse.csr_array(each) if is_sparse else each) for each in rows]
    result = solve(*sets, standardize=standardize, tol=1e-10)
    scene = build_scene(result, sets)
    half, last = result.upper / 2, scene.snapshots[-1]
    assert last.points[:, 0] == pytest.approx([half, -half])
    assert last.line[:, 0] == pytest.approx([0, 0], abs=1e-7)
    assert scene.bodies[0].rows[:, 0].min() == pytest.approx(half)
    assert scene.bodies[1].rows[:, 0].max() == pytest.approx(-half)


@pytest.mark.parametrize(
    ("first", "second", "options"),
    [
        ([[1e160, 0]], [[-1e160, 0]], {}),
        ([[1, 1]], [[1, 1]], {}),
        ([[1, 1, 1]], [[1, 1, 1]], {}),
        ([[0, 0], [10, 1]], [[0, 2], [10, 0.999]], {"max_rounds": 1}),
        (np.eye(3, 3000), -np.eye(3, 3000), {}),
        ([[2, 0], [3, 1]], [[-2, 0], [-3, 1]], {"C": 1.0}),
    ],
)
@pytest.mark.parametrize("with_points", [True, False])
@pytest.mark.filterwarnings("error")
def test_awkward_games_have_a_finite_window(first, second, options, with_points):
    sets = Hull(first), Hull(second)
    result = solve(*sets, **options)
    window = build_scene(result, sets if with_points else (), with_points).window
    assert np.isfinite(window).all()
    assert (window[1] > window[0]).all()


def test_a_long_game_is_sampled_up_to_its_last_round():
    sets = Hull([[0, 2], [10, 1.9]]), Hull([[-30, 0], [12, 0]])
    result = solve(*sets, strategy="fictitious-play", max_rounds=230)
    numbers = [each.number for each in build_scene(result).snapshots]
    assert len(numbers) == MAX_SNAPSHOTS
    assert (numbers[0], numbers[-1]) == (1, 230)


def test_a_figure_has_a_band_over_seeds_reference_slopes_and_the_predicted_rate(tmp_path):
    (tmp_path / "mine.toml").write_text("""
        repeats = 3
        [grid]
        data = "ellipsoids"
        dimension = 2
        margin = 0.02
        conditioning = 3
        strategy = "best-response"
        start = "random"
    """)
    study = load_study(tmp_path / "mine.toml")
    findings = gather(study, [run.measure(study.resources) for run in study.runs])
    (ax,) = draw(findings, Plot(x="round", y="gap", log="xy", slopes=[-2]))[0].axes
    median, predicted, reference = (line.get_xydata() for line in ax.lines)
    gaps = np.sort(findings.curves.query("round == 10")["gap"])
    band = ax.collections[0].get_paths()[0].vertices
    assert sorted([median[9, 1], *band[band[:, 0] == 10, 1]]) == pytest.approx(gaps)
    assert predicted[1, 1] / predicted[0, 1] == pytest.approx(findings.runs["predicted"].median())
    run, rise = np.log(reference[1] / reference[0])
    assert rise / run == pytest.approx(-2)


def test_the_plots_draw_the_records_on_the_callers_axes():
    sets = Ellipsoid(np.diag([9.0, 1.0])), Ball(1, center=[4, 4])
    result = solve(*sets, strategy="best-response")
    history = result.history
    assert lines(plot_bounds(result, axes()))["upper bound"].tolist() == [
        [each.number, each.upper] for each in history
    ]
    assert lines(plot_payoffs(history, axes()))["first player"][-1, 1] == history[-1].payoffs[0]
    curve = lines(plot_convergence({"run": result}, "bytes", axes()))["run"]
    assert curve[-1] == pytest.approx(
        [sum(each.bytes_sent + each.bytes_received for each in history), result.gap]
    )
    ax = plot_game(result, *sets, axes(), names=(r"$\oops$", "_b"))
    assert lines(ax)["_b's point"][0] == pytest.approx(result.points[1])
    assert "_b's point" in [text.get_text() for text in ax.get_legend().texts]
    assert image_bytes(ax.figure).startswith(b"\x89PNG")
    with pytest.raises(InputError, match="rounds, bytes, seconds"):
        plot_convergence({}, "hours")

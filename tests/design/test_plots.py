import numpy as np
import pandas as pd
import pytest
from matplotlib.contour import ContourSet

from cascadekit import Cascade, ParameterError, optimize, plots
from cascadekit.design import QuadraticSurface


def lines_of(ax):
    """Return the points of each contour line, by level."""
    return {
        level: path.vertices
        for drawn in ax.findobj(ContourSet)
        if not drawn.filled
        for level, path in zip(drawn.levels, drawn.get_paths(), strict=True)
        if len(path.vertices)
    }


@pytest.fixture(scope="module")
def box():
    X = pd.DataFrame(np.random.default_rng(0).random((30, 3)), columns=["idle", "a", "b"])
    Y = pd.DataFrame({"sum": X["a"] + X["b"] + X["idle"] / 10, "gap": X["a"] - X["b"]})
    return QuadraticSurface().fit(X, Y)


def blends(parts):
    X = pd.DataFrame(np.random.default_rng(0).dirichlet([1] * parts, 40), columns=[*"abcd"[:parts]])
    return X, QuadraticSurface().fit(X, X["c"])


def test_contours_lie_where_the_model_predicts_their_level(box):
    [ax, _] = plots.plot_contour(box, response="sum", at={"idle": 0.5}).axes
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("a", "b")
    assert "idle = 0.5" in ax.get_title()
    assert len(lines_of(ax)) > 4
    for level, points in lines_of(ax).items():
        np.testing.assert_allclose(points.sum(axis=1) + 0.05, level, atol=1e-6)


def test_the_region_is_bounded_by_its_limits_and_marks_the_recipe(box):
    specs = {"sum": (0.8, 1.2), "gap": (None, 0.3)}
    best = optimize(box, specs=specs)
    [ax, _] = plots.plot_spec_region(box, specs, ["a", "b"], at=best).axes
    assert set(lines_of(ax)) == {0.8, 1.2, 0.3}
    np.testing.assert_allclose(ax.lines[0].get_xydata(), best[["a", "b"]])
    [hatched] = [drawn for drawn in ax.findobj(ContourSet) if drawn.hatches == [".."]]
    inside = hatched.get_paths()[0].contains_points([[0.4, 0.55], [0.8, 0.2], [0.2, 0.2]])
    assert inside.tolist() == [True, False, False]
    assert "No recipe" in plots.plot_spec_region(box, {"sum": (9, None)}).axes[0].get_title()


def test_a_mixture_is_a_triangle_whose_height_is_its_third_component():
    X, surface = blends(3)
    [ax, _] = plots.plot_contour(surface).axes
    assert len(lines_of(ax)) > 4
    for level, points in lines_of(ax).items():
        share = (level - X["c"].min()) / (1 - X.min().sum())
        np.testing.assert_allclose(points[:, 1], share * np.sqrt(3) / 2, atol=1e-6)


def test_the_rest_of_a_mixture_makes_up_its_total():
    [ax, _] = plots.plot_contour(blends(4)[1], ["a", "b"], at={"c": 0.3, "d": 0.1}).axes
    assert len(lines_of(ax)) > 4
    for level, points in lines_of(ax).items():
        np.testing.assert_allclose(0.75 * (1 - points.sum(axis=1)), level, atol=1e-6)


def test_a_classifier_shows_the_chance_of_a_class():
    X = pd.DataFrame(np.random.default_rng(0).random((40, 2)), columns=["a", "b"])
    model = Cascade().add("m", "logistic").fit(X, np.where(X["a"] > 0.5, "good", "bad"))
    title = plots.plot_contour(model, response="good").axes[0].get_title()
    assert title == "Predicted chance of good"


@pytest.mark.parametrize(
    ("columns", "message"),
    [(["a", "B"], "Did you mean 'b'"), (["a"], "two inputs"), (["idle", "a", "b"], "of a mixture")],
)
def test_columns_that_span_no_plane_are_refused(box, columns, message):
    with pytest.raises(ParameterError, match=message):
        plots.plot_contour(box, columns)


def test_the_plane_keeps_to_bounds_and_constraints_and_recomputes_a_ratio():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(1, 3, (60, 2)), columns=["a", "b"])
    X["ratio"] = X["a"] / X["b"]
    model = Cascade().add("model", "linear").fit(X, X["ratio"])
    ax = plots.plot_contour(model, bounds={"a": (1.5, 2.5)}, constraints="a + b <= 4.5").axes[0]
    assert ax.get_xlim() == (1.5, 2.5)
    lines = ax.collections[1]
    for level, path in zip(lines.levels, lines.get_paths(), strict=True):
        a, b = path.vertices[path.codes != path.CLOSEPOLY].T if len(path) else ([], [])
        np.testing.assert_allclose(np.divide(a, b), level, rtol=0.01)
        assert (np.add(a, b) <= 4.501).all()

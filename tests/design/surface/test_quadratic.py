"""The response surface's statistics, against statsmodels."""

import itertools

import numpy as np
import pandas as pd
import pytest

from cascadekit import DataError, ParameterError, load, optimize, save
from cascadekit.design import QuadraticSurface

smf = pytest.importorskip("statsmodels.formula.api")
anova_lm = pytest.importorskip("statsmodels.stats.anova").anova_lm

ABC = ["a", "b", "c"]
FULL = "y ~ (a + b + c)**2 + I(a**2) + I(b**2) + I(c**2)"
THEIR_NAMES = {f"{x}^2": f"I({x} ** 2)" for x in ABC} | {"a b": "a:b", "a c": "a:c", "b c": "b:c"}
CLOSE = {"rtol": 1e-8, "atol": 1e-12}


@pytest.fixture(scope="module")
def coded():
    """A composite design that lost a run, so that it is not orthogonal."""
    corners = list(itertools.product([-1, 1], repeat=3))[1:]
    X = pd.DataFrame(np.vstack([corners, np.eye(3), -np.eye(3), np.zeros((4, 3))]), columns=ABC)
    noise = np.random.default_rng(0).normal(0, 0.5, len(X))
    return X.assign(y=50 + 3 * X["a"] - 2 * X["b"] ** 2 + X["a"] * X["c"] + noise)


@pytest.fixture(scope="module")
def actual(coded):
    return coded[ABC] * [2, 15, 1e-4] + [7, 40, 3e-4]


def assert_same_anova(summary, theirs, runs):
    table = anova_lm(theirs, typ=3)
    for term in [*ABC, *THEIR_NAMES]:
        expected = table.loc[THEIR_NAMES.get(term, term), ["sum_sq", "df", "F", "PR(>F)"]]
        found = summary.anova.loc[term, ["sum_sq", "df", "F", "p_value"]]
        np.testing.assert_allclose(found, expected, **CLOSE)
    model = summary.anova.loc["Model", ["sum_sq", "df", "F", "p_value"]]
    np.testing.assert_allclose(model, [theirs.ess, 9, theirs.fvalue, theirs.f_pvalue], **CLOSE)
    means = smf.ols("y ~ C(setting)", runs.assign(setting=runs.groupby(ABC).ngroup())).fit()
    lack = anova_lm(theirs, means).loc[1, ["ss_diff", "df_diff", "F", "Pr(>F)"]]
    found = summary.anova.loc["Lack of fit", ["sum_sq", "df", "F", "p_value"]]
    np.testing.assert_allclose(found, lack, **CLOSE)
    np.testing.assert_allclose(summary.anova.loc["Pure error", "sum_sq"], means.ssr, **CLOSE)
    press = (theirs.get_influence().resid_press ** 2).sum()
    np.testing.assert_allclose(
        [summary.r2, summary.adjusted_r2, summary.predicted_r2],
        [theirs.rsquared, theirs.rsquared_adj, 1 - press / theirs.centered_tss],
        **CLOSE,
    )


def test_the_anova_is_that_of_the_coded_design_in_any_units(coded, actual):
    summary = QuadraticSurface().fit(actual, coded["y"]).summary()
    theirs = smf.ols(FULL, coded).fit()
    assert_same_anova(summary, theirs, coded)
    found = summary.coefficients.loc["a c", ["lower", "upper"]]
    np.testing.assert_allclose(found, theirs.conf_int().loc["a:c"], **CLOSE)
    assert summary.coding["a"] == "(a - 7) / 2"
    assert "Lack of fit" in repr(summary)


@pytest.mark.parametrize("response", ["Abrasion", "Modulus", "Elongation", "Hardness"])
def test_the_anova_of_the_tires(data, response):
    tires = pd.read_csv(data / "designs/tires.csv")
    runs = tires.iloc[:, :3].set_axis(ABC, axis=1).assign(y=tires[response])
    summary = QuadraticSurface().fit(runs[ABC], tires.iloc[:, 3:]).summary(response)
    assert_same_anova(summary, smf.ols(FULL, runs).fit(), runs)


def test_the_equation_gives_the_predictions(coded, actual):
    surface = QuadraticSurface().fit(actual, coded["y"])
    formula = surface.summary().equation.removeprefix("y = ").replace("^", "**")
    np.testing.assert_allclose(actual.eval(formula), surface.predict(actual), rtol=1e-6)


def test_intervals_are_those_of_least_squares_in_a_file_too(coded, tmp_path):
    surface = QuadraticSurface().fit(coded[ABC], coded["y"])
    save(surface, tmp_path / "m.cascade")
    new = coded[ABC] * 0.7 + 0.2
    theirs = smf.ols(FULL, coded).fit().get_prediction(new)
    for model in (surface, load(tmp_path / "m.cascade")):
        for of_mean in (True, False):
            expected = theirs.conf_int(obs=not of_mean, alpha=0.1)
            np.testing.assert_allclose(model.predict_interval(new, of_mean=of_mean), expected)
        pd.testing.assert_frame_equal(model.summary().anova, surface.summary().anova)
        assert model.optima("max", n=1)[ABC].iloc[0].tolist() == [1, 0, 1]


def test_weights_give_weighted_least_squares(coded):
    weights = np.random.default_rng(0).uniform(0.5, 4, len(coded))
    summary = QuadraticSurface().fit(coded[ABC], coded["y"], weights).summary()
    theirs = smf.wls(FULL, coded, weights=weights).fit()
    found = [summary.coefficients.loc["b^2", "p_value"], summary.adjusted_r2]
    np.testing.assert_allclose(found, [theirs.pvalues["I(b ** 2)"], theirs.rsquared_adj], **CLOSE)


@pytest.fixture(scope="module")
def blends():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.dirichlet([1, 1, 1], 24), columns=ABC).assign(heat=[-1, 0, 1] * 8)
    return X.assign(y=5 * X["a"] + 8 * X["b"] * X["c"] + X["heat"] + rng.normal(0, 0.2, 24))


def test_a_mixture_gets_scheffes_form(blends):
    summary = QuadraticSurface().fit(100 * blends[ABC], blends["y"]).summary()
    theirs = smf.ols("y ~ 0 + (a + b + c)**2", blends).fit()
    assert summary.coefficients.index.tolist() == ["a", "b", "c", "a b", "a c", "b c"]
    np.testing.assert_allclose(summary.coefficients["coefficient"], theirs.params, **CLOSE)
    np.testing.assert_allclose(summary.anova["p_value"]["b c"], theirs.pvalues["b:c"], **CLOSE)
    np.testing.assert_allclose(summary.adjusted_r2, theirs.rsquared_adj, **CLOSE)
    linear = summary.anova.loc["Linear mixture", ["sum_sq", "df"]]
    np.testing.assert_allclose(linear, [smf.ols("y ~ a + b", blends).fit().ess, 2], **CLOSE)
    with pytest.raises(DataError, match="a, b must have the same sum"):
        QuadraticSurface(mixture=["a", "b"]).fit(blends[ABC], blends["y"])


def test_a_mixture_with_a_process_variable_spans_the_full_quadratic(blends):
    surface = QuadraticSurface().fit(blends.drop(columns="y"), blends["y"])
    theirs = smf.ols(FULL.replace("c", "heat"), blends).fit()
    np.testing.assert_allclose(surface.predict(blends), theirs.fittedvalues)
    assert not surface.summary().aliased
    assert surface.optima("max", n=1)[ABC].sum(axis=1).item() == pytest.approx(1)


def test_aliased_squares_are_named_and_widen_the_intervals():
    X = pd.DataFrame([*itertools.product([-1, 1], repeat=4), *[[0] * 4] * 4], columns=[*ABC, "d"])
    y = X["a"] + 3 * X["b"] ** 2 + np.random.default_rng(0).normal(0, 0.05, 20)
    surface = QuadraticSurface().fit(X, y)
    assert surface.summary().aliased == ["a^2", "b^2", "c^2", "d^2"]
    centre, face = np.ptp(surface.predict_interval([[0, 0, 0, 0], [0, 1, 0, 0]]), axis=1)
    assert face > 10 * centre


def test_as_many_terms_as_runs_leave_the_error_unknown():
    surface = QuadraticSurface().fit(pd.DataFrame({"a": [0, 1, 2]}), pd.Series([1, 3, 2], name="y"))
    assert surface.summary().facts()["Adjusted R2"] == "too few runs"
    assert surface.optima("max", n=1)[["lower", "upper"]].isna().all(axis=None)
    with pytest.raises(DataError, match="error is unknown"):
        optimize(surface, specs={"y": (2, None)})
    with pytest.raises(ParameterError, match="no response 'Y'"):
        surface.summary("Y")

"""Chosen terms, curvature, labels, blocks and the log scale, against statsmodels."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from cascadekit import DataError, ParameterError, StageError, load, optimize, save
from cascadekit.design import QuadraticSurface

smf = pytest.importorskip("statsmodels.formula.api")
anova_lm = pytest.importorskip("statsmodels.stats.anova").anova_lm

ABC = ["a", "b", "c"]
CORNERS = list(itertools.product([-1, 1], repeat=3))
COMPOSITE = pd.DataFrame(np.vstack([CORNERS, np.eye(3), -np.eye(3), np.zeros((4, 3))]), columns=ABC)
FACTORIAL = pd.DataFrame(CORNERS + [(0, 0, 0)] * 4, columns=ABC)
FORMULAS = {f"{x}^2": f"I({x} ** 2)" for x in ABC} | {"a b": "a:b", "a c": "a:c", "b c": "b:c"}
FORMULAS |= {x: x for x in ABC}


def noise(runs, sd=0.5, seed=0):
    return np.random.default_rng(seed).normal(0, sd, len(runs))


def assert_rows(summary, theirs, names):
    table = anova_lm(theirs, typ=3)
    for ours, their in names.items():
        found = summary.anova.loc[ours, ["sum_sq", "df", "F", "p_value"]]
        np.testing.assert_allclose(found, table.loc[their], rtol=1e-7, atol=1e-12, err_msg=ours)


def naive_reduction(runs):
    kept = list(FORMULAS)
    while True:
        fit = smf.ols(" + ".join(["y ~ 1", *(FORMULAS[term] for term in kept)]), runs).fit()
        free = [term for term in kept if not any(term in one and term != one for one in kept)]
        weakest = max(free, key=lambda term: fit.pvalues[FORMULAS[term]], default=None)
        if weakest is None or fit.pvalues[FORMULAS[weakest]] <= 0.1:
            return kept, fit
        kept.remove(weakest)


@pytest.mark.parametrize("seed", range(4))
def test_a_reduction_is_backward_elimination_that_keeps_the_hierarchy(seed):
    runs = COMPOSITE[1:].assign(y=lambda X: 50 + 3 * X.a + X.a * X.c + noise(X, seed=seed))
    surface = QuadraticSurface(terms="reduced").fit(runs[ABC], runs.y)
    kept, theirs = naive_reduction(runs)
    summary = surface.summary()
    assert {"c", "a c"} <= set(kept) == set(summary.coefficients.index[1:])
    assert set(summary.dropped) == FORMULAS.keys() - kept
    assert_rows(summary, theirs, {term: FORMULAS[term] for term in kept})
    np.testing.assert_allclose(surface.predict(runs[ABC]), theirs.fittedvalues)
    assert summary.full_r2[2] == QuadraticSurface().fit(runs[ABC], runs.y).summary().predicted_r2


def test_the_held_out_score_repeats_the_reduction():
    runs = COMPOSITE.assign(y=noise(COMPOSITE, seed=3))
    errors = [
        runs.y[row] - naive_reduction(runs.drop(row))[1].predict(runs.loc[[row]]).item()
        for row in runs.index
    ]
    surface = QuadraticSurface(terms="reduced").fit(runs[ABC], runs.y)
    expected = 1 - np.mean(np.square(errors)) / runs.y.var(ddof=0)
    assert surface.summary().held_out_r2 == pytest.approx(expected)
    assert "predicts 'y' no better than its mean" in optimize(surface, "max").attrs["notes"][0]


def test_a_list_gives_those_terms():
    runs = COMPOSITE.assign(y=lambda X: 9 + X.a + X.a * X.b + noise(X))
    summary = QuadraticSurface(terms=["a", "b*a", "c^2"]).fit(runs[ABC], runs.y).summary()
    assert summary.coefficients.index.tolist() == ["1", "a", "a b", "c^2"]
    theirs = smf.ols("y ~ a + a:b + I(c ** 2)", runs).fit()
    assert_rows(summary, theirs, {term: FORMULAS[term] for term in ("a", "a b", "c^2")})


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"terms": ["a d"]}, StageError, "no term 'a d'"),
        ({"terms": "a"}, ParameterError, '"reduced" or a list'),
        ({"scale": "root"}, ParameterError, "scale must be one of"),
        ({"scale": "log"}, DataError, "needs positive values, and 'a' has -1"),
        ({"blocks": "day"}, DataError, "'day'"),
    ],
)
def test_mistakes_are_named(settings, error, message):
    with pytest.raises(error, match=message):
        QuadraticSurface(**settings).fit(COMPOSITE.set_axis(list("xyz"), axis=1), COMPOSITE.a)


@pytest.mark.parametrize("terms", ["full", ["a", "b", "c", "a b", "a c", "b c"]])
def test_centre_points_test_the_curvature(terms):
    runs = FACTORIAL.assign(y=lambda X: 50 + 4 * X.a + 2 * X.b**2 + noise(X))
    summary = QuadraticSurface(terms=terms).fit(runs[ABC], runs.y).summary()
    theirs = smf.ols("y ~ (a + b + c)**2 + I(a ** 2)", runs).fit()
    assert_rows(summary, theirs, {"Curvature": "I(a ** 2)"})
    assert summary.anova.loc["Lack of fit", "df"] == 1


def test_a_screening_design_gets_the_terms_that_it_can_tell_apart():
    X = FACTORIAL[:8].assign(d=lambda X: X.a * X.b, e=lambda X: X.a * X.c)
    y = 20 + 5 * X.d + noise(X, 0.1)
    summary = QuadraticSurface(terms="reduced").fit(X, y).summary()
    assert {*summary.dropped, *summary.coefficients.index} == {"1", *X}
    assert summary.coefficients.loc["d", "coefficient"] == pytest.approx(5, abs=0.2)
    with pytest.raises(DataError, match=r'16 terms.*only 8 different runs.*terms="reduced"'):
        QuadraticSurface().fit(X, y)


@pytest.fixture(scope="module")
def mixed():
    cells = itertools.product([-1, 0, 1], ["K", "Li", "Na"], ["Mon", "Tue", "Wed"])
    X = pd.DataFrame(cells, columns=["a", "salt", "day"])[2:]
    logs = X.a * (1 + (X.salt == "Li")) + (X.day == "Tue") / 5 + noise(X, 0.1)
    return X.assign(y=np.exp(logs))


def test_labels_blocks_and_a_log_scale(mixed):
    surface = QuadraticSurface(blocks="day").fit(mixed.drop(columns="y"), mixed.y)
    summary = surface.summary()
    theirs = smf.ols("np.log(y) ~ a * C(salt, Sum) + I(a ** 2) + C(day, Sum)", mixed).fit()
    names = {"a": "a", "salt": "C(salt, Sum)", "a salt": "a:C(salt, Sum)", "Blocks": "C(day, Sum)"}
    assert_rows(summary, theirs, names)
    assert summary.equation.startswith("ln(y) = ")
    found = summary.coefficients.loc["salt[Li]", ["coefficient", "std_error"]]
    term = "C(salt, Sum)[S.Li]"
    np.testing.assert_allclose(found, [theirs.params[term], theirs.bse[term]])
    each_day = pd.DataFrame({"a": 1, "salt": "Li", "day": ["Mon", "Tue", "Wed"]})
    best = surface.optima("max", n=1)
    assert best.columns[:3].tolist() == ["a", "salt", "predicted"]
    assert best.predicted[0] == pytest.approx(np.exp(theirs.predict(each_day).mean()))
    with pytest.raises(StageError, match="one of its runs' labels in each row of 'salt'"):
        surface.predict(each_day.assign(salt="Cs"))


def test_a_file_keeps_all_of_that(mixed, tmp_path):
    surface = QuadraticSurface(terms="reduced", blocks="day").fit(mixed.drop(columns="y"), mixed.y)
    save(surface, tmp_path / "m.cascade")
    loaded = load(tmp_path / "m.cascade")
    new = mixed[["a", "salt"]]
    np.testing.assert_array_equal(loaded.predict_interval(new), surface.predict_interval(new))
    assert repr(loaded.summary()) == repr(surface.summary())


def test_intervals_and_p_pass_of_a_logarithm_are_transformed_back():
    runs = COMPOSITE.assign(y=lambda X: np.exp(2 * X.a + noise(X, 0.4)))
    surface = QuadraticSurface(terms=["a"]).fit(runs[ABC], runs.y)
    theirs = smf.ols("np.log(y) ~ a", runs).fit().get_prediction(runs[:1])
    [[low, high]] = np.exp(theirs.conf_int(obs=True, alpha=0.2))
    np.testing.assert_allclose(surface.predict_interval(runs[ABC][:1], 0.8), [[low, high]])
    for limits in [(low, None), (0, high)]:
        found = optimize(surface, specs={"y": limits}, fixed=dict.fromkeys(ABC, -1))
        assert found.p_pass[0] == pytest.approx(0.9, abs=0.01)


def test_an_additive_response_stays_on_its_own_scale():
    y = 12 + 8 * COMPOSITE.a + noise(COMPOSITE)
    assert not QuadraticSurface().fit(COMPOSITE, y).summary().logged


def test_intervals_and_p_pass_keep_their_level_after_a_reduction():
    """Many responses in one fit, each with effects of the size that a test may miss."""
    rng = np.random.default_rng(0)
    slopes = rng.normal(0, 0.6, (3, 150)) * (rng.random((3, 150)) < 0.6)
    bends = rng.normal(0, 0.6, (3, 150)) * (rng.random((3, 150)) < 0.4)

    def truth(X):
        return X.to_numpy() @ slopes + X.to_numpy() ** 2 @ bends

    Y = pd.DataFrame(truth(COMPOSITE) + rng.normal(size=(18, 150))).add_prefix("y")
    surface = QuadraticSurface(terms="reduced").fit(COMPOSITE, Y)
    new = pd.DataFrame(itertools.product([-1, 0, 1], repeat=3), columns=ABC)
    best = surface.predict(new).argmax(axis=0), np.arange(150)
    low, high = surface.predict_interval(new, 0.9).transpose(2, 0, 1)
    covered = norm.cdf(high - truth(new)) - norm.cdf(low - truth(new))
    assert 0.88 < covered.mean() < 0.93
    assert covered[best].mean() > 0.87
    rates = []
    for j in range(25):
        limit = truth(new)[j, j] - 1
        found = optimize(surface, specs={f"y{j}": (limit, None)}, fixed=dict(new.loc[j]))
        rates.append(found.p_pass[0])
    assert np.mean(rates) == pytest.approx(norm.cdf(1), abs=0.1)


@pytest.mark.filterwarnings("ignore::cascadekit.DataWarning")
@pytest.mark.parametrize("name", ["vial", "Run"])
def test_a_column_that_numbers_the_runs_is_refused_unless_it_is_declared(name):
    X = COMPOSITE.assign(**{name: np.arange(1, 19)})
    with pytest.raises(DataError, match=f"'{name}' numbers the runs of a design"):
        QuadraticSurface().fit(X, noise(X))
    surface = QuadraticSurface(terms=[name], kinds={name: "number"}).fit(X, X[name] + noise(X))
    assert surface.predict(X)[-1] == pytest.approx(18, abs=1)

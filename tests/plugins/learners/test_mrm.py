import itertools
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from cascadekit import Cascade, DataError, ParameterError
from cascadekit_plugins import MRM


def table(rows=80, columns=3, targets=()):
    random = np.random.default_rng(0)
    X = random.normal(3, 2, (rows, columns))
    return X, X @ random.normal(size=(columns, *targets)) + random.normal(size=(rows, *targets))


@pytest.mark.parametrize("name", ["Norris", "Longley", "Pontius", "Wampler1"])
def test_nist_certified_values_are_met_to_eight_digits(data, name):
    text = (data / "nist" / f"{name}.dat").read_text()
    certified = np.array(re.findall(r"^\s+B\d+\s+(\S+)\s+(\S+)", text, re.M), dtype=float)
    noise = float(re.search(r"Residual\s+Standard Deviation\s+(\S+)", text)[1])
    cells = np.loadtxt(text.splitlines()[60:])
    X = cells[:, 1:] ** np.arange(1, 6) if name == "Wampler1" else cells[:, 1:]
    summary = MRM(degree=2 if name == "Pontius" else 1).fit(X, cells[:, 0]).summary()
    np.testing.assert_allclose(summary.table["coefficient"], certified[:, 0], rtol=1e-8)
    exact = 0 if noise else 1e-8
    np.testing.assert_allclose(summary.table["std_error"], certified[:, 1], rtol=1e-8, atol=exact)
    assert summary.residual_sd["y"] == pytest.approx(noise, rel=1e-8, abs=exact)
    assert summary.aliased == []


@pytest.mark.parametrize("rows", [15, 9000])
@pytest.mark.parametrize("degree", [1, 2])
@pytest.mark.parametrize("offset", [0, 1e5])
def test_weighted_fit_of_two_targets_equals_scikit_learn(rows, degree, offset):
    X, y = table(rows, targets=(2,))
    weights = np.random.default_rng(1).integers(0, 9, rows)
    terms = PolynomialFeatures(degree, include_bias=False).fit_transform(X)
    peer = LinearRegression().fit(terms, y + offset, weights)
    model = MRM(degree).fit(X, y + offset, weights)
    np.testing.assert_allclose(model.coef_, peer.coef_, atol=1e-8)
    np.testing.assert_allclose(model.intercept_, peer.intercept_, atol=1e-8)
    np.testing.assert_allclose(model.predict(X), peer.predict(terms), atol=1e-8)


def test_ridge_penalises_the_standardised_terms():
    X, y = table()
    peer = make_pipeline(StandardScaler(), PolynomialFeatures(2), Ridge(7.0)).fit(X, y)
    model = MRM(2, ridge=7.0).fit(X, y)
    np.testing.assert_allclose(model.predict(X + 1), peer.predict(X + 1))
    assert model.summary().table["p_value"].isna().all()


def test_summary_agrees_with_a_simple_regression():
    X, y = table(12, 1)
    peer, terms = stats.linregress(X[:, 0], y), MRM().fit(X, y).summary().table
    assert terms.loc["x0", "p_value"] == pytest.approx(peer.pvalue)
    assert list(terms["std_error"]) == pytest.approx([peer.intercept_stderr, peer.stderr])


def test_the_equation_gives_the_predictions():
    X, y = table(targets=(2,))
    frame = pd.DataFrame(X, columns=["dose", "pH", "flow"])
    model = MRM(2).fit(frame, pd.DataFrame(y, columns=["a", "b"]))
    solved = frame.eval(model.summary().equation.replace("^", "**"))
    np.testing.assert_allclose(solved[["a", "b"]], model.predict(frame), atol=1e-7)
    assert model.summary().table.loc[("b", "dose*pH"), "coefficient"] == model.coef_[1, 4]


def test_collinear_and_constant_columns_change_no_prediction_and_are_named():
    X, y = table()
    wider = np.column_stack([X, X[:, 0] - 2 * X[:, 1], np.full(len(X), 0.1)])
    model = MRM().fit(wider[:60], y[:60])
    np.testing.assert_allclose(model.predict(wider), MRM().fit(X[:60], y[:60]).predict(X))
    assert (model.rank_, model.coef_[4]) == (3, 0)
    assert "Aliased with earlier terms: x3, x4" in str(model.summary())


def test_a_box_behnken_design_is_stable_in_folds_that_lose_a_term():
    runs = np.zeros((44, 5))
    edges = itertools.product(
        itertools.combinations(range(5), 2), itertools.product([-1, 1], repeat=2)
    )
    for run, (pair, signs) in zip(runs, edges, strict=False):
        run[list(pair)] = signs
    y = (
        50
        + runs @ [5, -3, 2, 1, 4]
        + 2 * runs[:, 0] ** 2
        + np.random.default_rng(0).normal(size=44)
    )
    X = runs * [10, 0.1, 250, 1, 5] + [30, 7, 1000, 2, 37]
    held_out = cross_val_predict(MRM(2), X, y, cv=KFold(11))
    assert np.abs(held_out - y).max() < 5
    assert MRM(2).fit(X[4:], y[4:]).summary().aliased == ["x0*x1"]
    assert MRM(2).fit(X, y).summary().aliased == []


def test_an_unseen_category_gets_the_mean_of_the_levels():
    frame = pd.DataFrame({"polymer": list("aaabbc")})
    model = MRM(2).fit(frame, [1, 1, 1, 2, 2, 6])
    assert model.terms_ == ["polymer=a", "polymer=b", "polymer=c"]
    assert model.predict(pd.DataFrame({"polymer": ["c", "new"]})) == pytest.approx([6, 3])


def test_more_terms_than_rows_interpolate_and_have_no_standard_errors():
    X, y = table(6, 4)
    model = MRM(2).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y)
    assert model.summary().table["std_error"].isna().all()


def test_a_fold_of_one_row_predicts_its_target():
    model = Cascade().add("mrm", MRM(2)).fit([[1.0, 2.0], [3.0, 5.0]], [10.0, 20.0])
    assert model.fitted_folds().held_out()[1].ravel() == pytest.approx([20, 10])


def test_a_row_gets_the_same_bits_in_any_batch():
    X, y = table(5000, 9)
    model = MRM(2).fit(X, y)
    assert list(model.predict(X)[::500]) == [model.predict([row])[0] for row in X[::500]]


def test_bad_requests_say_what_to_do():
    with pytest.raises(
        DataError, match=r"62 columns has 2,015 terms, and the limit is 2,000\. Use"
    ):
        MRM(2).fit(*table(10, 62))
    with pytest.raises(ParameterError, match=r"'degree' of MRM must be .* up to 2: got 3"):
        MRM(3).fit(*table())
    with pytest.raises(NotFittedError, match="MRM"):
        MRM().summary()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("model", [MRM(), MRM(2, ridge=0.1)], ids=repr)
def test_estimator_checks(model):
    check_estimator(model)

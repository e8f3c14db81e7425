import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad
from scipy.stats import norm
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.tree import DecisionTreeRegressor

from benchmarks.studies.design import (
    FUNCTIONS,
    RESPONSES,
    branin,
    from_nothing,
    hartmann6,
    latin_hypercube,
    suggested,
)
from cascadekit import Cascade, DataError, ParameterError, suggest
from cascadekit.design import FeedbackLoop, mixture

X = pd.DataFrame({"x": [0, 0.1, 0.2, 0.3, 0.35, 0.8, 0.9, 1]})
y = np.sin(6 * X["x"])


@pytest.fixture(scope="module")
def process():
    return Cascade().add("gp", GaussianProcessRegressor(RBF(0.12), optimizer=None)).fit(X, y)


def test_expected_improvement_is_the_textbook_maximum(process):
    grid = np.linspace(0.002, 0.998, 4001)
    mean, std = process.stages_["gp"].predict(grid[:, None], return_std=True)
    z = (mean - y.max()) / std
    gain = std * (z * norm.cdf(z) + norm.pdf(z))
    best = suggest(process, "max").iloc[0]
    assert best["x"] == pytest.approx(grid[gain.argmax()], abs=1e-3)
    assert best["expected_improvement"] == pytest.approx(gain.max(), rel=1e-3)


def test_improvement_towards_a_value_is_its_integral(process):
    best, bar = suggest(process, -0.4).iloc[0], abs(y + 0.4).min()
    density = norm(best["predicted"], best["std"]).pdf
    gain = quad(lambda value: (bar - abs(value + 0.4)) * density(value), -0.4 - bar, -0.4 + bar)[0]
    assert best["expected_improvement"] == pytest.approx(gain, rel=1e-3)


def test_uncertainty_goes_to_the_gap_whatever_the_model(process):
    for model in (process, Cascade().add("tree", DecisionTreeRegressor()).fit(X, y)):
        assert 0.45 < suggest(model)["x"].item() < 0.7


def test_a_batch_is_spread_and_keeps_to_the_constraints(bowl):
    batch = suggest(bowl, "max", n=4, constraints=mixture("abc"), fixed={"kind": "x"})
    inputs = batch[["a", "b", "c"]].to_numpy()
    np.testing.assert_allclose(inputs.sum(axis=1), 1)
    assert abs(inputs[:, None] - inputs).max(axis=2)[np.triu_indices(4, 1)].min() > 0.05


def test_nothing_known_or_pending_is_repeated(process):
    levels = {"x": [0, 0.1, 0.5, 0.6, 0.7]}
    batch = suggest(process, "min", n=5, levels=levels, pending=pd.DataFrame({"x": [0.6]}))
    assert sorted(batch["x"]) == [0.5, 0.7]
    with pytest.raises(DataError, match="Every allowed experiment has been run"):
        suggest(process, levels={"x": [0, 0.1]})
    with pytest.raises(ParameterError, match="needs a target"):
        suggest(process, strategy="improvement")


def test_the_test_functions_have_their_published_minima():
    assert branin(np.array([[np.pi, 2.275]])) == pytest.approx(0.397887, abs=1e-6)
    best = np.array([[0.20169, 0.150011, 0.476874, 0.275332, 0.311652, 0.6573]])
    assert hartmann6(best) == pytest.approx(-3.32237, abs=1e-5)


def test_the_loop_closes_in_on_the_minimum_of_branin():
    function, box, minimum = FUNCTIONS["Branin"]
    assert suggested(function, box, seed=0, batch=2) < minimum + 0.1


def test_the_loop_keeps_its_books():
    levels = {"dose": [0, 1, 2, 4], "other": [0, 1, 2], "salt": ["Na", "K"]}
    loop = FeedbackLoop("gaussian_process", 3.0, levels=levels, constraints="dose + other <= 5")
    first, second = loop.ask(4), loop.ask(4)
    assert not loop.pending.duplicated().any()
    loop.tell(first, first["dose"] + 1.0)
    loop.tell(second, np.r_[np.nan, second["dose"][1:] + 1.0])
    assert (len(loop.history), len(loop.pending)) == (7, 0)
    loop.fix("other", 0)
    third = loop.ask(2)
    assert (third["other"] == 0).all()
    loop.tell(third, third["dose"] + 1.0)
    assert loop.best["dose"] == 2
    with pytest.raises(DataError, match="need as many finite responses"):
        loop.tell(third, [1, 2, 3])


def test_pending_experiments_may_be_a_dict_or_a_polars_table(bowl):
    first = suggest(bowl)[["a", "b", "c", "kind"]]
    expected, columns = suggest(bowl, pending=first), first.to_dict("list")
    for pending in (columns, pytest.importorskip("polars").DataFrame(columns)):
        pd.testing.assert_frame_equal(suggest(bowl, pending=pending), expected)


def test_18_runs_from_nothing_beat_36_of_a_latin_hypercube():
    response = RESPONSES["One peak, 2 inputs"]
    usual = np.median([latin_hypercube(response, seed) for seed in range(20)])
    assert from_nothing(response, seed=0) < usual

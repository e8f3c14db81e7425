"""A far-out row that the others explain is followed, and a typing error is not."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from cascadekit import Cascade, Columns, Table, clip_strays, far_rows, load, save
from cascadekit_plugins import auto, ccm

pytestmark = pytest.mark.filterwarnings("ignore::cascadekit.DataWarning")

CASES = {
    "line": (lambda X: 2 * X["dose"], [100]),
    "low": (lambda X: 2 * X["dose"] + X["z"], [-100]),
    "three": (lambda X: 2 * X["dose"] + X["z"], [80, 100, 120]),
    "square": (lambda X: X["dose"] ** 2 + 5 * X["z"], [100]),
    "growth": (lambda X: np.exp(X["dose"] / 3), [20]),
    "saturation": (lambda X: 100 * X["dose"] / (20 + X["dose"]), [100]),
    "inverse": (lambda X: 10 / X["dose"], [0.05]),
}


def doses(rows, far=(), seed=0):
    rng = np.random.default_rng(seed)
    dose = np.r_[rng.uniform(1, 10, rows - len(far)), far]
    return pd.DataFrame({"dose": dose, "z": rng.normal(size=rows)}), rng.normal(0, 0.1, rows)


def table(X):
    return Table(X.to_numpy(), Columns(tuple(X)))


def check_follows(model, case, rows=30):
    truth, far = CASES[case]
    X, noise = doses(rows, far)
    model.fit(X, truth(X) + noise)
    new = pd.DataFrame({"dose": [far[-1], (far[-1] + 5) / 2], "z": 0.0})
    assert model.predict(new) == pytest.approx(truth(new), rel=0.1)
    usual, _ = doses(100, seed=1)
    assert r2_score(truth(usual), model.predict(usual)) > 0.95


@pytest.mark.parametrize("case", CASES)
def test_auto_follows_a_far_out_row_and_still_fits_the_rest(case):
    check_follows(auto(), case)


@pytest.mark.parametrize("case", ["line", "low", "three"])
@pytest.mark.parametrize("stage", ["ridge", "bayesian_ridge", "sparse_linear", "ccm"])
def test_a_learner_follows_a_line(stage, case):
    check_follows(ccm() if stage == "ccm" else Cascade().add("a", stage), case)


def test_one_far_out_row_does_not_give_the_blend_to_the_line():
    X, noise = doses(120, [100])
    usual, _ = doses(100, seed=1)
    wanted, y = (2 * part["dose"] + 3 * np.sin(2 * part["z"]) for part in (usual, X))
    assert r2_score(wanted, auto().fit(X, y + noise).predict(usual)) > 0.97


def test_a_followed_row_is_followed_after_saving_and_by_a_loss_for_counts(tmp_path):
    X, noise = doses(100, [100])
    model = auto(metric="mean_poisson_deviance").fit(X, 2 * X["dose"] + noise)
    save(model, tmp_path / "m.cascade")
    new = pd.DataFrame({"dose": [-50, 5, 100], "z": 0.0})
    predicted = load(tmp_path / "m.cascade").predict(new)
    np.testing.assert_array_equal(predicted, model.predict(new))
    assert predicted[0] > 0
    assert predicted[1:] == pytest.approx([10, 200], rel=0.05)


@pytest.mark.parametrize("stage", ["bayesian_ridge", "leafwise_boosting"])
def test_a_learner_that_cannot_follow_a_curve_keeps_to_the_other_rows(stage):
    X, noise = doses(120, [100])
    model = Cascade().add("a", stage).fit(X, X["dose"] ** 2 + noise)
    assert r2_score(X["dose"][:-1] ** 2, model.predict(X[:-1])) > 0.9


@pytest.mark.parametrize("model", [auto(), Cascade().add("a", "ridge")], ids=["auto", "ridge"])
def test_a_mistyped_feature_does_little_harm(model):
    X, noise = doses(60)
    y = 2 * X["dose"] + X["z"] + noise
    X.loc[59, "dose"] *= 1000
    assert r2_score(y[:-1], model.fit(X, y).predict(X[:-1])) > 0.9


@pytest.mark.parametrize("wrong", [-200, 50, 2000])
def test_a_far_target_off_the_line_is_a_stray(wrong):
    X, noise = doses(40, [100])
    y = np.r_[(2 * X["dose"] + noise)[:-1], wrong]
    found = far_rows(table(X), y)
    assert (np.flatnonzero(found.strays).tolist(), found.law) == ([39], None)


def test_two_zeros_among_scores_are_drawn_in_unless_they_have_no_weight():
    X, noise = doses(60)
    y = (85 + X["z"] + noise).to_numpy(copy=True)[:, None]
    y[:2] = 0
    drawn = clip_strays(table(X), y)
    assert (drawn[:2] > 80).all()
    np.testing.assert_array_equal(drawn[2:], y[2:])
    assert not far_rows(table(X), y[:, 0], weights=1.0 * (y[:, 0] > 0)).strays.any()


@pytest.mark.parametrize(("slope", "offset"), [(2, 100), (8, 0)])
def test_a_row_that_a_number_and_a_label_explain_is_followed(slope, offset, tmp_path):
    X, noise = doses(40, [100])
    X["drug"] = ["B", "A"] * 20
    y = np.where(X["drug"] == "A", slope * X["dose"] + offset, 2 * X["dose"]) + noise
    model = auto().fit(X, y)
    save(model, tmp_path / "m.cascade")
    assert load(tmp_path / "m.cascade").predict(X) == pytest.approx(y, abs=2)
    assert not model.notes_


def test_a_line_over_dates_is_followed():
    X, noise = doses(40, [100])
    days = pd.DataFrame({"day": pd.Timestamp("2020") + pd.to_timedelta(30 * X["dose"], "D")})
    model = auto().fit(days, 2 * X["dose"] + noise)
    assert model.predict(days[-1:]) == pytest.approx([200], rel=0.02)
    assert not model.notes_


@pytest.mark.parametrize(("rows", "zeros"), [(40, 4), (12, 1)])
def test_zeros_that_nothing_explains_do_not_drag_the_scores_down(rows, zeros):
    X, noise = doses(rows)
    y = 85 + X["dose"] / 3 + noise
    predicted = auto().fit(X, y.mask(X.index < zeros, 0)).predict(X)
    assert predicted[zeros:] == pytest.approx(y[zeros:], abs=1.5)


def test_failures_that_crowd_in_a_corner_are_data():
    X, noise = doses(60)
    fails = (X["dose"] > 7) & (X["z"] > 0.3)
    assert 3 < fails.sum() < 10
    y = (85 + noise * 10) * ~fails.to_numpy()
    np.testing.assert_array_equal(clip_strays(table(X), y[:, None])[:, 0], y)

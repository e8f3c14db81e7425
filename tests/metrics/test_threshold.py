"""A metric of labels moves a threshold, and leaves the probabilities alone."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, make_scorer
from sklearn.svm import SVC

from cascadekit import Cascade, CascadeSearch, ParameterError, TrainingRecord, evaluate, load, save
from cascadekit_plugins import auto
from cascadekit_plugins.selectors.cautious.blend import CautiousBlend

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(1200, 2))
RARE = (RANDOM.random(1200) < expit(2 * X[:, 0] - 3)).astype(int)
EVEN = (RANDOM.random(1200) < expit(2 * X[:, 0])).astype(int)
CHANCES = softmax(np.column_stack([np.zeros(1200), 2 * X - 3]), axis=1)
THREE = (RANDOM.random((1200, 1)) > CHANCES.cumsum(axis=1)).sum(axis=1)


def blend(metric, parent="logistic"):
    return Cascade().add("line", parent).add("blend", CautiousBlend(metric), "line")


def cost(actual, decided):
    return np.mean(((actual == 1) & (decided == 0)) + 4 * ((actual == 0) & (decided == 1)))


@pytest.mark.parametrize("y", [RARE, THREE], ids=["two", "three"])
def test_the_classes_move_and_the_probabilities_do_not(y):
    plain, moved = (blend(metric).fit(X, y) for metric in (None, "balanced_accuracy"))
    np.testing.assert_array_equal(moved.predict_proba(X), plain.predict_proba(X))
    before, after = (balanced_accuracy_score(y, model.predict(X)) for model in (plain, moved))
    assert after > before + 0.05


@pytest.mark.parametrize(
    ("metric", "y", "best"),
    [
        ("balanced_accuracy", RARE, RARE.mean()),
        ("accuracy", RARE, 0.5),
        (make_scorer(cost, greater_is_better=False), EVEN, 0.8),
    ],
)
def test_the_threshold_is_the_one_that_decision_theory_gives(metric, y, best):
    model = blend(metric).fit(X, y)
    assert model.threshold_ == pytest.approx(best, abs=0.03)
    above = model.predict_proba(X)[:, 1] > model.threshold_
    np.testing.assert_array_equal(model.predict(X), above)


def test_a_parent_that_weighs_its_classes_is_not_moved_twice():
    model = blend("balanced_accuracy", LogisticRegression(class_weight="balanced")).fit(X, RARE)
    best = balanced_accuracy_score(RARE, expit(2 * X[:, 0] - 3) > RARE.mean())
    assert balanced_accuracy_score(RARE, model.predict(X)) > best - 0.02


def test_every_held_out_score_uses_the_threshold():
    model = blend("balanced_accuracy").fit(X, RARE)
    expected = evaluate(model, X, RARE, metrics="balanced_accuracy").table.iloc[0, 0]
    scores = TrainingRecord(model).stage_scores("balanced_accuracy")
    assert scores["blend"] == pytest.approx(expected, abs=0.02)
    assert scores["line"] < expected - 0.05
    search = CascadeSearch(None, 1, metric="balanced_accuracy").fit(X, RARE)
    assert search.leaderboard_["selection_score"].iloc[0] == pytest.approx(expected, abs=0.03)


def test_it_can_be_set_and_is_saved_until_the_next_fit(tmp_path):
    y = np.array(["no", "yes"])[RARE[:200]]
    model = auto(metric="f1", cv=2).fit(X[:200], y)
    chosen = model.threshold_
    assert chosen < 0.5
    for threshold in (None, 0.7):
        model.threshold_ = threshold
        save(model, tmp_path / "model")
        for one in (model, load(tmp_path / "model")):
            assert one.threshold_ == (threshold or chosen)
            above = one.predict_proba(X)[:, 1] > one.threshold_
            np.testing.assert_array_equal(one.predict(X) == "yes", above)
    assert model.best_cascade_.fit(X[:200], y).threshold_ == chosen


def test_more_classes_have_a_threshold_each():
    model = Cascade().add("line", "logistic").fit(X, THREE)
    np.testing.assert_allclose(model.threshold_, 1 / 3)
    model.threshold_ = [0.8, 0.1, 0.1]
    expected = (model.predict_proba(X) / [0.8, 0.1, 0.1]).argmax(axis=1)
    np.testing.assert_array_equal(model.predict(X), expected)


@pytest.mark.parametrize(
    ("stage", "y", "value", "message"),
    [
        ("logistic", RARE, 1.5, "a number between 0 and 1"),
        ("logistic", RARE, "high", "a number between 0 and 1"),
        ("logistic", THREE, 0.3, "3 numbers, one for each"),
        ("ridge", RARE, 0.3, "Only a classifier with probabilities"),
        (SVC(), RARE, 0.3, "Only a classifier with probabilities"),
    ],
)
def test_a_threshold_that_cannot_apply_is_refused(stage, y, value, message):
    with pytest.raises(ParameterError, match=message):
        Cascade().add("it", stage).fit(X, y).threshold_ = value

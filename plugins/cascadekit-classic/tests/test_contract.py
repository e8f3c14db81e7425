"""What every learner here owes to scikit-learn and to cascades."""

import cascadekit_classic
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import TimeSeriesSplit
from sklearn.utils.estimator_checks import check_estimator

from cascadekit import Cascade, ParameterError, Training, load, save
from cascadekit.testing import check_stage


@pytest.fixture(params=cascadekit_classic.__all__)
def learner(request):
    return getattr(cascadekit_classic, request.param)()


def lab_table(learner, rows=300):
    """Text and gaps, with a target that needs both the text and the dose."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "dose": random.uniform(0, 10, rows),
            "polymer": random.choice(["PLA", "PLGA", "PCL"], rows),
            "ph": np.where(random.random(rows) < 0.1, np.nan, random.normal(7, 1, rows)),
            "constant": 3.0,
            "empty": np.nan,
        }
    )
    y = X["dose"] + 8 * (X["polymer"] == "PLA")
    return X, y if learner.task == "regression" else np.where(y > 6, "fast", "slow")


def output(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learn_and_stage_checks(learner):
    check_estimator(learner)
    check_stage(learner)


def test_text_gaps_and_unseen_levels(learner):
    X, y = lab_table(learner)
    learner.fit(X[:200], y[:200])
    assert learner.score(X[200:], y[200:]) > 0.9
    assert np.isfinite(output(learner, X.assign(polymer="new", dose=np.nan))).all()


def test_a_saved_cascade_predicts_exactly_the_same(learner, tmp_path):
    X, y = lab_table(learner, 80)
    model = Cascade(cv=3).add("first", learner).add("second", learner, after="first").fit(X, y)
    save(model, tmp_path / "model.cascade")
    np.testing.assert_array_equal(output(load(tmp_path / "model.cascade"), X), output(model, X))


def test_tuning_uses_splits_that_keep_groups_and_time(learner, monkeypatch):
    X, y = lab_table(learner, 100)
    groups, asked, splits = np.arange(100) % 10, [], Training.splits
    monkeypatch.setattr(Training, "splits", lambda rows: asked.extend(splits(rows)) or splits(rows))
    clone(learner).fit(X, y, groups=groups)
    assert asked
    assert not any(set(groups[train]) & set(groups[test]) for train, test in asked)
    asked.clear()
    Cascade(cv=TimeSeriesSplit(3)).add("only", learner).fit(X, y)
    assert asked
    assert all(train.max() < test.min() for train, test in asked)


def test_small_weights_are_relative(learner):
    X, y = lab_table(learner, 100)
    weighted = clone(learner).fit(X, y, sample_weight=np.full(100, 2.0**-9))
    np.testing.assert_allclose(output(weighted, X), output(learner.fit(X, y), X), atol=1e-9)


def test_tiny_tables_and_one_group(learner):
    X, y = lab_table(learner, 4)
    for groups in (None, np.zeros(4)):
        assert np.isfinite(output(learner.fit(X, y, groups=groups), X)).all()
    # Each fold of two rows trains on one.
    model = Cascade().add("first", learner).add("pick", "best_of", after="first")
    assert np.isfinite(output(model.fit(X[:2], y[:2]), X)).all()


@pytest.mark.parametrize(
    ("name", "setting"),
    [("M5P", "min_leaf"), ("LocallyWeightedRegression", "k"), ("DTNB", "max_bins")],
)
def test_a_bad_parameter_is_named(name, setting):
    with pytest.raises(ParameterError, match=f"'{setting}' of {name} must be a whole number"):
        getattr(cascadekit_classic, name)(**{setting: 0}).fit([[0], [1]], [0, 1])

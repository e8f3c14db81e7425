"""Shuffled folds are balanced, hide no level, and suit small designs."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import LeaveOneOut

from cascadekit import Cascade, evaluate
from cascadekit.folds.splits import split_plan
from cascadekit.table.dataset import Dataset
from cascadekit_plugins import MRM

RANDOM = np.random.default_rng(0)


def folds(X, y=None, seed=0, task="regression", **extras):
    y = np.zeros(len(X)) if y is None else y
    return split_plan(Dataset.read(X, y, task, gaps=True, **extras), 5, seed).splits()


def test_plain_tables_keep_the_folds_that_stored_models_were_fitted_on():
    X, y = np.arange(12.0)[:, None], np.arange(12) % 2
    rows = split_plan(Dataset.read(X, y, "classification"), 2, 3)
    assert [test.tolist() for _, test in rows.splits()] == [
        [0, 1, 2, 5, 6, 11],
        [3, 4, 7, 8, 9, 10],
    ]
    assert [test.tolist() for _, test in rows.folds[0][0].splits()] == [[0, 1, 3], [2, 4, 5]]


@pytest.mark.parametrize("settings", [1, 2, 3])
@pytest.mark.parametrize("levels", [6, 50])
def test_every_level_is_in_every_training_part(levels, settings):
    cells = list(product(range(levels), range(settings), range(3)))
    X = pd.DataFrame([(f"p{level}", dose) for level, dose, _ in cells], columns=["polymer", "dose"])
    for seed in range(5):
        for train, test in folds(X, seed=seed):
            assert X["polymer"][train].nunique() == levels
            if settings > 1:
                assert not set(train // 3) & set(test // 3)


def test_a_class_of_equal_rows_is_not_hidden():
    X = np.r_[RANDOM.normal(size=(60, 2)), np.ones((4, 2))]
    y = np.repeat(["a", "b", "rare"], [30, 30, 4])
    assert all("rare" in y[train] for train, _ in folds(X, y, task="classification"))


@pytest.mark.parametrize("copies", [[400], [190], [190, 180, 150], [60] * 7, [900]])
def test_many_equal_rows_leave_the_folds_balanced(copies):
    repeated = np.repeat(RANDOM.normal(size=(len(copies), 3)), copies, axis=0)
    X = np.r_[RANDOM.normal(size=(1000 - len(repeated), 3)), repeated]
    sizes = [len(test) for _, test in folds(X)]
    assert max(sizes) < 1.1 * min(sizes)


def test_groups_of_all_different_sizes_are_balanced_and_follow_the_seed():
    groups = np.repeat(np.arange(20), np.arange(1, 21))
    X = RANDOM.normal(size=(len(groups), 2))
    drawn = set()
    for seed in range(5):
        tests = [test for _, test in folds(X, seed=seed, groups=groups)]
        assert max(map(len, tests)) <= 1.5 * min(map(len, tests))
        drawn.add(frozenset(frozenset(groups[test]) for test in tests))
    assert len(drawn) == 5


def test_the_rows_of_a_scarce_target_are_spread_evenly():
    X = pd.DataFrame(RANDOM.normal(size=(200, 2)), columns=["a", "size"])
    y = pd.Series(RANDOM.normal(size=200)).where(np.arange(200) < 10)
    X.loc[:9, "size"] = np.nan
    for _, test in folds(X, y, measured=["size"]):
        assert (len(test), y[test].count(), X["size"][test].count()) == (40, 2, 38)


def test_rows_without_a_class_do_not_count_as_the_first():
    y = pd.Series(["a"] * 5 + ["b"] * 10 + [None] * 85)
    for _, test in folds(RANDOM.normal(size=(100, 2)), y, task="classification"):
        assert y[test].value_counts().to_dict() == {"b": 2, "a": 1}


def test_a_composite_design_scores_near_its_leave_one_out_r2(data):
    tires = pd.read_csv(data / "designs" / "tires.csv")
    study = MRM(degree=2), tires[["Silica", "Silane", "Sulfur"]], tires["Abrasion"]
    left_out = evaluate(*study, cv=LeaveOneOut()).table["r2"].iloc[0]
    for seed in range(5):
        r2 = evaluate(*study, random_state=seed).table["r2"].iloc[0]
        assert r2 == pytest.approx(left_out, abs=0.1)


def test_every_fold_of_a_box_behnken_design_determines_the_quadratic():
    edges = [
        sign * np.eye(3)[i] + other * np.eye(3)[j]
        for i, j in combinations(range(3), 2)
        for sign, other in product((-1, 1), repeat=2)
    ]
    X = np.vstack([edges, np.zeros((3, 3))])
    y = 5 + X @ [1, 2, 3] + X**2 @ [2, -1, 3] + X[:, 0] * X[:, 1]
    for seed in range(5):
        assert evaluate(MRM(degree=2), X, y, random_state=seed).table["rmse"].iloc[0] < 1e-8


@pytest.mark.parametrize("copies", [3, 10])
def test_a_replicated_factorial_scores_near_its_leave_one_out_r2(copies):
    X = pd.DataFrame([*product(["juice", "acid"], [0.5, 1, 2])] * copies, columns=["form", "dose"])
    noise = np.random.default_rng(0).normal(0, 2, len(X))
    y = 9 * np.log2(X["dose"]) + 6 * (X["form"] == "juice") * (X["dose"] < 2) + noise
    left_out = evaluate("mrm", X, y, cv=LeaveOneOut()).table["r2"].iloc[0]
    for seed in range(3):
        r2 = evaluate("mrm", X, y, random_state=seed).table["r2"].iloc[0]
        assert r2 == pytest.approx(left_out, abs=0.1)


def test_replicates_of_a_few_unplanned_recipes_stay_together():
    X = np.repeat(np.random.default_rng(0).normal(size=(12, 3)), 3, axis=0)
    assert all(set(train // 3).isdisjoint(test // 3) for train, test in folds(X))


def survey(rows=1000):
    random = np.random.default_rng(0)
    return random.binomial(4, 0.3, (rows, 4)).astype(float)


def share_seen(X):
    """The share of the tested rows that have a copy in their training part."""
    seen = []
    for train, test in folds(X):
        known = set(map(tuple, X[train]))
        seen += [tuple(row) in known for row in X[test]]
    return np.mean(seen)


def test_folds_of_a_survey_repeat_training_rows_as_often_as_new_rows_do():
    X, new = np.split(survey(5000), [1000])
    known = set(map(tuple, X[:800]))
    assert share_seen(X) == pytest.approx(np.mean([tuple(row) in known for row in new]), abs=0.03)


def test_copies_that_are_written_together_stay_together():
    X = survey()
    assert share_seen(X[np.lexsort(X.T)]) == 0


def test_copies_of_a_fine_measurement_stay_together():
    X = survey()
    assert share_seen(np.column_stack([X, X @ np.sqrt([2, 3, 5, 7])])) == 0


@pytest.mark.parametrize("kept", [1, 0.75])
@pytest.mark.parametrize("plan", [[2], [3], [6], [12], [1, 2, 3], [3, 6], [3] * 49 + [20]])
def test_planned_copies_stay_together_when_shuffled_and_some_are_lost(plan, kept):
    random = np.random.default_rng(0)
    recipes = random.permutation(list(product(range(5), repeat=4)))[:150].astype(float)
    X = random.permutation(np.repeat(recipes, np.resize(plan, 150), axis=0))
    assert share_seen(X[: int(kept * len(X))]) == 0


@pytest.mark.parametrize("centre_runs", [1, 5])
def test_no_fold_holds_every_run_at_one_setting_of_a_factor(centre_runs):
    corners = [(a, b) for a in (-1, 1) for b in (-1, 1)]
    box = [np.insert(corner, j, 0) for j in range(3) for corner in corners]
    X = np.array([*box[:-2], *[[0, 0, 0]] * centre_runs], dtype=float)  # Two runs were lost.
    for seed in range(40):
        model = Cascade(random_state=seed).add("line", "mrm").fit(X, X.sum(axis=1))
        for train, _ in model.folded_.rows.splits():
            assert [len(set(column)) for column in X[train].T] == [3, 3, 3]

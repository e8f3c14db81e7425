"""Decision tables, DTNB and NBTree."""

import numpy as np
import pandas as pd
import pytest
from cascadekit_classic import DTNB, DecisionTable, DecisionTableClassifier, NBTree
from sklearn.naive_bayes import CategoricalNB

CODES = np.random.default_rng(0).integers(0, 3, (600, 4))
TEXT = pd.DataFrame(np.array(list("xyz"))[CODES], columns=list("abcd"))


@pytest.mark.parametrize("model", [NBTree(max_depth=0), DTNB(max_steps=0)])
def test_without_structure_they_are_naive_bayes(model):
    y = (CODES[:, 0] + CODES[:, 1] + np.random.default_rng(1).integers(0, 3, 600)) // 3
    prior = (np.bincount(y) + 1) / (len(y) + 3)
    expected = CategoricalNB(class_prior=prior).fit(CODES, y).predict_proba(CODES)
    np.testing.assert_allclose(model.fit(TEXT, y).predict_proba(TEXT), expected, atol=1e-12)


@pytest.mark.parametrize("model", [NBTree(), DTNB(), DecisionTableClassifier()])
def test_they_learn_an_exclusive_or_of_numbers(model):
    X, new = np.random.default_rng(0).uniform(-1, 1, (2, 1000, 4))
    assert model.fit(X, X[:, 0] * X[:, 1] > 0).score(new, new[:, 0] * new[:, 1] > 0) > 0.93


def test_nbtree_branches_by_level_only_where_bayes_fails():
    assert NBTree().fit(TEXT, CODES[:, 0] > 0).n_leaves_ == 1
    tree = NBTree().fit(TEXT, (CODES[:, 0] + CODES[:, 1]) % 3)
    assert tree.n_leaves_ == 3
    assert tree.score(TEXT, (CODES[:, 0] + CODES[:, 1]) % 3) == 1


def test_an_unseen_level_gets_the_bayes_model_of_the_node_that_tests_it():
    y = (CODES[:, 0] + CODES[:, 1]) % 3
    new = TEXT.assign(a="new", b="new")
    expected = NBTree(max_depth=0).fit(TEXT, y).predict_proba(new)
    np.testing.assert_allclose(NBTree().fit(TEXT, y).predict_proba(new), expected)


def test_dtnb_tables_the_columns_that_interact():
    random = np.random.default_rng(1)
    y = (CODES[:, 0] == CODES[:, 1]) ^ (random.random(600) < 0.15)
    X = TEXT.assign(signal=y + random.normal(0, 0.5, 600))
    model = DTNB().fit(X, y)
    assert {"a", "b"} <= set(model.table_columns_)
    assert "signal" in model.table_columns_ + model.bayes_columns_
    assert model.score(X, y) > 0.87


def test_the_table_holds_each_combinations_mean():
    y = pd.Series(10.0 * CODES[:, 1] * CODES[:, 3], name="rate")
    model = DecisionTable().fit(TEXT, y)
    assert sorted(model.table_columns_) == ["b", "d"]
    expected = y.groupby([TEXT[name] for name in model.table_columns_]).agg(["size", "mean"])
    assert model.table().index.tolist() == expected.index.tolist()
    np.testing.assert_allclose(model.table(), expected, atol=0.4)


def test_an_unseen_combination_falls_back_on_fewer_columns():
    y = 10.0 * CODES[:, 0] + CODES[:, 1]
    model = DecisionTable().fit(TEXT, y)
    wider = pd.Series(y).groupby(TEXT["a"]).transform("mean")
    np.testing.assert_allclose(model.predict(TEXT.assign(b="new")), wider, atol=0.1)
    np.testing.assert_allclose(model.predict(TEXT.assign(a="new")), y.mean())


def test_numbers_are_cut_where_the_class_changes_and_a_gap_is_a_value():
    x = np.append(np.arange(90.0), [np.nan] * 20)
    y = np.where(np.isnan(x), "c", np.where((x >= 20) & (x < 70), "b", "a"))
    table = DecisionTableClassifier().fit(pd.DataFrame({"x": x}), y).table()
    assert table.index.get_level_values("x").tolist() == [
        "missing",
        "(-inf, 19.5]",
        "(19.5, 69.5]",
        "(69.5, inf]",
    ]
    assert table[["a", "b", "c"]].idxmax(axis=1).tolist() == ["c", "a", "b", "a"]


def test_a_column_that_only_names_the_group_is_not_chosen_when_groups_are_given():
    groups = np.repeat(np.arange(20), 10)
    X = pd.DataFrame({"batch": groups.astype(str), "turn": np.tile(np.arange(10), 20)})
    y = np.random.default_rng(0).normal(size=20)[groups]
    assert DecisionTable().fit(X, y).table_columns_[0] == "batch"
    assert "batch" not in DecisionTable().fit(X, y, groups=groups).table_columns_

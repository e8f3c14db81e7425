"""What a learner feeds for a row depends on no target of that row, its group or later rows."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import model_selection as splitters
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import RidgeCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.preprocessing import TargetEncoder
from sklearn.tree import ExtraTreeRegressor

import cascadekit_plugins as builtin
from cascadekit import Cascade, Stage
from tests.spies import linear_data, mixed_data, numbered

ROWS = 48
SPLITTERS = {
    "number": 3,
    "plain": splitters.KFold(3),
    "two": splitters.KFold(2),
    "repeated": splitters.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
    "shuffled": splitters.ShuffleSplit(3, test_size=0.3, random_state=0),
    "forward": splitters.TimeSeriesSplit(3),
    "grouped number": 3,
    "grouped": splitters.GroupKFold(3),
    "grouped shuffled": splitters.GroupShuffleSplit(2, test_size=0.3, random_state=0),
}
LEARNERS = {
    "memoriser": lambda: KNeighborsRegressor(1),
    "random": ExtraTreeRegressor,
    "own cv": lambda: RidgeCV(scoring="neg_mean_squared_error"),
    "mrm": lambda: builtin.MRM(),
    "knn": lambda: builtin.KNN(),
    "grnn": lambda: builtin.GRNN(),
    "crosses": lambda: builtin.Crosses("ridge"),
    "neighbours": lambda: builtin.Neighbours("ridge"),
    "cascade": lambda: Cascade(cv=2).add("a", "tree").add("b", "ridge", "a"),
}
COSTLY = ["BackpropANN", "ANNEnsemble", "GaussianProcess", "CollapseReplicates"]
COSTLY += ["Crosses", "Neighbours"]
SELECTORS = ["best_of", "top_k", "mean", "non_negative", "greedy", "local_best", "gate"]
TRANSFORMERS = {
    "pca": lambda: PCA(1),
    "supervised": lambda: SelectKBest(f_regression, k=2),
    "target encoder": lambda: TargetEncoder(target_type="continuous"),
}
BETWEEN = [*SELECTORS, *TRANSFORMERS, "append", "only", "residual"]
AVERAGING = [{"refit": False}, {"seeds": 2}, {"refit": False, "seeds": 2}]

pytestmark = pytest.mark.filterwarnings("ignore")


class Witness(Stage):
    def train(self, rows):
        self.fed_ = dict(zip(rows.X.values[:, 0].astype(int), rows.parent("last"), strict=True))

    def output(self, query):
        return query.parent("last")


def wired(cv, first, between, last, of_first=None, of_last=None):
    model = Cascade(cv=cv).add("first", first, **of_first or {})
    if between in SELECTORS:
        model = model.add("other", "ridge").add("between", between, ["first", "other"])
    elif between in TRANSFORMERS:
        model = model.add("between", TRANSFORMERS[between](), "first")
    else:
        model = model.add("between", "tree", "first", between)
    return model.add("last", last, "between", **of_last or {}).add("witness", Witness(), "last")


def numbers(seed):
    X, y = linear_data(ROWS, seed=seed)
    return numbered(X), y


def all_kinds(seed):
    X, y = mixed_data(120, seed)
    X.insert(0, "row", range(len(X)))
    return X, y


def assert_promise(model, splitter, pick, make_data=numbers):
    X, y = make_data(pick)
    rows = np.arange(len(y))
    groups = rows % 12 if splitter.startswith("grouped") else None
    before = model.fit(X, y, groups=groups).stages_["witness"].fed_
    row = sorted(before)[pick % len(before)]
    changed = rows >= row if splitter == "forward" else rows == row
    changed = changed if groups is None else groups == groups[row]
    after = model.fit(X, y + 50 * changed, groups=groups).stages_["witness"].fed_
    np.testing.assert_array_equal(after[row], before[row])
    return any((after[other] != before[other]).any() for other in before)


@pytest.mark.parametrize("splitter", SPLITTERS)
@settings(max_examples=8)
@given(
    st.sampled_from(list(LEARNERS)),
    st.sampled_from(BETWEEN),
    st.sampled_from(list(LEARNERS)),
    st.integers(0, 99),
)
def test_random_stages_and_splitters(splitter, first, between, last, pick):
    model = wired(SPLITTERS[splitter], LEARNERS[first](), between, LEARNERS[last]())
    assert_promise(model, splitter, pick)


@pytest.mark.parametrize("splitter", ["number", "shuffled", "forward", "grouped number"])
@settings(max_examples=6)
@given(
    st.sampled_from(list(LEARNERS)),
    st.sampled_from(BETWEEN),
    st.sampled_from(list(LEARNERS)),
    st.integers(0, 99),
)
def test_dates_text_and_many_levels(splitter, first, between, last, pick):
    model = wired(SPLITTERS[splitter], LEARNERS[first](), between, LEARNERS[last]())
    assert_promise(model, splitter, pick, all_kinds)


@pytest.mark.parametrize("splitter", SPLITTERS)
@settings(max_examples=5)
@given(
    st.sampled_from(["memoriser", "random", "given"]),
    st.sampled_from(BETWEEN),
    st.sampled_from(AVERAGING),
    st.sampled_from(AVERAGING),
    st.booleans(),
    st.integers(0, 99),
)
def test_fold_means_seeds_and_given_columns(
    splitter, first, between, of_first, of_last, nested, pick
):
    if splitter == "forward":  # It refuses refit=False.
        of_first = of_last = {"seeds": 2}
    if first == "given":
        stage, of_first = builtin.Given(1), {}
    else:
        stage = LEARNERS[first]()
    last = KNeighborsRegressor(1)
    if nested:  # The mean of its fold models then feeds, and not only predicts.
        last = Cascade(cv=2).add("inner", last, **of_last)
    model = wired(SPLITTERS[splitter], stage, between, last, of_first, of_last)
    assert_promise(model, splitter, pick)


@pytest.mark.parametrize("between", BETWEEN)
def test_every_selector_transformer_and_feeder(between):
    model = wired(3, KNeighborsRegressor(1), between, "ridge")
    assert assert_promise(model, "number", 5), "the changed target reached no other row"


@pytest.mark.parametrize("splitter", ["number", "grouped", "forward"])
@pytest.mark.parametrize("name", COSTLY)
def test_the_costly_learners(name, splitter):
    model = Cascade(cv=SPLITTERS[splitter]).add("first", KNeighborsRegressor(1))
    model = model.add("last", getattr(builtin, name)(), "first").add("witness", Witness(), "last")
    assert_promise(model, splitter, 3)


def deep(depth, **settings):
    model = Cascade(cv=3, **settings).add("s0", "ridge")
    for level in range(1, depth):
        name = "last" if level == depth - 1 else f"s{level}"
        model = model.add(name, "mrm", f"s{level - 1}")
    return model.add("witness", Witness(), "last")


@pytest.mark.parametrize("depth", [2, 3, 5])
def test_any_depth(depth):
    assert assert_promise(deep(depth), "number", 1)


def test_this_test_sees_the_leak_of_flat_feeding():
    with pytest.raises(AssertionError, match="not equal"):
        assert_promise(deep(2, feeding="flat"), "number", 1)


def test_classifiers_with_the_folds_fixed():
    X, y = linear_data(ROWS)
    labels = np.digitize(y, [-2, 2])
    model = Cascade(cv=splitters.KFold(2)).add("a", KNeighborsClassifier(1))
    model = model.add("b", builtin.KNNClassifier(), "a").add("last", GaussianNB(), "b")
    model = model.add("witness", Witness(), "last")
    before = model.fit(numbered(X), labels).stages_["witness"].fed_
    labels[7] = (labels[7] + 1) % 3
    after = model.fit(numbered(X), labels).stages_["witness"].fed_
    np.testing.assert_array_equal(after[7], before[7])

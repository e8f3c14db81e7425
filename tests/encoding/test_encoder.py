"""What each kind of column gives in each form."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

from cascadekit import (
    Cascade,
    DataError,
    Encoder,
    ModelFileError,
    Regressor,
    SavedState,
    load,
    save,
)
from cascadekit.encoding import choice
from cascadekit.encoding.block import FORMS
from cascadekit.table import corpus
from cascadekit.table.queries import query_table
from cascadekit.table.validation import training_table
from cascadekit_plugins import KNN, MRM
from tests.saving.helpers import unpack
from tests.spies import mixed_data

STAGES = ["mrm", "ridge", "extra_trees", "lightgbm"]


def alone(stage, **settings):
    model = Cascade(**settings).add("it", stage)
    quick = {"extra_trees": {"it__n_estimators": 20}, "lightgbm": {"it__verbose": -1}}
    return model.set_params(**quick.get(stage, {}))


def recorder(form):
    class Recorder(Regressor):
        def learn(self, X, y, rows):
            self.X_ = X

        def infer(self, X):
            return np.zeros((X.shape[0], 1))

    Recorder.form = form
    return Recorder()


def held_out_score(stage, X, y):
    cut = 2 * len(X) // 3
    return alone(stage).fit(X[:cut], y[:cut]).score(X[cut:], y[cut:])


@pytest.mark.parametrize("stage", STAGES)
def test_the_calendar_is_learned(stage):
    random = np.random.default_rng(0)
    days = pd.date_range("2020-01-01", periods=900)[random.permutation(900)]
    y = 10.0 * (days.day_of_week >= 5) + 4 * np.sin(days.day_of_year / 58) + random.normal(size=900)
    assert held_out_score(stage, pd.DataFrame({"day": days.astype(str)}), y) > 0.93


@pytest.mark.parametrize("stage", STAGES)
def test_free_text_is_learned(stage):
    random = np.random.default_rng(0)
    words, y = [f"word{j}" for j in range(200)], random.integers(2, size=600)
    texts = [" ".join([*random.choice(words, 8), ["intact", "cracked"][value]]) for value in y]
    assert held_out_score(stage, pd.DataFrame({"remark": texts}), y * 1.0) > 0.9


@pytest.mark.parametrize("stage", STAGES)
def test_many_levels_are_learned(stage):
    random = np.random.default_rng(0)
    site = random.integers(150, size=3000)
    y = random.normal(0, 3, 150)[site] + random.normal(size=3000)
    assert held_out_score(stage, pd.DataFrame({"site": [f"s{j}" for j in site]}), y) > 0.8


@pytest.mark.parametrize("stage", STAGES)
def test_a_gap_is_a_signal(stage):
    x = np.random.default_rng(0).normal(size=300)
    gaps = np.arange(300) % 4 == 0
    assert held_out_score(stage, pd.DataFrame({"x": np.where(gaps, np.nan, x)}), 5.0 * gaps) > 0.95


def test_an_ordered_level_that_training_lacks_lies_between_its_neighbours():
    grades = pd.CategoricalDtype(["poor", "fair", "good", "best"], ordered=True)
    X = pd.DataFrame({"grade": ["poor", "fair", "best"] * 9}, dtype=grades)
    for stage in ("mrm", "tree"):
        model = alone(stage).fit(X, [0.0, 10.0, 12.0] * 9)
        assert 10 - 1e-9 <= model.predict(pd.DataFrame({"grade": ["good"]}))[0] <= 12 + 1e-9


def test_calendar_parts_are_those_of_pandas():
    times = pd.date_range("1965-03-01", "1975-01-01", periods=1500).floor("h")
    table = training_table(pd.DataFrame({"at": times}))
    encoder = Encoder(table, form="trees")
    found = dict(zip(encoder.names, encoder(table).T, strict=True))
    parts = {"year": "year", "month": "month", "day_of_month": "day", "hour": "hour"}
    for ours, theirs in (parts | {"day_of_year": "day_of_year", "weekday": "day_of_week"}).items():
        np.testing.assert_array_equal(found[f"at_{ours}"], getattr(times, theirs))


def test_sparse_terms_are_the_tf_idf_of_scikit_learn():
    X = mixed_data(150)[0][["remark"]].fillna("")
    table = training_table(X[:100])
    encoder = Encoder(table, form="sparse")
    peer = TfidfVectorizer(
        token_pattern=r"\b\w+\b", ngram_range=(1, 2), min_df=2, sublinear_tf=True
    )
    expected = peer.fit(X["remark"][:100]).transform(X["remark"][100:])
    order = [encoder.names.index(f"remark_has_{term}") for term in peer.get_feature_names_out()]
    assert len(order) == len(encoder.names)
    found = encoder(query_table(X[100:], table.columns, ""))
    np.testing.assert_allclose(found[:, order].toarray(), expected.toarray())


def test_names_that_predict_nothing_add_no_noise():
    random = np.random.default_rng(0)
    names = ["".join(random.choice(list("aeioulmnrst"), 7)) for _ in range(200)]
    X = pd.DataFrame({"name": names, "dose": random.normal(size=200)})
    np.testing.assert_allclose(
        KNN(5).fit(X, X["dose"]).predict(X), KNN(5).fit(X[["dose"]], X["dose"]).predict(X)
    )


@pytest.mark.parametrize("cv", [KFold(4), GroupKFold(4), TimeSeriesSplit(4)], ids=type)
def test_a_statistic_comes_from_no_target_of_its_row_its_group_or_later_rows(cv):
    X, y = mixed_data(300)
    row, groups = 200, np.arange(300) % 20 if isinstance(cv, GroupKFold) else None
    changed = np.arange(300) >= row if isinstance(cv, TimeSeriesSplit) else np.arange(300) == row
    changed = changed if groups is None else groups == groups[row]
    model = Cascade(cv=cv).add("it", recorder("trees"))
    before, after = (model.fit(X, y + d * changed, groups=groups).stages_["it"] for d in (0, 1))
    assert {"site_effect", "remark_effect"} <= set(before.encoder_.names)
    np.testing.assert_allclose(after.X_[row], before.X_[row], atol=1e-12)
    assert not np.allclose(after.X_, before.X_)


def test_stages_on_the_same_rows_share_one_encoding(monkeypatch):
    calls = []
    expand = choice._Chooser.expand
    monkeypatch.setattr(choice._Chooser, "expand", lambda *args: calls.append(1) or expand(*args))
    model = Cascade(cv=3).add("a", "mrm").add("b", "knn").add("c", "mrm", ["a", "b"])
    model.fit(*mixed_data(120))
    assert len(calls) == 3 + 1


def test_one_far_out_cell_neither_squeezes_its_column_nor_throws_a_prediction():
    x = np.random.default_rng(0).uniform(0, 1, 200)
    table = training_table(np.append(x, 1e6)[:, None])
    assert Encoder(table, standardize=True, clip=True)(table)[:200].std() > 0.9
    assert alone("ridge").fit(x[:, None], x).predict([[1e6]])[0] < 2.1
    assert MRM().fit(x[:, None], x).predict([[1e6]]) == pytest.approx(1e6)


@pytest.mark.parametrize("form", FORMS)
def test_an_encoder_gives_the_same_for_one_row_and_after_saving(form):
    X, y = mixed_data(1100)
    stage = recorder(form).fit(X, y)
    restored = object.__new__(Encoder)
    restored.read_state(SavedState(stage.encoder_.write_state()))
    whole = stage.encoder_(stage.query(X).X)
    for row in range(12):
        found, expected = restored(stage.query(X[row : row + 1]).X), whole[[row]]
        if form == "sparse":
            found, expected = found.toarray(), expected.toarray()
        np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("name", ["origin", "roles", "numbers", "order", "flagged"])
def test_a_state_with_an_index_out_of_range_is_refused(name):
    state = recorder("dense").fit(*mixed_data(200)).encoder_.write_state()
    with pytest.raises(ModelFileError, match=name):
        object.__new__(Encoder).read_state(SavedState(state | {name: state[name] + 1000}))


@pytest.mark.parametrize("stage", STAGES)
def test_a_file_predicts_the_same_and_holds_no_text_that_one_row_has(stage, tmp_path):
    X, y = mixed_data(200)
    X.loc[3, ["site", "remark"]] = "Lonely Farm", "called Mrs Quigley about it"
    X["serial"] = [f"Secret{j}" for j in range(200)]
    model = alone(stage, cv=2).fit(X, y)
    save(model, tmp_path / "m.cascade")
    np.testing.assert_array_equal(load(tmp_path / "m.cascade").predict(X), model.predict(X))
    content = repr(unpack(tmp_path / "m.cascade")).lower()
    assert not [word for word in ("lonely", "quigley", "secret") if word in content]


@pytest.mark.parametrize("form", FORMS)
def test_fifty_thousand_levels_make_a_few_cells_per_row(form):
    site = np.arange(100_000) % 50_000
    stage = recorder(form).fit(pd.DataFrame({"site": pd.Categorical(site)}), np.sin(site))
    assert stage.X_.size <= 3 * len(site)


def test_only_the_start_of_a_long_text_is_read_and_too_much_text_is_refused(monkeypatch):
    X = pd.DataFrame({"page": [f"{j} of many words " * 1000 + "end" for j in range(20)]})
    names = Encoder(training_table(X), form="sparse").names
    assert "page_has_many" in names
    assert "page_has_end" not in names
    monkeypatch.setitem(corpus.MAX_CHARACTERS, "words", 50_000)
    with pytest.raises(DataError, match="'page' holds 100,000 characters of text, and the limit"):
        training_table(X)

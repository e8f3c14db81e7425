"""A featurizer gets the caller's own cells, and each distinct row of them once."""

import pickle
import warnings
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from joblib import parallel_config
from matplotlib.text import Text
from scipy import sparse
from sklearn.linear_model import LinearRegression

from cascadekit import (
    Cache,
    Cascade,
    CascadeSearch,
    DataError,
    Featurizer,
    GraphError,
    StageError,
    UntrustedError,
    component,
    evaluate,
    from_spec,
    load,
    potency,
    save,
    to_spec,
)
from cascadekit.cli.main import main
from cascadekit.plots import plot_graph
from cascadekit.search import Candidate
from cascadekit.testing import CheckError, check_stage
from cascadekit_plugins import Featurize

SEEN = Counter()


def letters(cells):
    words = cells.iloc[:, 0]
    SEEN.update(words)
    return np.array([[word.count(letter) for letter in "CcO"] for word in words])


def versioned(cells):
    return letters(cells)


versioned.code_version = 1


@pytest.fixture(autouse=True)
def forget():
    SEEN.clear()


def table(rows=90, different=60):
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("CcO"), rng.integers(5, 12))) for _ in range(different)]
    X = pd.DataFrame({"word": np.resize(words, rows), "dose": rng.uniform(size=rows)})
    y = X.word.str.count("C") - 2 * X.word.str.count("c") + rng.normal(0, 0.1, rows)
    return X.set_axis(X.index + 1000), y.to_numpy()


def model(function=letters, learner="ridge", feeder=None, **settings):
    first = Cascade(cv=3, **settings).add("desc", Featurize(function), columns="word")
    return first.add("top", learner, "desc", feeder)


def once_each(X):
    return Counter(X.word.unique()) == SEEN


def test_it_equals_featurizing_by_hand():
    X, y = table()
    by_hand = LinearRegression().fit(letters(X[:70]), y[:70]).predict(letters(X[70:]))
    fitted = model(learner=LinearRegression(), feeder="only").fit(X[:70], y[:70])
    np.testing.assert_allclose(fitted.predict(X[70:][["word"]]), by_hand)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_a_fit_with_its_intervals_and_its_file_sees_each_row_once(n_jobs, tmp_path):
    X, y = table()
    fitted = model(n_jobs=n_jobs).add("more", "ridge", "top").fit(X, y)
    save(fitted, tmp_path / "model.cascade")
    potency(fitted, repeats=1)
    assert once_each(X)
    for method in (fitted.predict, fitted.predict_interval, fitted.predict_stages):
        SEEN.clear()
        method(X)
        assert once_each(X)


@pytest.mark.slow
def test_worker_processes_are_sent_the_features(tmp_path):
    def logged(cells):
        with (tmp_path / "log").open("a") as log:
            log.writelines(f"{word}\n" for word in cells.word)
        return cells.word.str.len()

    X, y = table()
    with parallel_config("loky"):
        evaluate(model(logged), X, y, cv=2, n_jobs=2)
    assert sorted((tmp_path / "log").read_text().split()) == sorted(X.word.unique())


def searched():
    features = Candidate("desc", Featurize(letters), columns=["word"])
    stages = [Candidate(name, name, after=[features], feeder="only") for name in ("ridge", "tree")]
    return CascadeSearch(None, 3, stages=stages, cv=3, progress=False)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_a_study_sees_each_row_once_whatever_holds_the_featurizer(n_jobs):
    X, y = table()
    nested = Cascade(cv=2).add("inner", model()).add("last", "ridge", "inner")
    models = {"a": model(), "b": model(learner="tree"), "nested": nested, "search": searched()}
    study = evaluate(models, X, y, cv=2, n_jobs=n_jobs)
    assert study.table["rmse"].notna().all()
    assert once_each(X)


def test_a_search_sees_each_row_once():
    X, y = table()
    assert searched().fit(X, y).score(X[:1].sample(2, replace=True), y[:2]) is not None
    assert sum(SEEN.values()) == X.word.nunique() + 1


@pytest.mark.parametrize("on_disk", [True, False])
def test_memory_keeps_rows_for_other_tables_and_for_prediction(on_disk, tmp_path):
    X, y = table()
    memory = tmp_path if on_disk else Cache()
    model(versioned, memory=memory).fit(X[:40], y[:40])
    fitted = model(versioned, "tree", memory=memory).fit(X[20:50], y[20:50])
    predicted = fitted.predict(X)
    fitted.predict(X)
    assert once_each(X)
    np.testing.assert_array_equal(predicted, fitted.set_params(memory=None).predict(X))


def test_memory_does_not_keep_what_code_without_a_version_made(tmp_path):
    X, y = table()
    for _ in range(2):
        model(memory=tmp_path).fit(X, y)
    assert set(SEEN.values()) == {2}


def test_memory_tells_tables_apart_that_differ_in_spelling_alone(tmp_path):
    X, y = table(different=4)
    model(versioned, memory=tmp_path).fit(X, y)
    padded = X.assign(word=X.word + " ")
    model(versioned, memory=tmp_path).fit(padded, y)
    assert set(padded.word) < set(SEEN)


CELLS = {
    "case": ["CO", "Co", "co", " CO", "C1CCCCC1", "c1ccccc1", "NA", "None"] * 5,
    "serial numbers": [f"CHEMBL{number}" for number in range(40)],
    "nearly numbers": [*map(str, range(39)), "12a"],
    "dates or not": ["01/02/2020", "03/04/2020"] * 20,
    "ragged lists": [["a"] * (number % 7) for number in range(40)],
    "vectors": [[number, 1.0] for number in range(40)],
    "dicts": [{"a": number} for number in range(40)],
    "mixed": [1, "1", 1.5, None] * 10,
}


@pytest.mark.parametrize("feeder", ["only", "append"])
@pytest.mark.parametrize("kind", CELLS)
def test_cells_arrive_as_they_were_written(kind, feeder):
    given = []

    def length(cells):
        assert list(cells) == ["word"]
        given.extend(map(repr, cells.word))
        return cells.word.map(lambda cell: len(repr(cell)))

    X = pd.DataFrame({"word": pd.Series(CELLS[kind], dtype=object), "dose": np.arange(40.0) % 3})
    y = np.array([len(repr(cell)) for cell in CELLS[kind]]) + np.arange(40) / 1000
    with warnings.catch_warnings(action="error" if kind == "case" else "ignore"):
        fitted = model(length, LinearRegression(), feeder).fit(X, y)
    assert sorted(given) == sorted(set(map(repr, CELLS[kind])))
    np.testing.assert_allclose(fitted.predict(X), y, atol=0.05)
    np.testing.assert_allclose(fitted.predict(X[3:4]), y[3:4], atol=0.05)
    assert np.isfinite(fitted.fitted_folds().held_out()[1]).all()
    with pytest.raises(DataError, match="lacks 'word'"):
        fitted.predict(X[["dose"]])


def test_a_nested_featurizer_gets_vectors_whole_and_its_learner_their_numbers():
    vectors = np.random.default_rng(0).normal(size=(40, 3))
    X, y = pd.DataFrame({"word": list(vectors)}), np.linalg.norm(vectors, axis=1) + vectors[:, 0]
    inner = model(lambda cells: cells.word.map(np.linalg.norm), LinearRegression())
    np.testing.assert_allclose(Cascade().add("inner", inner).fit(X, y).predict(X), y)


def test_the_interval_of_a_new_label_passes_no_gap_to_the_featurizer():
    X, y = table(200, 40)
    X.iloc[:3, 0] = ["OOOO", "OOO", "OO"]
    bounds = model().fit(X, y).predict_interval(X[:1].assign(word="CCc"))
    assert bounds[0, 0] < bounds[0, 1]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda cells: letters(cells)[1:], "was given 60 rows and returned 59"),
        (lambda cells: None, "must return a row of numbers.*got None"),
        (lambda cells: cells, "must return a row of numbers"),
        (lambda cells: [[1] * len(word) for word in cells.word], "of one length"),
        (lambda cells: cells[[]], "no numbers: its result has no columns"),
        (lambda cells: [None] * len(cells), "no numbers: all of its values are missing"),
        (lambda cells: np.where(cells.index == 1007, np.inf, 1), "infinite value for row 1007"),
    ],
)
def test_a_bad_result_is_refused_before_any_fit(function, message):
    class Unwanted(LinearRegression):
        def fit(self, X, y):
            raise AssertionError

    graph = Cascade().add("first", Unwanted()).add("desc", Featurize(function), columns="word")
    with pytest.raises(StageError, match=f"Stage 'desc'.*{message}"):
        graph.add("top", "ridge", ["first", "desc"]).fit(*table())


def test_columns_that_depend_on_the_rows_are_refused():
    X, y = table(different=5)
    fitted = model(pd.get_dummies).fit(X, y)
    with pytest.raises(StageError, match="returned 2 features for these rows, and 5 for others"):
        fitted.predict(X[:2])


def test_it_needs_a_function():
    with pytest.raises(GraphError, match=r"takes a function.*got 'letters'"):
        model("letters")


def test_sparse_features_stay_sparse():
    X, y = table()
    stage = Featurize(lambda cells: sparse.csr_array(letters(cells))).fit(X, y)
    assert sparse.issparse(stage.transform(X))
    np.testing.assert_array_equal(stage.transform(X).toarray(), letters(X))


@pytest.mark.parametrize("keep_data", [False, True])
def test_files_and_specs_name_a_function_that_must_be_trusted(keep_data, tmp_path):
    X, y = table()
    fitted, path = model(feeder="only").fit(X, y), tmp_path / "model.cascade"
    save(fitted, path, keep_data)
    with pytest.raises(UntrustedError, match=r"test_featurize\.letters"):
        load(path)
    with pytest.raises(GraphError, match=r"pass trusted=\['.*test_featurize.letters'\]"):
        from_spec(to_spec(fitted))
    refitted = from_spec(to_spec(fitted), trusted=[letters]).fit(X, y)
    for other in (load(path, trusted=[letters]), refitted, pickle.loads(pickle.dumps(fitted))):
        np.testing.assert_array_equal(other.predict_interval(X), fitted.predict_interval(X))


def test_its_drawing_names_the_stage_and_its_column():
    labels = " ".join(text.get_text() for text in plot_graph(model()).findobj(Text))
    assert "Featurize transformer" in labels
    assert "columns word" in labels


def test_the_kit_finds_a_featurizer_that_learns_from_its_rows():
    @component
    class Centred(Featurizer):
        def featurize(self, cells):
            return letters(cells) - letters(cells).mean(axis=0)

    check_stage(Featurize(letters), *table(), trusted=[letters])
    with pytest.raises(CheckError, match="depends on the rows asked for with it"):
        check_stage(Centred(), *table())


def test_the_command_line_keeps_a_column_that_looks_like_an_identifier(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "codes.py").write_text("def number(cells): return cells.word.str[6:].astype(int)")
    (tmp_path / "spec.toml").write_text(
        '[[stages]]\nname = "desc"\nstage = "featurize"\ncolumns = ["word"]\n'
        'params = {function = {function = "codes:number"}}\n'
        '[[stages]]\nstage = "linear"\nafter = ["desc"]'
    )
    pd.DataFrame({"word": CELLS["serial numbers"], "y": np.arange(40) / 2}).to_csv("t", index=False)
    fit = "fit t --target y --spec spec.toml -o m"
    assert "fit --trust" in CliRunner().invoke(main, fit).stderr
    assert CliRunner().invoke(main, f"{fit} --trust codes.number").exit_code == 0
    assert CliRunner().invoke(main, "predict m t -o p.csv --trust codes.number").exit_code == 0
    np.testing.assert_allclose(pd.read_csv("p.csv")["predicted_y"], np.arange(40) / 2, atol=1e-9)


def counting(function, X, y):
    model = Cascade().add("count", Featurize(function), columns="word")
    return model.add("line", LinearRegression(), "count", "only").fit(X, y)


WORDS = pd.DataFrame({"word": ["C" * (1 + row % 5) + "O" * (1 + row // 5) for row in range(20)]})


@pytest.mark.parametrize(
    "function",
    [
        lambda cells: cells.word.str.extractall("(C)").groupby(level=0).size(),
        lambda cells: pd.DataFrame([word.count("C") for word in cells.word]),
        lambda cells: cells.word.str.count("C"),
    ],
    ids=["sorted labels", "positions", "labels"],
)
def test_the_features_of_a_shuffled_frame_stay_with_their_rows(function):
    shuffled = WORDS.sample(frac=1, random_state=0)
    carbons = shuffled.word.str.count("C")
    assert counting(function, shuffled, carbons).predict(shuffled) == pytest.approx(carbons)


def test_rows_that_come_back_in_another_order_are_refused():
    with pytest.raises(StageError, match="labels in another order"):
        counting(lambda cells: cells.word.str.count("C").sort_values(), WORDS, np.arange(20))


def tally(cells):
    return pd.DataFrame([Counter(word) for word in cells.word])


tally.code_version = 1


@pytest.mark.parametrize("word", ["OOC", "CN"])
def test_columns_that_depend_on_the_rows_are_refused_though_as_many(word, tmp_path):
    model = counting(tally, WORDS, WORDS.word.str.count("C"))
    save(model, tmp_path / "m", intervals=False)
    remembering = counting(tally, WORDS, WORDS.word.str.count("C")).set_params(memory=tmp_path)
    remembering.predict(WORDS)
    for fitted in (model, load(tmp_path / "m", trusted=[tally]), remembering):
        assert fitted.predict(WORDS[:3]) == pytest.approx([1, 2, 3])
        with pytest.raises(StageError, match="other names, or another order"):
            fitted.predict({"word": [word]})


def test_a_nested_cascade_keeps_its_own_memory(tmp_path):
    inner = Cascade(memory=tmp_path).add("count", Featurize(versioned), columns="word")
    model = Cascade().add("inner", inner.add("line", LinearRegression(), "count", "only"))
    for _ in range(2):
        model.fit(WORDS, WORDS.word.str.count("C"))
    assert set(SEEN.values()) == {1}

"""`Given` makes a parent of a column that is a prediction already."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict

from cascadekit import Cascade, GraphError, StageError, evaluate, load, save
from cascadekit.saving.spec_reader import SpecReader
from cascadekit.saving.spec_writer import write_model
from cascadekit_plugins import Given
from tests.spies import FITS, Spy, forget, linear_data

FEATURES = ["a", "b", "c"]


def table(seed=0):
    values, y = linear_data(60, seed=seed)
    X = pd.DataFrame(values, columns=FEATURES)
    return X.assign(cheap=30 + 2 * X.b + np.sin(X.c)), 30 + y


X, y = table()
NEW = table(1)[0]


def line(features, target, new):
    return LinearRegression().fit(features, target).predict(new)


def test_each_feeder_equals_a_plain_fit():
    own, new = X[FEATURES], NEW[FEATURES]
    expected = {
        "residual": NEW.cheap + line(own, y - X.cheap, new),
        "ratio": NEW.cheap * line(own, y / X.cheap, new),
        "append": line(X, y, NEW),
        "only": line(X[["cheap"]], y, NEW[["cheap"]]),
        "teacher": NEW.cheap,
    }
    for feeder, values in expected.items():
        model = Cascade().add("sim", Given("cheap"))
        model = model.add("fix", LinearRegression(), "sim", feeder, columns=FEATURES)
        assert model.fit(X, y).predict(NEW) == pytest.approx(np.asarray(values)), feeder
        assert model.plan(X, y).fits_by_stage["fix"] == 1


@pytest.mark.parametrize("selector", ["best_of", "non_negative", "greedy", "local_best"])
def test_a_selector_finds_the_better_column(selector):
    data = X.assign(good=y + 0.01 * X.a)
    model = Cascade().add("sim", Given("cheap")).add("good", Given("good"))
    model = model.add("pick", selector, ["sim", "good"]).fit(data, y)
    assert model.predict(data) == pytest.approx(y, abs=0.1)


def test_a_measurement_that_is_learned_can_be_corrected():
    data = X.assign(cheap=X.cheap.where(X.index % 3 > 0))
    model = Cascade(cv=KFold(3)).add("sim", LinearRegression(), learns="cheap")
    model = model.add("fix", LinearRegression(), "sim", "residual").fit(data, y)
    own, known = X[FEATURES], data.cheap.notna().to_numpy()
    held_out = np.empty(len(X))
    for train, test in KFold(3).split(X):
        train = train[known[train]]
        held_out[test] = line(own.iloc[train], X.cheap[train], own.iloc[test])
    new = NEW[FEATURES]
    expected = line(own[known], X.cheap[known], new) + line(own, y - held_out, new)
    assert model.predict(new) == pytest.approx(expected)


def test_a_chance_of_classes_cannot_be_corrected():
    model = Cascade().add("sim", "logistic", learns="high").add("fix", "ridge", "sim", "residual")
    with pytest.raises(GraphError, match="'sim' learns another target"):
        model.fit(X.assign(high=y > 30), y)


def test_probabilities_by_order_or_by_class():
    labels = np.array(["low", "mid", "high"])[np.digitize(y, [28, 32])]
    outside = cross_val_predict(LogisticRegression(), X[FEATURES], labels, method="predict_proba")
    data = X.assign(h=outside[:, 0], l=outside[:, 1], m=outside[:, 2])
    for columns in (["h", "l", "m"], {"low": "l", "mid": "m", "high": "h"}):
        model = Cascade().add("oof", Given(columns, task="classification")).fit(data, labels)
        assert model.predict_proba(data) == pytest.approx(outside)
    model = Cascade().add("oof", Given(["h", "l", "m"])).add("own", "logistic")
    model = model.add("blend", "non_negative", ["oof", "own"])
    assert evaluate(model, data.round(2), labels, cv=3).table["accuracy"].item() > 0.8


@pytest.mark.parametrize(("columns", "of"), [("p", 1), ({"yes": "p"}, 1), ({"no": "p"}, 0)])
def test_one_column_serves_two_classes(columns, of):
    data = X.assign(p=1 / (1 + np.exp(30 - X.cheap)))
    model = Cascade().add("oof", Given(columns, task="classification"))
    model.fit(data, np.where(y > 30, "yes", "no"))
    assert model.predict_proba(data)[:, of] == pytest.approx(data.p.to_numpy())


@pytest.mark.parametrize("nested", [False, True])
def test_several_targets_with_gaps(nested):
    targets = pd.DataFrame({"u": y, "v": X.c.where(X.index > 9)})
    model = Cascade().add("sim", Given({"v": "b", "u": "cheap"}))
    model = model.add("fix", LinearRegression(), "sim", "residual", columns="a")
    model = Cascade().add("all", model) if nested else model
    expected = NEW.b + line(X[["a"]][10:], (X.c - X.b)[10:], NEW[["a"]])
    assert model.fit(X, targets).predict(NEW)[:, 1] == pytest.approx(expected.to_numpy())


def test_a_column_that_would_be_no_feature_is_still_read():
    data = X.assign(level=30.0, note="same")
    model = Cascade().add("a", Given("a")).add("level", Given("level"))
    model = model.add("mean", "mean", ["a", "level"]).fit(data, y)
    assert model.predict(pd.DataFrame({"a": [2], "level": [4.0]})) == pytest.approx([3])


def test_positions_in_an_array():
    model = Cascade().add("sim", Given(-1)).fit(X.to_numpy(), y)
    assert model.predict(NEW.to_numpy()) == pytest.approx(NEW.cheap.to_numpy())


def test_specs_and_files(tmp_path):
    model = Cascade().add("sim", Given("cheap")).add("fix", "ridge", "sim", "residual")
    spec = write_model(model)
    assert spec["stages"][0] == {"name": "sim", "stage": "given", "params": {"columns": "cheap"}}
    save(SpecReader("spec").read(spec).fit(X, y), tmp_path / "model.cascade")
    loaded = load(tmp_path / "model.cascade")
    np.testing.assert_array_equal(loaded.predict(NEW), model.fit(X, y).predict(NEW))
    with pytest.raises(StageError, match=r"'cheap' has no prediction in 1 row.*first in row 2"):
        loaded.predict(NEW.assign(cheap=NEW.cheap.where(NEW.index != 2)))


@pytest.mark.parametrize(
    ("given", "target", "message"),
    [
        (Given("chaep"), y, "no column 'chaep'. Did you mean 'cheap'"),
        (Given("gappy"), y, "'gappy' has no prediction in 5 row.*first in row 0"),
        (Given("label"), y, "'label' is of the kind 'category'"),
        (Given(["a", "b"]), y, "2 column.* one for each target"),
        (Given({"size": "a"}), y, "no column for 'y'"),
        (Given("cheap"), y > 30, "'cheap' is not within 0 to 1"),
        (Given(["p", "q"]), y > 30, "'p', 'q' do not add up to 1"),
        (Given("p"), np.digitize(y, [28, 32]), "1 column.* one for each class"),
    ],
)
def test_a_wrong_column_is_refused_before_any_fit(given, target, message):
    data = X.assign(gappy=X.a.where(X.index > 4), label=["u", "v"] * 30, p=0.2, q=0.3)
    last = "ridge" if target is y else "logistic"
    model = Cascade().add("spy", Spy(), columns=FEATURES).add("oof", given)
    forget()
    with pytest.raises(StageError, match=f"Stage 'oof' .*{message}"):
        model.add("top", last, ["spy", "oof"]).fit(data, target)
    assert not FITS


def test_wrong_wiring_is_refused():
    with pytest.raises(GraphError, match="takes the name of the column"):
        Cascade().add("oof", Given(X.cheap))
    with pytest.raises(GraphError, match="takes no `after`"):
        Cascade().add("line", "ridge").add("oof", Given("cheap"), "line")


@pytest.mark.parametrize("after", [None, "first"])
def test_a_column_that_a_nested_cascade_lacks_is_refused_before_any_fit(after):
    inner = Cascade().add("sim", Given("cheep"))
    model = Cascade().add("first", Spy("first")).add("inner", inner, after)
    forget()
    with pytest.raises(StageError, match=r"'inner' failed while checking.*no column 'cheep'"):
        model.add("mean", "mean", ["first", "inner"]).fit(X, y)
    assert not FITS


def test_a_nested_cascade_may_be_given_a_parents_output():
    inner = Cascade().add("sim", Given("line"))
    model = Cascade().add("line", LinearRegression()).add("inner", inner, "line").fit(X, y)
    assert model.predict(NEW) == pytest.approx(line(X, y, NEW))


@pytest.mark.parametrize("dtype", [bool, int, float])
def test_a_dict_names_a_class_by_its_value(dtype):
    chance = np.linspace(0, 1, len(X))
    model = Cascade().add("oof", Given({1: "p"}, task="classification"))
    model.fit(X.assign(p=chance), (chance > 0.5).astype(dtype))
    assert model.predict_proba(X.assign(p=chance))[:, 1] == pytest.approx(chance)


def test_a_column_of_vectors_holds_the_probabilities_of_all_classes():
    chances = np.random.default_rng(0).dirichlet(np.ones(3), len(X))
    given = X.assign(p=list(chances))
    model = Cascade().add("oof", Given("p", task="classification")).fit(given, chances.argmax(1))
    assert model.predict_proba(given) == pytest.approx(chances)

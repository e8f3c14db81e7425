import importlib
import pickle
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context, ensemble
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from cascadekit import Cache, Cascade, Metric, evaluate
from cascadekit_plugins import BestOf
from cascadekit_registry import Registry, hookimpl, use_registry
from tests.spies import FITS, Spy, forget, linear_data


def two(memory, top=1.0, **settings):
    return Cascade(memory=memory, **settings).add("a", Spy("a")).add("b", Spy("b", top), "a")


def refits(model, X, y, **extras):
    forget()
    model.fit(X, y, **extras)
    return {name: len(fits) for name, fits in FITS.items()}


def test_only_what_changed_is_refitted(tmp_path):
    X, y = linear_data()
    assert refits(two(tmp_path), X, y) == {"a": 6, "b": 1}
    assert refits(two(tmp_path), X, y) == {}
    assert refits(two(tmp_path, top=2.0), X, y) == {"b": 1}
    assert refits(two(tmp_path, cv=3), X, y) == {"a": 3, "b": 1}
    assert refits(two(tmp_path), X, y + 1) == {"a": 6, "b": 1}
    assert refits(two(tmp_path), X + 1, y) == {"a": 6, "b": 1}
    assert refits(two(tmp_path), X, y, sample_weight=np.arange(60)) == {"a": 6, "b": 1}


def test_damage_is_a_miss(tmp_path):
    X, y = linear_data()
    expected = two(tmp_path).fit(X, y).predict(X)
    for number, path in enumerate(tmp_path.iterdir()):
        content = bytearray(path.read_bytes())
        content[-20] ^= 1
        path.write_bytes(content if number % 2 else content[:10])
    model = two(tmp_path)
    assert refits(model, X, y) == {"a": 6, "b": 1}
    np.testing.assert_array_equal(model.predict(X), expected)


def test_both_stores_keep_to_their_limits_and_leave_other_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    cache = Cache(tmp_path, max_bytes=50_000, max_disk_bytes=100_000)
    for key in range(100):
        cache.put(str(key), np.full(1000, key))
    assert 30_000 < cache.size() <= 50_000
    assert 50_000 < sum(path.stat().st_size for path in tmp_path.iterdir()) <= 100_000
    assert Cache(tmp_path).get("99")[0] == 99
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_results_do_not_depend_on_what_was_evicted(monkeypatch):
    monkeypatch.setattr("cascadekit.engine.cache._WEIGH_EVERY_SECONDS", -1)
    X, y = linear_data()
    kept, lost = (two(m).add("c", "tree", "b").fit(X, y) for m in (None, Cache(max_bytes=0)))
    np.testing.assert_array_equal(kept.predict(X + 1), lost.predict(X + 1))


def test_functions_that_differ_only_in_what_they_close_over_are_told_apart():
    X, y = linear_data()
    cache = Cache()

    def power(exponent):
        stage = make_pipeline(FunctionTransformer(lambda X: X**exponent), Spy())
        return Cascade(memory=cache).add("a", stage).fit(X, y).score(X, y)

    assert power(1) > power(2)


STUDY = """
import sys, numpy as np
from cascadekit import Cascade
from first import First
from second import Second
X = np.arange(40.0).reshape(20, 2)
Cascade(memory="cache").add("a", First()).add("b", Second(), "a").fit(X, X[:, 0])
"""
PLUGIN = """
from sklearn.linear_model import Ridge
class {name}(Ridge):
    code_version = {shift}
    def fit(self, X, y):
        print("{name}")
        return super().fit(X, y + {shift})
"""


@pytest.mark.slow
def test_two_processes_share_a_folder_and_changed_code_is_refitted(tmp_path):
    def write(name, shift):
        source = textwrap.dedent(PLUGIN).format(name=name, shift=shift)
        (tmp_path / f"{name.lower()}.py").write_text(source)

    def study(copies=1):
        command = [sys.executable, "-B", "-c", STUDY]
        runs = [
            subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) for _ in range(copies)
        ]
        printed = [run.communicate()[0].decode().split() for run in runs]
        assert [run.returncode for run in runs] == [0] * copies
        return {name for lines in printed for name in lines}

    write("First", 0)
    write("Second", 0)
    assert study(copies=2) == {"First", "Second"}
    assert study() == set()
    write("Second", 1)
    assert study() == {"Second"}


class Level(RegressorMixin, BaseEstimator):
    """Predicts a number that comes from outside its parameters. It has no version."""

    shift = 0.0

    def fit(self, X, y):
        FITS["level"].append(len(y))
        self.level_ = self.shift + SETTINGS["shift"] + helper()
        return self

    def predict(self, X):
        return np.full(len(X), self.level_)


SETTINGS = {"shift": 0.0}


def helper():
    return 0.0


CHANGES = {
    "a class attribute": lambda patch: patch.setattr(Level, "shift", 5.0),
    "a global dict": lambda patch: patch.setitem(SETTINGS, "shift", 5.0),
    "a helper function": lambda patch: patch.setitem(globals(), "helper", lambda: 5.0),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("on_disk", [False, True])
@pytest.mark.parametrize("wrap", [lambda stage: stage, make_pipeline])
def test_code_without_a_version_is_never_served_from_an_earlier_call(
    change, on_disk, wrap, tmp_path, monkeypatch
):
    X, y = linear_data()
    model = Cascade(memory=tmp_path if on_disk else Cache()).add("a", wrap(Level()))
    model = model.add("mean", "mean", "a")
    assert model.fit(X, y).predict(X)[0] == 0
    CHANGES[change](monkeypatch)
    assert model.fit(X, y).predict(X)[0] == 5
    assert not list(tmp_path.iterdir())


def test_code_without_a_version_is_shared_within_a_call():
    base = Cascade().add("level", Level())
    models = {name: base.add("top", name, "level") for name in ("ridge", "lasso")}
    evaluate(models, *linear_data(), cv=2, memory=Cache())
    assert len(FITS["level"]) == 2 * 6


def test_a_subclass_does_not_inherit_a_version(tmp_path):
    X, y = linear_data()
    model = Cascade(memory=tmp_path).add("a", QuietSpy())
    assert [refits(model, X, y) for _ in range(2)] == [{"spy": 1}, {"spy": 1}]


class QuietSpy(Spy):
    pass


def test_a_name_is_known_by_the_code_that_it_stands_for(tmp_path):
    X, y = linear_data()
    for sign, choice in ((1, "good"), (-1, "bad")):
        metric = Metric(lambda y, predicted, sign=sign: sign * np.abs(y - predicted).mean())

        class Plugin:
            @hookimpl
            def register_metrics(self, register):
                register("mine", metric)  # noqa: B023

        registry = Registry().discover()
        registry.add_plugin(Plugin())
        with use_registry(registry):
            model = Cascade(memory=tmp_path).add("good", Ridge()).add("bad", Ridge(1e6))
            model = model.add("pick", BestOf(metric="mine"), ["good", "bad"]).fit(X, y)
        assert model.stages_["pick"].choice_ == choice


@pytest.mark.parametrize("stage", ["ridge", "knn", "lightgbm"])
def test_installed_code_is_served_from_the_folder(stage, tmp_path, monkeypatch):
    X, y = linear_data()
    expected = Cascade(memory=tmp_path).add("a", stage).fit(X, y).predict(X)
    monkeypatch.setattr("cascadekit.engine.work.train", None)
    again = Cascade(memory=tmp_path).add("a", stage).fit(X, y)
    np.testing.assert_array_equal(again.predict(X), expected)


def test_target_statistics_are_not_served_under_other_splits(tmp_path):
    random = np.random.default_rng(0)
    shop = random.integers(0, 50, 300)
    X, y = pd.DataFrame({"shop": [f"shop {k}" for k in shop]}), shop + random.normal(size=300)
    Cascade(cv=3, memory=tmp_path).add("line", "mrm").fit(X, y)
    forward = Cascade(cv=TimeSeriesSplit(3)).add("line", "mrm")
    expected = forward.fit(X, y).predict(X)
    np.testing.assert_array_equal(
        forward.set_params(memory=tmp_path).fit(X, y).predict(X), expected
    )


def test_a_refused_replacement_is_a_miss(tmp_path, monkeypatch):
    def refuse(self, target):
        raise PermissionError("in use by another process")

    monkeypatch.setattr(Path, "replace", refuse)
    X, y = linear_data()
    assert refits(two(tmp_path), X, y) == {"a": 6, "b": 1}
    assert not list(tmp_path.iterdir())


def test_seeds_do_not_depend_on_what_a_class_is_called():
    X, y = linear_data()
    outputs = [
        Cascade().add("a", type(name, (ExtraTreesRegressor,), {})(3)).fit(X, y).predict(X + 1)
        for name in ("Before", "After")
    ]
    np.testing.assert_array_equal(*outputs)


def test_a_reloaded_plugin_is_refitted(tmp_path, monkeypatch):
    X, y = linear_data()
    monkeypatch.syspath_prepend(tmp_path)
    for shift in (1, 200):
        (tmp_path / "reloaded.py").write_text(PLUGIN.format(name="Stage", shift=shift))
        stage = importlib.reload(importlib.import_module("reloaded")).Stage()
        model = Cascade(memory=tmp_path / "cache").add("a", stage).fit(X, y)
        assert model.predict(X).mean() == pytest.approx(y.mean() + shift)


def test_estimators_that_differ_only_in_their_requests_are_told_apart():
    X, y = linear_data()
    with config_context(enable_metadata_routing=True):
        models = {
            wanted: make_pipeline(
                StandardScaler().set_fit_request(sample_weight=wanted),
                Ridge().set_fit_request(sample_weight=True),
            )
            for wanted in (True, False)
        }
        assert evaluate(models, X, y, sample_weight=y**4 / 1e4).table["rmse"].nunique() == 2


@pytest.mark.parametrize("name", ["RandomForestRegressor", "GradientBoostingRegressor"])
def test_the_size_of_an_ensemble_is_near_that_of_its_pickle(name):
    model = getattr(ensemble, name)(n_estimators=41, max_depth=9, random_state=0)
    cache = Cache()
    cache.put("fit", model.fit(*linear_data(400)))
    assert cache.size() == pytest.approx(len(pickle.dumps(model)), rel=0.3)

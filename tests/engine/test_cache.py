import importlib
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from sklearn import config_context
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from cascadekit import Cache, Cascade, evaluate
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


def test_classes_that_no_file_describes_are_told_apart_by_what_they_refer_to(tmp_path):
    X, y = linear_data()
    log, helpers = [], {"__name__": "__main__", "Ridge": Ridge}
    source = """
def make(shift):
    class Shifted(Ridge):
        def fit(self, X, y):
            log.append(len(y))
            return super().fit(X, helper(y) + shift)
    return Shifted()
"""
    exec(source, helpers | {"log": log}, helpers)

    def level(stage, helper):
        exec(f"def helper(y): return {helper}", helpers["make"].__globals__)
        return Cascade(memory=tmp_path).add("a", stage).fit(X, y).predict(X).mean() - y.mean()

    first = helpers["make"](1)
    assert [level(first, "y"), level(first, "y"), len(log)] == pytest.approx([1, 1, 1])
    assert level(helpers["make"](2), "y") == pytest.approx(2)
    assert level(first, "y + 5") == pytest.approx(6)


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

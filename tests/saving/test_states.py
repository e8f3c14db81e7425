"""A file holds each stage's state, so the code around that state may change."""

import sys
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from cascadekit import Cascade, ModelFileError, Regressor, Saved, SavedState, component, load, save
from cascadekit.saving.archive import round_trip
from cascadekit_plugins import KNN
from cascadekit_registry import Registry, use_registry
from tests.registry.plugins import plugin_of
from tests.saving.helpers import rewrite, table

STAGE = """
import numpy as np
from cascadekit import Regressor, component

@component
class {name}(Regressor):
    size: float = 1.0

    def learn(self, X, y, rows):
        self.{attribute} = y.mean(axis=0) + self.size * np.random.default_rng(rows.seed).normal()

    def infer(self, X):
        return np.tile(self.{attribute}, (len(X), 1))

    def write_state(self):
        return {{"level": self.{attribute}}}

    def read_state(self, state):
        self.{attribute} = state.array("level", 1)
"""


def registering(stage):
    registry = Registry().discover()
    registry.add_plugin(plugin_of(noisy=stage), "acme", "1.0")
    return use_registry(registry)


def test_a_class_can_move_and_be_renamed_and_keeps_its_files_and_seeds(path, tmp_path, monkeypatch):
    X, y = table()
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "before.py").write_text(STAGE.format(name="Noisy", attribute="level_"))
    (tmp_path / "after.py").write_text(STAGE.format(name="Jittered", attribute="height_"))

    def fitted():
        return Cascade(cv=2).add("a", "noisy").add("b", "tree", "a", "residual").fit(X, y)

    with registering("before:Noisy"):
        save(model := fitted(), path, keep_data=True)
        expected = model.held_out_stages()
    del sys.modules["before"]
    (tmp_path / "before.py").unlink()
    with registering("after:Jittered"):
        loaded = load(path)
        assert type(loaded.stages_["a"]).__name__ == "Jittered"
        assert_array_equal(loaded.predict_stages(X), model.predict_stages(X))
        assert_array_equal(loaded.held_out_stages(), expected)
        assert_array_equal(fitted().predict_stages(X), model.predict_stages(X))
    del sys.modules["after"]


def test_a_file_names_none_of_the_engines_classes(path):
    X, y = table()
    model = Cascade(cv=2).add("a", "knn").add("b", "ridge", after="a", target="log")
    save(model.fit(X, np.column_stack([y.mask(X.c > 1.8), y])), path, keep_data=True)
    with zipfile.ZipFile(path) as archive:
        text = (archive.read("manifest.json") + archive.read("state.json")).decode()
    engine = "Node FedStage PerTarget SklearnAdapter Predictor FoldModels Rows Partition Dataset"
    assert [name for name in [*engine.split(), "cascadekit.", "cascadekit_"] if name in text] == []


@component
class Undeclared(Regressor):
    def learn(self, X, y, rows):
        self.mean_ = y.mean(axis=0)
        self._offset = 1.0

    def infer(self, X):
        return np.tile(self.mean_ + self._offset, (len(X), 1))


@component
class Declared(Undeclared):
    state_version = 2

    def write_state(self):
        return {"level": self.mean_ + self._offset}

    def read_state(self, state):
        if state.version == 0:
            self.mean_, self._offset = state.array("mean_", 1), state.number("_offset")
        else:
            self.mean_, self._offset = state.array("level", 1), 0.0


def test_a_stage_that_gains_a_state_is_given_its_old_attributes_as_version_0(path):
    X, y = table()
    with registering(Undeclared):
        save(Cascade().add("it", "noisy").fit(X, y), path)
    with registering(Declared):
        assert load(path).predict(X) == pytest.approx(y.mean() + 1)


def test_a_state_of_a_later_version_is_refused(path):
    save(Declared().fit(*table()), path)
    rewrite(path, lambda manifest, state: state[3].update(version=3))
    with pytest.raises(ModelFileError, match=r"Declared has a state of version 3.*Upgrade"):
        load(path, trusted=[Declared])


def test_an_unsound_state_is_refused_by_the_names_of_its_class_and_its_value(path):
    save(Declared().fit(*table()), path)
    rewrite(path, lambda manifest, state: state[3]["state"]["level"].__setitem__(2, [1, 1]))
    with pytest.raises(ModelFileError, match=r"Declared is not sound.*'level' has the shape"):
        load(path, trusted=[Declared])


@component
class Line(Regressor):
    saved_fields = Saved(slopes_=Saved.array("features", "targets"))

    def learn(self, X, y, rows):
        self.slopes_ = np.linalg.lstsq(X, y)[0]

    def infer(self, X):
        return X @ self.slopes_


@component
class Sampled(Line):
    saved_fields = Saved(
        count_=Saved.integer(),
        points_=Saved.array("rows", "features"),
        order_=Saved.indices("count", below="rows"),
        spare_=Saved.optional(Saved.array("rows")),
    )

    def learn(self, X, y, rows):
        super().learn(X, y, rows)
        self.count_, self.points_, self.order_, self.spare_ = 2, X[:3], np.array([2, 0]), None


def sampled():
    X = np.random.default_rng(0).normal(size=(20, 4))
    return Sampled().fit(X, X[:, 0]), X


def test_declared_fields_are_saved_with_those_of_the_bases():
    model, X = sampled()
    assert list(model.write_state()) == ["slopes", "count", "points", "order", "spare"]
    copy, _ = round_trip(model)
    assert_array_equal(copy.predict(X), model.predict(X))
    assert (copy.order_.tolist(), copy.spare_) == ([2, 0], None)


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("slopes", np.ones((5, 1)), r"has the shape \(5, 1\), not \(4, 1\)"),
        ("slopes", np.ones((4, 2)), r"has the shape \(4, 2\), not \(4, 1\)"),
        ("points", [1.0], "is not an array"),
        ("points", np.ones(3), "has the shape"),
        ("order", np.array([0, 3]), "holds an index outside 0 to 2"),
        ("order", np.array([0]), r"has the shape \(1,\), not \(2,\)"),
        ("spare", np.ones(4), r"has the shape \(4,\), not \(3,\)"),
        ("count", "2", "is not a number"),
    ],
)
def test_declared_fields_are_checked_against_each_other_and_the_table(name, value, words):
    model, _ = sampled()
    with pytest.raises(ModelFileError, match=f"'{name}' {words}"):
        model.read_state(SavedState(model.write_state() | {name: value}))


def test_a_stage_that_declares_its_attributes_opens_its_older_files(path):
    @component
    class Older(Regressor):
        learn, infer = Line.learn, Line.infer

    X, y = table()
    with registering(Older):
        save(model := Cascade().add("it", "noisy").fit(X, y), path)
    with registering(Line):
        assert_array_equal(load(path).predict(X), model.predict(X))


@component
class Forgetful(Declared):
    saved_fields = Saved(mean_=Saved.array("targets"))


def test_fields_that_an_inherited_method_would_lose_are_refused(path):
    with pytest.raises(ModelFileError, match=r"Forgetful declares 'mean_'.*leaves it out"):
        save(Forgetful().fit(*table()), path)


@component
class Shifted(KNN):
    def learn(self, X, y, rows):
        super().learn(X, y, rows)
        self.shift_ = float(y.std())

    def infer(self, X):
        return super().infer(X) + self.shift_


@pytest.mark.parametrize("kind", [Shifted, Undeclared])
def test_what_a_class_keeps_outside_any_declared_state_is_saved_too(kind):
    X, y = table()
    model = kind().fit(X, y)
    copy, names = round_trip(model)
    assert_array_equal(copy.predict(X), model.predict(X))
    assert f"{__name__}.{kind.__name__}" in map(str, names)

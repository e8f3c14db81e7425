"""Whole models, the file's interface, refusals, and the hook for other packages."""

import json
from types import SimpleNamespace

import numpy as np
import onnx
import pandas as pd
import pytest
from cascadekit_onnx import Answer, ExportError, check_converter, inputs_for, to_onnx
from scipy import sparse
from scipy.special import softmax
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cascadekit import (
    Cascade,
    CascadeBuilder,
    CascadeSearch,
    Classifier,
    ParameterError,
    Regressor,
    Stage,
    TrainingRowsWarning,
    load,
    save,
)
from cascadekit.search import Candidate
from cascadekit.testing import CheckError
from cascadekit_plugins import MRM, Featurize, auto, ccm
from cascadekit_registry import Registry, hookimpl, use_registry

MODELS = {
    "auto": lambda task: auto(task=task),
    "ccm": lambda task: ccm(task=task, max_epochs=30),
    "paper": lambda task: ccm(paper=True, task=task, max_epochs=30),
    "search": lambda task: CascadeSearch(None, 6, task=task, progress=False),
}


@pytest.mark.parametrize("task", ["regression", "classification"])
@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_recipe(name, task, table, new_rows, assert_same, tmp_path):
    X, y = table
    model = MODELS[name](task).fit(X, y if task == "regression" else y > y.median())
    save(model, tmp_path / "model.cascade", intervals=False)
    loaded = load(tmp_path / "model.cascade")
    onnx.checker.check_model(to_onnx(loaded), full_check=True)
    assert_same(loaded, new_rows)


@pytest.mark.parametrize("rows", [60, 240, 3000])
@pytest.mark.parametrize("task", ["regression", "classification"])
def test_every_stage_that_the_search_may_choose_has_a_converter(task, rows, table):
    registry = Registry().discover()
    candidates = []

    def record(problem):
        candidates.extend(registry.load("candidate", "built_in")(problem))
        return [Candidate("line", "mrm" if task == "regression" else "shrunk_discriminant")]

    X, y = (part.sample(rows, replace=True, random_state=0, ignore_index=True) for part in table)
    # Skew, many zeros, a measured column and time order each bring candidates of their own.
    target = np.exp(y / 2) * (y > y.median()) if task == "regression" else y > y.median()
    search = CascadeSearch(None, 1, task=task, stages=record, measured="size", progress=False)
    search.fit(X.assign(size=y), target)
    search.set_params(cv=TimeSeriesSplit(3)).fit(X.assign(size=y, year=X.index // 6 / 4), target)

    parts = []
    for candidate in candidates:  # It grows by the parents and the cheaper versions.
        candidates += [*candidate.after, *filter(None, [candidate.cheaper])]
        stage = candidate.make()
        parts += [stage, *stage.get_params().values()]
    names = {entry.name for entry in registry.entries("converter") if ":" not in entry.name}
    convertible = {registry.load("stage", name) for name in names}
    offered = {type(part) for part in parts if isinstance(part, Stage)}
    assert len(offered) > 5
    assert task == "classification" or registry.load("stage", "forecaster") in offered
    assert offered <= convertible


def test_the_interface(table):
    X, y = table
    X = X.assign(constant=1.0)
    exported = to_onnx(Cascade().add("it", "logistic").fit(X, np.where(y > 16, "b", "a")))
    described = [onnx.helper.printable_value_info(one) for one in exported.graph.input]
    assert described == [
        *(f"%{name}[DOUBLE, rows]" for name in ("dose", "heat", "passes")),
        *(f"%{name}[STRING, rows]" for name in ("solvent", "lab", "grade")),
    ]
    assert [onnx.helper.printable_value_info(one) for one in exported.graph.output] == [
        "%prediction[STRING, rows]",
        "%probabilities[DOUBLE, rowsx2]",
    ]
    about = {entry.key: json.loads(entry.value) for entry in exported.metadata_props}
    assert about == {"classes": ["a", "b"], "holds_rows": []}


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_a_model_of_an_array(form, run):
    X = np.random.default_rng(0).normal(size=(60, 3)).clip(0)
    model = Cascade().add("a", "sparse_linear").add("b", "ridge", after="a").fit(form(X), X[:, 0])
    [found] = run(to_onnx(model, form(X)), pd.DataFrame(inputs_for(model, form(X))))
    np.testing.assert_allclose(found, model.predict(form(X)), atol=1e-9)


def test_a_moved_threshold(table, new_rows, assert_same):
    X, y = table
    model = Cascade().add("a", "shrunk_discriminant").add("b", "knn_classifier")
    model = model.add("it", "cautious_blend", after=["a", "b"]).set_params(it__metric="recall")
    model.fit(X, y > y.quantile(0.8))
    assert model.threshold_ < 0.5
    assert_same(model, new_rows)
    model.threshold_ = 0.95
    assert_same(model, new_rows)


def test_an_infinite_cell_gives_nan(table, run):
    X, y = table
    exported = to_onnx(Cascade().add("it", "bayesian_ridge").fit(X, y))
    [found] = run(exported, X[:2].assign(dose=[np.inf, 1]))
    assert np.isnan(found).tolist() == [True, False]


def test_only_stages_in_the_file_are_said_to_hold_rows(table):
    model = Cascade().add("near", "knn").add("line", "mrm")
    with pytest.warns(TrainingRowsWarning, match="predict from them: 'near'"):
        to_onnx(model.add("it", "mean", after=["near", "line"]).fit(*table))
    picked = model.add("it", "best_of", after=["near", "line"]).fit(*table)
    assert picked.stages_["it"].choice_ == "line"
    assert to_onnx(picked).metadata_props[1].value == "[]"


def test_fold_models_go_by_the_names_of_their_stages(table):
    model = Cascade(cv=2).add("near", "knn").add("it", "knn", after="near", refit=False)
    with pytest.warns(TrainingRowsWarning, match=r"predict from them: 'near', 'it'\."):
        to_onnx(model.fit(*table))
    X, y = table
    with pytest.raises(ExportError, match=r"^Cannot export stage 'near'\. It reads 'day'"):
        to_onnx(model.fit(with_date_and_text(X), y))


def with_date_and_text(X):
    remarks = [f"the batch {row} was mixed for a long time" for row in range(len(X))]
    return X.assign(day=pd.date_range("2020-01-01", periods=len(X)), remark=remarks)


def test_text_and_dates_are_refused_by_stage_and_column(table):
    X, y = table
    model = Cascade(kinds={"remark": "text"}).add("a", "mrm", columns="dose")
    model = model.add("b", "bayesian_ridge", after="a").fit(with_date_and_text(X), y)
    with pytest.raises(ExportError, match=r"stage 'b'.*'day' \(date\).*'remark' \(text\)"):
        to_onnx(model)
    with pytest.raises(ExportError, match=r"stage 'b'.*'day' \(date\)"):
        to_onnx(Cascade().add("b", "mrm").fit(with_date_and_text(X)[["day"]], y))


def test_a_date_that_only_a_dropped_stage_reads_is_no_input(table, assert_same):
    X, y = table
    X = with_date_and_text(X)
    model = Cascade().add("a", "mrm", columns=["dose", "heat"]).add("b", "mrm", columns="day")
    model = model.add("it", "best_of", after=["a", "b"]).fit(X, y)
    assert [one.name for one in to_onnx(model).graph.input] == ["dose", "heat"]
    assert_same(model, X)


def lengths(frame):
    return frame[["lab"]].map(len)


def test_a_featuriser_is_refused(table):
    model = Cascade().add("made", Featurize(lengths), columns="lab").add("it", "mrm", after="made")
    with pytest.raises(ExportError, match=r"stage 'made'\. Featurize has no converter.*'lab'"):
        to_onnx(model.fit(*table))


def test_a_subclass_does_not_inherit_a_converter(table):
    class Doubled(MRM):
        def infer(self, X):
            return 2 * super().infer(X)

    with pytest.raises(ExportError, match="Doubled has no converter"):
        to_onnx(Cascade().add("it", Doubled()).fit(*table))


def test_a_recipe_with_its_own_predict_is_refused(table):
    class Rounded(CascadeBuilder):
        def fit(self, X, y):
            self.adopt(Cascade().add("it", "mrm").fit(X, y))
            return self

        def predict(self, X):
            return super().predict(X).round()

    with pytest.raises(ExportError, match="Rounded has a `predict` of its own"):
        to_onnx(Rounded().fit(*table))


def test_other_mistakes(table):
    X, y = table
    with pytest.raises(NotFittedError):
        to_onnx(Cascade().add("it", "mrm"))
    with pytest.raises(ParameterError, match="tolerance must be a number of at least 0: got nan"):
        to_onnx(Cascade().add("it", "mrm").fit(X, y), tolerance=np.nan)
    with pytest.raises(ExportError, match="cannot be called 'prediction'"):
        to_onnx(Cascade().add("it", "mrm").fit(X.rename(columns={"dose": "prediction"}), y))


class Clipped(Regressor):
    def learn(self, X, y, rows):
        self.slopes_ = np.linalg.lstsq(X, y)[0]
        self.highest_ = y.max(axis=0)

    def infer(self, X):
        return np.minimum(X @ self.slopes_, self.highest_)


class Plain(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.coef_ = np.linalg.lstsq(X, y)[0]
        return self

    def predict(self, X):
        return X @ self.coef_


def right(stage, rows):
    return (rows.encoded(stage.encoder_) @ stage.slopes_).clip(high=stage.highest_)


def forgets_to_clip(stage, rows):
    return rows.encoded(stage.encoder_) @ stage.slopes_


def forgets_the_second_target(stage, rows):
    return (rows.encoded(stage.encoder_) @ stage.slopes_).clip(high=stage.highest_[0])


class Wary(Classifier):
    """Names the rarest class of its own training rows wherever that has some chance."""

    def learn(self, X, y, rows):
        self.slopes_ = 4 * np.linalg.lstsq(X, y)[0]
        self.boosts_ = np.where(np.arange(y.shape[1]) == y.sum(axis=0).argmin(), 3.0, 1.0)

    def infer(self, X):
        return softmax(X @ self.slopes_, axis=1)

    def decide(self, query):
        return (self.output(query) * self.boosts_).argmax(axis=1)


def chances(stage, rows):
    return (rows.encoded(stage.encoder_) @ stage.slopes_).softmax()


def chances_and_class(stage, rows):
    output = chances(stage, rows)
    return Answer(output, (output * stage.boosts_).argmax())


def installed(converter, stage=Clipped):
    @hookimpl
    def register_stages(register):
        register("own", stage)
        register("plain", Plain)

    @hookimpl
    def register_converters(register):
        register("own", converter)
        register("plain", lambda estimator, X: X @ estimator.coef_[:, None])

    registry = Registry().discover()
    hooks = {"register_stages": register_stages, "register_converters": register_converters}
    registry.add_plugin(SimpleNamespace(**hooks))
    return use_registry(registry)


def test_a_third_party_registers_a_converter(table, new_rows, assert_same):
    with installed(right):
        check_converter("own")
        check_converter("plain", table[0][["dose", "passes"]], table[1])
        assert_same(Cascade().add("it", "own", seeds=2).fit(*table), new_rows)


def test_a_converter_may_raise_a_tensor_to_a_power():
    class Cubed(Clipped):
        def infer(self, X):
            return super().infer(X - 1) ** 3

    def convert(stage, rows):
        X = rows.encoded(stage.encoder_) - 1
        return (X @ stage.slopes_).clip(high=stage.highest_) ** 3

    X = np.linspace(-2, 2, 30)[:, None]
    with installed(convert, Cubed):
        to_onnx(Cascade().add("it", "own").fit(X, X[:, 0]), X, tolerance=1e-12)


def test_a_registered_converter_serves_a_step_of_a_pipeline(table, new_rows, assert_same):
    model = Cascade().add("it", make_pipeline(StandardScaler(), Plain()), columns="dose")
    with installed(right):
        assert_same(model.fit(*table), new_rows.dropna(subset="dose"))


def test_a_converter_that_differs_is_found_without_data(table):
    model = Cascade().add("a", "mrm").add("b", Clipped()).add("it", "mean", after=["a", "b"])
    with installed(forgets_to_clip), pytest.raises(ExportError, match=r"stage 'b'.*made-up rows"):
        to_onnx(model.fit(*table))


@pytest.mark.parametrize(
    ("converter", "cases"),
    [
        (forgets_the_second_target, ["two targets"]),
        (lambda stage, rows: None, ["one target", "two targets"]),
    ],
)
def test_the_conformance_check_names_the_cases_that_fail(converter, cases):
    with installed(converter), pytest.raises(CheckError) as caught:
        check_converter(Clipped())
    assert list(caught.value.failures) == cases


@pytest.mark.parametrize("refit", [True, False])
def test_a_stage_that_decides_for_itself(refit, table, new_rows, assert_same):
    X, y = table
    model = Cascade().add("it", Wary(), refit=refit).fit(X, pd.qcut(y, 3, labels=False))
    assert (model.predict(new_rows) != model.predict_proba(new_rows).argmax(axis=1)).any()
    with installed(chances_and_class, Wary):
        assert_same(model, new_rows)
    with installed(chances, Wary), pytest.raises(ExportError, match="its own `decide`"):
        to_onnx(model)

"""Each check fails a stage that has its fault, and the faulty stages fail nothing else."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cascadekit import (
    Classifier,
    Controller,
    Feeder,
    GraphError,
    ParameterError,
    Regressor,
    Selector,
    Stage,
    Transformer,
    component,
)
from cascadekit.testing import CheckError, check_stage
from cascadekit.testing.stage_checks import CHECKS
from tests.registry.plugins import plugin_of


class Line(Regressor):
    def learn(self, X, y, rows):
        self.slopes_ = np.linalg.lstsq(X, y)[0]

    def infer(self, X):
        return X @ self.slopes_


class PlainLine(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.slopes_ = np.linalg.lstsq(np.asarray(X), y)[0]
        return self

    def predict(self, X):
        return np.asarray(X) @ self.slopes_


class ExactShortcut(Line):
    def held_out(self, rows):
        X = rows.X.values
        return [X[test] @ np.linalg.lstsq(X[on], rows.y[on])[0] for on, test in rows.splits()]


class Undecorated(Line):
    penalty: float = 1.0


class DropsItsParameter(PlainLine):
    def __init__(self, penalty=1.0):
        self.penalty = 1.0


@component
class OverwritesItsParameter(Line):
    width: int | None = None

    def learn(self, X, y, rows):
        super().learn(X, y, rows)
        self.width = self.width or X.shape[1]


class CentersItsTarget(Line):
    def learn(self, X, y, rows):
        y -= y.mean()
        super().learn(X, y, rows)


class PlainCentersItsTable(PlainLine):
    def fit(self, X, y):
        X -= X.mean()
        return super().fit(X, y)


class ClipsItsParent(Selector):
    def weigh(self, losses, rows):
        rows.parent(rows.parents[0])[0] = rows.parent(rows.parents[1])[0]
        return np.eye(len(losses))[0]


class Unseeded(PlainLine):
    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y):
        return super().fit(X, y + np.random.default_rng().normal(size=len(y)))


@component
class OverridesItsSeed(Stage):
    random_state: int | None = None
    task = "regression"

    def train(self, rows):
        self.level_ = np.random.default_rng(rows.seed).normal()

    def output(self, query):
        return np.full((len(query), 1), self.level_)


class ScalesByBatch(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return np.asarray(X) - np.asarray(X).mean(axis=0)


class FeedsByBatch(Feeder):
    def inputs(self, X, fed):
        return X.join(type(fed)(fed.values / fed.values.max(), fed.columns))


class LeakyShortcut(Line):
    def held_out(self, rows):
        self.train(rows)
        return [self.infer(rows.X.values[test]) for _, test in rows.splits()]


class ShortcutWithoutWeights(ExactShortcut):
    def learn(self, X, y, rows):
        root = 1 if rows.weights is None else np.sqrt(rows.weights)[:, None]
        super().learn(X * root, y * root, rows)


class MemorisesTargets(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        self.near_ = KNeighborsRegressor(1).fit(X, np.unique(y, return_inverse=True)[1])
        return self

    def transform(self, X):
        return self.near_.predict(X)[:, None]


class NeverRestores(Feeder):
    def target(self, y, fed):
        return y * 2


class KeepsALambda(Line):
    def learn(self, X, y, rows):
        super().learn(X, y, rows)
        self.rule_ = lambda X: X


class ForgetsWhenSaved(Line):
    shift = 0.0

    def learn(self, X, y, rows):
        super().learn(X, y, rows)
        self.shift = 1.0

    def infer(self, X):
        return super().infer(X) + self.shift

    def __getstate__(self):
        return {name: value for name, value in vars(self).items() if name != "shift"}


class LearnsOnItsClass(Line):
    def learn(self, X, y, rows):
        type(self).slopes_ = np.linalg.lstsq(X, y)[0]


class ScoresForProbabilities(Classifier):
    def learn(self, X, y, rows):
        self.slopes_ = 2 * np.linalg.lstsq(X, y)[0]

    infer = Line.infer


class AsksADroppedParent(Selector):
    def weigh(self, losses, rows):
        return np.eye(len(losses))[0]

    def output(self, query):
        return query.parent(query.parents[-1])


class NeedsFiveRows(Line):
    def learn(self, X, y, rows):
        self.fifth_ = y[4]
        super().learn(X, y, rows)


class ExpectsAllRows(PlainLine):
    def fit(self, X, y):
        self.last_ = y[35]
        return super().fit(X, y)


class GivesAnArray(Feeder):
    def inputs(self, X, fed):
        return fed.values


class FlattensItsTarget(Feeder):
    def target(self, y, fed):
        return y[:, 0]


class DropsWeightlessRows(Line):
    def learn(self, X, y, rows):
        kept = slice(None) if rows.weights is None else rows.weights > 0
        super().learn(X[kept], y[kept], rows)


class PlainAverage(Stage):
    task = "regression"

    def train(self, rows):
        self.level_ = rows.y.mean(axis=0)

    def output(self, query):
        return np.tile(self.level_, (len(query), 1))


class ScoresWithoutWeights(Selector):
    def weigh(self, losses, rows):
        return [1 / np.mean((rows.parent(name) - rows.y) ** 2) for name in rows.parents]


class MixesTargets(Regressor):
    def learn(self, X, y, rows):
        self.levels_ = np.full(y.shape[1], y.mean())

    def infer(self, X):
        return np.tile(self.levels_, (len(X), 1))


class AveragesNeighbours(Transformer):
    def learn(self, X, y, rows):
        self.points_, self.targets_ = X, y

    def infer(self, X):
        distances = ((X[:, None] - self.points_) ** 2).sum(axis=2)
        return self.targets_[distances.argsort(axis=1)[:, :10]].mean(axis=1)


class DeniesItsSplits(Line):
    uses_splits = False

    def learn(self, X, y, rows):
        self.folds_ = len(rows.splits())
        super().learn(X, y, rows)


class DeniesItsTable(Line):
    reads_table = False


FAULTY = [
    (DropsWeightlessRows, "weights", "Rows of little weight sway it as much as heavy ones"),
    (PlainAverage, "weights", "Use `rows.weights`"),
    (ScoresWithoutWeights, "weights", "Use `rows.weights`"),
    (MixesTargets, "tables", "It mixes two targets up"),
    (AveragesNeighbours, "leak", "cross_fitted = True"),
    (DeniesItsSplits, "tags", "`uses_splits = False`, but asks for splits"),
    (DeniesItsTable, "tags", "`reads_table = False`, but its output depends on `query.X`"),
    (GivesAnArray, "outputs", "GivesAnArray.inputs must return a Table"),
    (FlattensItsTarget, "outputs", "FlattensItsTarget.target must return a matrix like y"),
    (Undecorated, "parameters", "not decorated with @component"),
    (DropsItsParameter, "parameters", "was given penalty=2.0, and kept 1.0"),
    (OverwritesItsParameter, "parameters", "Fitting changed the parameter 'width' to 4"),
    (CentersItsTarget, "inputs", "wrote to y while fitting"),
    (PlainCentersItsTable, "inputs", "wrote to X while fitting"),
    (ClipsItsParent, "inputs", "wrote to the output of parent0"),
    (Unseeded, "seed", "Two fits with one seed differ"),
    (OverridesItsSeed, "seed", "must override `rows.seed`"),
    (ScalesByBatch, "batch", "depends on the rows asked for with it"),
    (FeedsByBatch, "batch", "depends on the rows asked for with it"),
    (LeakyShortcut, "shortcut", "`held_out` leaks"),
    (ShortcutWithoutWeights, "shortcut", "With weights, `held_out` differs from a refit"),
    (MemorisesTargets, "leak", "cross_fitted = True"),
    (NeverRestores, "feeding", "does not undo"),
    (KeepsALambda, "saving", "model.rule_ is <function"),
    (ForgetsWhenSaved, "saving", "differs after saving"),
    (LearnsOnItsClass, "state", "Fitting a copy changed this one"),
    (ScoresForProbabilities, "outputs", "sum to 1"),
    (AsksADroppedParent, "outputs", "'parent1', which `reads` leaves out"),
    (NeedsFiveRows, "tables", "With three rows it raised IndexError"),
    (ExpectsAllRows, "cascade", "Stage 'subject' failed while fitting on 30 rows"),
]


@pytest.mark.parametrize(("stage", "check", "words"), FAULTY)
def test_a_fault_fails_its_check(stage, check, words):
    with pytest.raises(CheckError, match=f"{stage.__name__} fails") as failed:
        check_stage(stage)
    assert words in failed.value.failures[check]
    assert words in str(failed.value)
    if stage not in (AsksADroppedParent, LearnsOnItsClass):  # These have a second fault.
        assert list(failed.value.failures) == [check]


def test_every_check_has_a_faulty_stage():
    assert {check for _, check, _ in FAULTY} == set(CHECKS)


@pytest.mark.parametrize(
    "stage", [Line, PlainLine, ExactShortcut, make_pipeline(StandardScaler(), PlainLine())]
)
def test_a_sound_stage_passes(stage):
    assert check_stage(stage) is None


def test_a_stage_said_to_be_random_must_follow_the_seed():
    with pytest.raises(CheckError, match="Two seeds give one result"):
        check_stage(Line, random=True)


class Wraps(Line):
    def learn(self, X, y, rows):
        super().learn(X, y, rows)
        self.part_ = KNeighborsRegressor()


def test_a_registered_stage_must_load_without_trust(isolated_registry, monkeypatch):
    isolated_registry.add_plugin(plugin_of(wraps=Wraps))
    with pytest.raises(CheckError, match=r"trust \['sklearn.neighbors.KNeighborsRegressor'\]"):
        check_stage("wraps")
    monkeypatch.setattr(Wraps, "trusted_parts", [KNeighborsRegressor], raising=False)
    check_stage("wraps")


def test_checks_can_be_skipped_by_name_and_given_data():
    X = np.random.default_rng(0).normal(size=(120, 2))
    check_stage(ExpectsAllRows, X, X.sum(axis=1))
    check_stage(PlainLine, pd.DataFrame(X, columns=["u", "v"]), X.sum(axis=1))
    check_stage(NeverRestores, skip=["feeding"])
    with pytest.raises(ParameterError, match="Did you mean 'feeding'"):
        check_stage(NeverRestores, skip=["feedng"])


@component
class Misspelt(Regressor):
    def learn(self, X, y, rows):
        self.mean_ = y.maen(axis=0)


def test_a_line_that_raises_is_reported_once_with_its_place():
    with pytest.raises(CheckError) as failed:
        check_stage(Misspelt())
    [reason] = failed.value.failures.values()
    line = Misspelt.learn.__code__.co_firstlineno + 1
    assert "no attribute 'maen'" in reason
    assert f"in Misspelt.learn, {__file__}:{line}" in reason


def test_a_controller_is_told_to_declare_its_learner():
    class Bare(Controller):
        pass

    with pytest.raises(GraphError, match="Bare needs a parameter for its learner"):
        check_stage(Bare())

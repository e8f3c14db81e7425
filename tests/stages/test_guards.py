"""A careless plugin gives the right result or a clear error, in a cascade and alone."""

from typing import Any

import numpy as np
import pandas as pd
import pytest

from cascadekit import (
    Cascade,
    Classifier,
    GraphError,
    ParameterError,
    Regressor,
    Selector,
    StageError,
    Transformer,
    component,
)
from cascadekit.testing import check_stage

rng = np.random.default_rng(0)
X = rng.normal(size=(40, 3))
y = 20 + 2 * X[:, 0] + rng.normal(0, 0.3, 40)
WEIGHTS = np.repeat([0.1, 1.0], 20)


class Average(Regressor):
    def learn(self, X, y, rows):
        self.level_ = y.mean(axis=0)

    def infer(self, X):
        return np.tile(self.level_, (len(X), 1))


class WeightedAverage(Average):
    def learn(self, X, y, rows):
        self.level_ = np.average(y, axis=0, weights=rows.weights)


class Formula(Regressor):
    def learn(self, X, y, rows):
        pass

    def infer(self, X):
        return pd.Series(2 * X[:, 0])


@pytest.mark.parametrize(
    "model",
    [
        Average(),
        Cascade().add("level", Average()),
        Cascade().add("line", "ridge").add("level", Average(), after="line", feeder="residual"),
    ],
)
def test_a_learner_that_never_reads_the_weights_is_refused_them(model):
    with pytest.raises(StageError, match=r"Average cannot take sample_weight.*`rows.weights`"):
        model.fit(X, y, sample_weight=WEIGHTS)


def test_weights_are_refused_only_where_they_would_be_lost():
    weighted = WeightedAverage().fit(X, y, sample_weight=WEIGHTS)
    assert weighted.predict(X[:1]) == pytest.approx(y @ WEIGHTS / WEIGHTS.sum())
    even = Average().fit(X, y, sample_weight=np.full(40, 3))
    assert even.predict(X[:1]) == pytest.approx(y.mean())
    assert Formula().fit(X, y, sample_weight=WEIGHTS).predict(X) == pytest.approx(2 * X[:, 0])


def test_a_vector_is_one_column_before_a_feeder_restores_it():
    model = Cascade().add("line", "ridge").add("fix", Formula(), after="line", feeder="residual")
    line = Cascade().add("line", "ridge").fit(X, y).predict(X)
    assert model.fit(X, y).predict(X) == pytest.approx(line + 2 * X[:, 0])


def test_a_learner_that_drops_a_target_is_refused_alone_too():
    with pytest.raises(StageError, match=r"Formula must give a column for each of.*\(40, 1\)"):
        Formula().fit(X, np.column_stack([y, -y])).predict(X)


@component
class Fixed(Selector):
    given: Any = None

    def weigh(self, losses, rows):
        return self.given


def blend(weights):
    model = Cascade().add("line", "ridge").add("level", Average())
    return model.add("blend", Fixed(given=weights), after=["line", "level"]).fit(X, y)


@pytest.mark.parametrize(
    ("weights", "share"), [([3, 1], 0.75), ([True, True], 0.5), ([1, -1e-17], 1)]
)
def test_a_selectors_weights_are_scaled_to_sum_to_one(weights, share):
    line = Cascade().add("line", "ridge").fit(X, y).predict(X)
    assert blend(weights).predict(X) == pytest.approx(share * line + (1 - share) * y.mean())


@pytest.mark.parametrize(
    ("weights", "words"),
    [
        ([2, -1], "finite weights of at least 0"),
        ([-1, -2], "finite weights of at least 0"),
        ([np.nan, 1], "finite weights of at least 0"),
        ([np.inf, 1], "finite weights of at least 0"),
        ([1], "a weight per parent"),
        ([0, 0], "not all 0"),
        ({"line": 1}, "must be an array of numbers"),
        (None, "got None"),
    ],
)
def test_other_weights_of_a_selector_are_refused(weights, words):
    with pytest.raises(StageError, match=f"Stage 'blend'.*{words}"):
        blend(weights)


@component
class Returns(Transformer):
    form_of_output: str = "frame"

    def learn(self, X, y, rows):
        pass

    def infer(self, X):
        return {
            "frame": pd.DataFrame(X[:, :1], index=np.arange(len(X))[::-1]),
            "vector": X[:, 0],
            "lists": X[:, :1].tolist(),
            "text": np.full((len(X), 1), "high"),
        }[self.form_of_output]


@pytest.mark.parametrize("form", ["frame", "vector", "lists"])
def test_a_transformer_may_return_any_table_of_numbers(form):
    model = Cascade().add("new", Returns(form)).add("line", "ridge", after="new", feeder="only")
    line = Cascade().add("line", "ridge").fit(X[:, :1], y)
    assert model.fit(X, y).predict(X) == pytest.approx(line.predict(X[:, :1]))
    check_stage(Returns(form))


def test_a_transformer_may_not_return_text():
    with pytest.raises(StageError, match=r"Stage 'new'.*must be an array of numbers.*'high'"):
        Cascade().add("new", Returns("text")).add("line", "ridge", after="new").fit(X, y)


class AsWideAsItsBatch(Transformer):
    def learn(self, X, y, rows):
        pass

    def infer(self, X):
        return pd.get_dummies(X[:, 0].round())


def test_a_transformer_whose_width_changes_is_refused():
    model = Cascade().add("new", AsWideAsItsBatch()).add("line", "ridge", after="new").fit(X, y)
    with pytest.raises(StageError, match=r"parents give 1 column.*in training"):
        model.predict(X[:1])


@component
class Votes(Classifier):
    row: Any = (3, 1)

    def learn(self, X, y, rows):
        pass

    def infer(self, X):
        return np.tile(self.row, (len(X), 1))


@pytest.mark.parametrize("row", [(3, 1), (0, 0), (1.5, -0.5), (-0.5, -0.5)])
@pytest.mark.parametrize("count", [1, 5])
def test_scores_in_place_of_probabilities_are_refused(row, count):
    for model in (Votes(row), Cascade().add("votes", Votes(row))):
        with pytest.raises(StageError, match="must be at least 0, and sum to 1"):
            model.fit(X, y > 20).predict_proba(X[:count])


def test_scores_that_are_declared_as_such_still_decide():
    class Scores(Votes):
        has_probabilities = False

    assert not Cascade().add("votes", Scores()).fit(X, y > 20).predict(X).any()


@pytest.mark.parametrize(
    ("name", "value"), [("kind", "regressor"), ("task", "regress"), ("form", "tree")]
)
def test_a_misspelt_declaration_is_refused(name, value):
    misspelt = type("Misspelt", (Average,), {name: value})
    with pytest.raises((GraphError, ParameterError), match=f"Misspelt.{name} must be.*{value!r}"):
        Cascade().add("level", misspelt()).fit(X, y)

import numpy as np
import pandas as pd
import pytest

from cascadekit import Cascade, DataError, DiffusionModel, GraphError, evaluate
from cascadekit_plugins import MRM
from cascadekit_plugins.release import DiffusionStage


class Hyperbolic(DiffusionModel):
    parameters = {"half": (0, np.inf)}  # noqa: RUF012

    def release(self, t, half):
        return t / (half + t)


def test_it_recovers_the_parameters_of_any_model():
    X = pd.DataFrame({"Time (h)": np.arange(9.0)})
    y = 100 * X["Time (h)"] / (3 + X["Time (h)"])
    stage = DiffusionStage(Hyperbolic()).fit(X, y)
    assert stage.parameters_ == pytest.approx({"half": 3})
    np.testing.assert_allclose(stage.predict(X), y, atol=1e-6)


def test_a_learner_predicts_the_parameters():
    X = pd.DataFrame({"x": np.linspace(0, 1, 6)}).merge(pd.DataFrame({"time": [1, 2, 5]}), "cross")
    y = 1 - np.exp(-np.exp(2 * X["x"] - 2) * X["time"])
    stage = DiffusionStage("first_order", scale="fraction", learner=MRM()).fit(X, y)
    assert stage.predict(pd.DataFrame({"x": [0.5], "time": [3]})) == pytest.approx(
        1 - np.exp(-3 / np.e), abs=1e-5
    )


def test_a_learner_corrects_the_equation(simulate):
    X, y = simulate()
    law = Cascade(cv=2, groups="id").add("law", DiffusionStage("first_order", scale="fraction"))
    corrected = law.add("fix", MRM(degree=2), after="law", feeder="residual")
    scores = evaluate({"law": law, "corrected": corrected}, X, y, cv=3).table["mae"]
    assert scores["corrected"] < 0.7 * scores["law"]


def test_mistakes_are_named():
    with pytest.raises(GraphError, match="weibull"):
        Cascade().add("law", DiffusionStage("weibul"))
    with pytest.raises(DataError, match="No columns are called time"):
        DiffusionStage().fit(pd.DataFrame({"a": [1, 2, 3]}), [10, 20, 30])
    with pytest.raises(DataError, match="Needs values at 2 or more times"):
        DiffusionStage().fit(pd.DataFrame({"time": [1, 1, 1]}), [10, 20, 30])

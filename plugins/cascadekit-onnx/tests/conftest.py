import numpy as np
import onnxruntime
import pandas as pd
import pytest
from cascadekit_onnx import to_onnx


def make_table(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "dose": rng.lognormal(size=rows),
            "heat": rng.normal(20, 5, rows).round(1),
            "passes": rng.integers(-2, 3, rows),
            "solvent": rng.choice(["water", "ethanol", "acetone"], rows),
            "lab": rng.choice([f"lab {letter}" for letter in "abcdefghijklmnopqrstuvwxyz"], rows),
            "grade": pd.Categorical(
                rng.choice(["lo", "mid", "hi"], rows), ["lo", "mid", "hi"], True
            ),
        }
    )
    of_lab = np.sin([ord(lab[-1]) for lab in X["lab"]])
    crossed = X["passes"] * (X["solvent"] == "water")
    y = 12 + np.log(X["dose"]) + X["heat"] / 5 + crossed + of_lab + X["grade"].cat.codes
    X.loc[::11, "heat"] = np.nan
    X.loc[::13, "solvent"] = None
    return X, y + rng.normal(0, 0.3, rows)


@pytest.fixture
def table():
    """Numbers with gaps, and categories with few, many and ordered levels."""
    return make_table(240, seed=0)


@pytest.fixture
def new_rows():
    """Other rows of that table, with gaps, new labels and far-out values."""
    X, _ = make_table(80, seed=1)
    X = X.astype({"grade": object, "passes": float})
    X.loc[1::9, ["dose", "passes", "grade"]] = np.nan
    X.loc[2::9, ["solvent", "lab", "grade"]] = "new"
    X.loc[3::9, "heat"] = 900.0
    X.loc[4::9, "dose"] = -60.0
    return X


@pytest.fixture
def run():
    """Run a file on a frame as a user would, with nothing of cascadekit's."""

    def run(exported, X):
        session = onnxruntime.InferenceSession(exported.SerializeToString())
        inputs = {}
        for one in session.get_inputs():
            if one.type == "tensor(string)":
                inputs[one.name] = X[one.name].astype(object).fillna("").to_numpy(object)
            else:
                inputs[one.name] = X[one.name].to_numpy(float)
        return session.run(None, inputs)

    return run


@pytest.fixture
def assert_same(run):
    def assert_same(model, X, tolerance=1e-9):
        prediction, *probabilities = run(to_onnx(model), X)
        expected = model.predict(X)
        if model.target_.classes is None:
            assert prediction.shape == expected.shape
            np.testing.assert_allclose(prediction, expected, 0, tolerance * expected.std())
            return
        assert prediction.tolist() == expected.tolist()
        assert bool(probabilities) == hasattr(model, "predict_proba")
        if probabilities:
            np.testing.assert_allclose(probabilities[0], model.predict_proba(X), 0, tolerance)

    return assert_same

import numpy as np
import pandas as pd
import pytest

from cascadekit_plugins.release import ReleaseCascade

TIMES = [0, 0.5, 1, 2, 4, 8, 16]


def _truth(rows):
    pace = rows["size"] / 10 * np.where(rows["polymer"] == "slow", 2, 1)
    return 1 - np.exp(-rows["Time"] / pace)


def _simulate(count=24, seed=0):
    rng = np.random.default_rng(seed)
    formulations = pd.DataFrame(
        {
            "id": np.arange(count),
            "polymer": rng.choice(["fast", "slow"], count),
            "size": rng.uniform(10, 80, count).round(2),
            "salt": rng.uniform(0, 1, count).round(2),
        }
    )
    X = formulations.merge(pd.DataFrame({"Time": TIMES}), how="cross")
    return X, (_truth(X) + rng.normal(0, 0.02, len(X))).rename("release")


@pytest.fixture(scope="session")
def truth():
    """The first-order release behind `simulate`."""
    return _truth


@pytest.fixture(scope="session")
def simulate():
    return _simulate


@pytest.fixture(scope="session")
def model():
    return ReleaseCascade(time="Time", scale="fraction", by="id", cv=3).fit(*_simulate())

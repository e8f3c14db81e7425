import numpy as np
import pandas as pd
import pytest

from cascadekit import Cascade
from cascadekit_plugins import MRM


@pytest.fixture(scope="session")
def table():
    """A bowl, upside down, whose top is 12 at a = 0.3, b = 0.6, c = 0.5 and the kind `y`."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(0, 1, (60, 3)), columns=["a", "b", "c"])
    y = 10 - 8 * ((X - [0.3, 0.6, 0.5]) ** 2).sum(axis=1)
    X["kind"] = rng.choice(["x", "y"], 60)
    return X, (y + 2 * (X["kind"] == "y")).rename("strength")


@pytest.fixture(scope="session")
def bowl(table):
    return Cascade().add("mrm", MRM(degree=2)).fit(*table)

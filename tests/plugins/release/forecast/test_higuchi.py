import numpy as np
import pandas as pd
import pytest

from cascadekit import Cascade, DataError, evaluate
from cascadekit_plugins import MRM
from cascadekit_plugins.release import (
    HiguchiBaseline,
    effective_window,
    higuchi_diffusivity,
    higuchi_release,
)

SOLUBILITY = 2.0


@pytest.fixture(scope="module")
def gels():
    """Profiles of known D, with 2% of noise."""
    rng = np.random.default_rng(0)
    gels = pd.DataFrame(
        {"gel": range(40), "pH": rng.uniform(4, 8, 40), "A": rng.uniform(20, 60, 40)}
    )
    gels["D"] = 1e-3 * np.exp(0.6 * gels["pH"] - 0.02 * gels["A"])
    rows = gels.merge(pd.DataFrame({"time": [0.5, 1, 2, 4, 6]}), how="cross")
    exact = np.sqrt(2 * rows["A"] * SOLUBILITY * rows["D"] * rows["time"])
    return gels, rows.assign(Q=exact * rng.normal(1, 0.02, len(rows)))


def test_the_equation_runs_both_ways():
    assert higuchi_release(0.01, 4, 50, 4) == pytest.approx(4)
    assert higuchi_release(0.01, [4, 400], 50, 4, total=10) == pytest.approx([4, 10])
    np.testing.assert_allclose(higuchi_diffusivity([0, 4], [0, 4], 50, 4), [np.nan, 0.01])


def test_the_loop_from_release_to_diffusivity_to_onset(gels):
    gels, rows = gels
    found = higuchi_diffusivity(rows["Q"], rows["time"], rows["A"], SOLUBILITY, by=rows["gel"])
    np.testing.assert_allclose(found, gels["D"], rtol=0.07)
    model = Cascade().add("mrm", MRM(), target="log").fit(gels[["pH", "A"]][:30], found[:30])
    new, times = gels[30:], np.linspace(0, 24, 2000)
    predicted = model.predict(new)[:, None]
    curves = higuchi_release(predicted, times, new[["A"]], SOLUBILITY)
    onset = 2.0**2 / (2 * new["A"] * SOLUBILITY * new["D"])
    window = effective_window(times, curves, 2.0)
    np.testing.assert_allclose(window.onset, onset, rtol=0.03)
    np.testing.assert_allclose(window.duration, 24 - onset, rtol=0.01)
    assert window.ongoing.all()


@pytest.mark.parametrize(
    ("curve", "expected"),
    [
        ([0, 4, 0, 4], (0.5, 1.5, True)),
        ([3, 2, 2, 0], (0, 2, False)),
        ([0, 1, 1, 1], (np.nan, 0, False)),
        ([0, 0, 0, 2], (3, 0, True)),
    ],
)
def test_windows_of_curves_that_rise_and_fall(curve, expected):
    assert tuple(effective_window([0, 1, 2, 3], curve, 2)) == pytest.approx(expected, nan_ok=True)


def test_the_baseline_joins_evaluate(gels):
    _, rows = gels
    baseline = HiguchiBaseline(loading="A", solubility=SOLUBILITY)
    X = rows[["pH", "A", "time"]]
    models = {"higuchi": baseline, "mrm": MRM(degree=2)}
    scores = evaluate(models, X, rows["Q"], groups=rows["gel"]).table["r2"]
    assert 0.3 < scores["higuchi"] < scores["mrm"]
    one = rows[rows["gel"] == 0]
    assert baseline.fit(one, one["Q"]).factor_ ** 2 == pytest.approx(one["D"][0], rel=0.05)


@pytest.mark.parametrize("solubility", [SOLUBILITY, None])
def test_the_baseline_gives_diffusivity_from_a_measured_release(gels, solubility):
    _, rows = gels
    baseline = HiguchiBaseline(loading="A", solubility=solubility, release="Q")
    assert evaluate(baseline, rows[["A", "time", "Q"]], rows["D"]).table["pme"].item() < 4


def test_impossible_quantities_are_refused():
    with pytest.raises(DataError, match=r'diffusivity must be at least 0: got -1.*target="log"'):
        higuchi_release(-1, 1, 1, 1)
    with pytest.raises(DataError, match="solubility must be above 0"):
        higuchi_diffusivity(1, 1, 1, 0)
    with pytest.raises(DataError, match="two or more times"):
        effective_window([0, 1], [1, 2, 3], 1)

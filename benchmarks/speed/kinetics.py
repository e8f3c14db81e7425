"""Fitting release profiles, and bootstrap f2."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import curve_fit
from scipy.stats import bootstrap

from benchmarks.kinetics_reference import MODELS, WHOLE_CURVE_MODELS, one_start
from benchmarks.timing import Row, race
from cascadekit import DiffusionModel
from cascadekit_plugins.release import bootstrap_f2, fit_profiles

PEER = "curve_fit with bounds and good starts"


class Hill(DiffusionModel):
    """Stands for a plugin's model: plain numpy."""

    parameters = {"half": (0, np.inf), "n": (0, 10)}  # noqa: RUF012

    def release(self, t, half, n):
        return t**n / (half**n + t**n)


def rows(data: Path) -> Iterator[Row]:
    table = pd.read_csv(data / "release/injectables.csv")
    first = table[table["Experimental_index"] == table["Experimental_index"][0]]
    yield Row(
        "14 release models on 181 profiles", PEER, *_fits(table, WHOLE_CURVE_MODELS, _built_in)
    )
    yield Row(
        "14 release models on one profile", PEER, *_fits(first, WHOLE_CURVE_MODELS, _built_in)
    )
    yield Row("A plugin's release model on 181 profiles", PEER, *_fits(table, Hill, _hill))
    tablets = pd.read_csv(data / "release/shah1998.csv").query("time_min > 0")
    units = tablets.pivot(index=["batch", "unit"], columns="time_min", values="release_percent")
    pair = units.loc["b0"].to_numpy(), units.loc["b1"].to_numpy()

    def statistic(one, other, axis):
        return 100 - 25 * np.log10(1 + ((one.mean(axis) - other.mean(axis)) ** 2).mean(axis=0))

    times = race(
        lambda: bootstrap_f2(*pair),
        lambda: bootstrap(pair, statistic, n_resamples=10_000, method="percentile"),
    )
    yield Row("Bootstrap f2, 10,000 resamples", "scipy.stats.bootstrap", *times)


def _fits(table, models, peer):
    """Time all of `fit_profiles`, statistics included, beside the peer's fits alone."""
    profiles = [
        part[["Time", "Release"]].to_numpy().T for _, part in table.groupby("Experimental_index")
    ]
    options = {"by": "Experimental_index", "scale": "fraction", "models": models}
    return race(
        lambda: fit_profiles(table, "Time", "Release", **options),
        lambda: [peer(t, y) for t, y in profiles],
    )


def _built_in(t, y):
    return [one_start(name, t, y) for name in MODELS]


def _hill(t, y):
    start = [t[t > 0][abs(y[t > 0] - 0.5).argmin()], 1]
    return curve_fit(Hill().release, t, y, start, bounds=(0, [np.inf, 10]), max_nfev=1000)

"""What the fold models of a fitted `ReleaseCascade` say about profiles that they never saw."""

from typing import Any

import numpy as np
from sklearn.isotonic import IsotonicRegression

from cascadekit import Cascade, DataError, TrainingRecord, find_metric
from cascadekit_plugins.release.forecast.bands import HeldOutPoints
from cascadekit_plugins.release.forecast.formulations import numbers_in, profiles_of, split_time

METRICS = ("mae", "rmse", "r2")
FEWEST_GROUPS = 3


def record_of(model: Any) -> TrainingRecord:
    """Return a model's training record, if it has enough profiles to hold some out."""
    record = TrainingRecord(model)
    if len(np.unique(record.units)) < FEWEST_GROUPS:
        raise DataError(
            f"Held-out scores and bands need at least {FEWEST_GROUPS} profiles or groups."
        )
    return record


def held_out_points(cascade: Cascade, time: str, whole: float = 1.0) -> HeldOutPoints:
    """Return the tested measurements with their predictions, divided by `whole`."""
    record = record_of(cascade)
    rows = record.rows
    tested, predicted = record.held_out()
    counted = ~np.isnan(rows.y[tested, 0])
    if rows.weights is not None:
        counted &= rows.weights[tested] > 0
    data = rows.take(tested[counted])
    formulations, times = split_time(data.X, time)
    profile = profiles_of(formulations, data.groups)[0]
    release = data.y[:, 0] / whole, predicted[counted, 0] / whole
    return HeldOutPoints(times, *release, profile, record.units[tested[counted]])


def held_out_scores(cascade: Cascade, time: str) -> dict[str, dict[str, float]]:
    """Score the cascade beside one rising curve for all formulations, on the same folds."""
    record = record_of(cascade)
    rows = record.rows
    times, y = numbers_in(rows.X, time), rows.y
    tests, by_cascade, by_time = [], [], []
    for fold, (train, test) in enumerate(rows.splits()):
        known = train[~np.isnan(y[train, 0])]
        curve = IsotonicRegression(out_of_bounds="clip").fit(times[known], y[known, 0])
        tests.append(test)
        by_cascade.append(record.output(rows.X.take(test), fold))
        by_time.append(curve.predict(times[test])[:, None])
    actual = y[np.concatenate(tests)]
    return {
        label: {
            name: float(find_metric(name, None)(actual, np.vstack(outputs))) for name in METRICS
        }
        for label, outputs in (("release cascade", by_cascade), ("time only", by_time))
    }

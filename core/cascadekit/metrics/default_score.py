"""What every estimator's `score` method returns."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cascadekit.arrays import Array
from cascadekit.errors import DataError
from cascadekit.table.checks import check_length
from cascadekit.table.distinct import Distinct
from cascadekit.table.frames import marks_of
from cascadekit.table.labels import LevelCodes
from cascadekit.table.targets import Target, class_gaps, read_target_cells


def default_score(X: Any, y: Any, predicted: Array, target: Target, sample_weight: Any) -> float:
    """Return accuracy, or the mean r2 of the targets, each over the rows that have it."""
    from sklearn.metrics import r2_score

    if target.classes is None:
        y = read_target_cells(y, "regression", partial(marks_of, X))[0]
    actual = np.asarray(y, dtype=object)
    check_length(actual, "y", len(predicted))
    if actual.size != predicted.size:
        raise DataError(f"y has the shape {actual.shape}, and the predictions {predicted.shape}.")
    actual = actual.reshape(len(predicted), -1)
    predicted = predicted.reshape(actual.shape)
    if target.classes is not None:
        actual = _as_classes(actual[:, 0], target.classes)[:, None]

    weights = np.ones(len(actual)) if sample_weight is None else np.asarray(sample_weight)
    scores = []
    for column, estimate in zip(actual.T, predicted.T, strict=True):
        known = pd.notna(column)
        if not known.any():
            raise DataError("A target is missing (NaN) in every row, so there is nothing to score.")
        if target.classes is None:
            values = column[known].astype(float)
            scores.append(r2_score(values, estimate[known], sample_weight=weights[known]))
        else:
            scores.append(np.average(column[known] == estimate[known], weights=weights[known]))
    return float(np.mean(scores))


def _as_classes(labels: Array, classes: Array) -> Array:
    """Spell each label as the class that it stands for. One that is no class stays as it is."""
    codes = LevelCodes(dict.fromkeys(classes.tolist(), 0.0))
    distinct = Distinct.of(pd.Series(labels, dtype=object), "y")
    gaps = class_gaps(distinct)
    spelled = [codes.level_of(one, gaps) if isinstance(one, str) else one for one in distinct.cells]
    return distinct.replaced(spelled).by_row()

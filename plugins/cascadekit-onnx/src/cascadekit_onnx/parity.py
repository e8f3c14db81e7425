"""Runs an exported model beside Python."""

import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import onnx
import onnxruntime
import pandas as pd

from cascadekit import Array, Cascade, CascadeError, DataWarning, fitted_cascade
from cascadekit_onnx.errors import ExportError
from cascadekit_onnx.inputs import input_types

T = TypeVar("T")

# The work on a batch takes memory for each of its rows.
_BATCH_ROWS = 1000
# A constant prediction has no spread, and still differs by rounding.
_LEAST_SPREAD = 1e-8
# Where classes tie this closely, rounding may decide.
_TIE = 1e-6


def inputs_for(model: Any, X: Any) -> dict[str, Array]:
    """Turn a table into the inputs of an exported model.

    Args:
        model: The fitted model that was exported.
        X: Rows, as for `model.predict`.

    Returns:
        For `InferenceSession.run`, an array for each input, with NaN or `""` for a gap.
    """
    cascade = fitted_cascade(model)
    columns = cascade.columns_
    table = quietly(lambda: cascade.table(X))
    values = table.dense()
    inputs = {}
    for name, dtype in input_types(columns).items():
        if name not in columns.levels:
            inputs[name] = values[:, columns.position(name)].copy()
            continue
        # The cells as they came, so that it is the file which matches them to the levels.
        cells = table.select([name]).own_cells()[name].astype(object)
        if dtype is float:
            numbers = pd.to_numeric(cells, errors="coerce")
            inputs[name] = numbers.to_numpy(dtype=float, na_value=np.nan)
        else:
            inputs[name] = np.array(["" if pd.isna(one) else str(one) for one in cells], object)
    return inputs


def labels_of(classes: Array) -> Array:
    """Return the classes as the file gives them: as truth values, int64, doubles or strings."""
    dtypes = {"b": bool, "i": np.int64, "u": np.int64, "f": float}
    if classes.dtype.kind in dtypes:
        return classes.astype(dtypes[classes.dtype.kind])
    return np.array(list(map(str, classes)), dtype=object)


def open_session(model: onnx.ModelProto) -> Any:
    """Load a model in ONNX Runtime, to run on one thread."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(model.SerializeToString(), options)
    except Exception as error:  # Its errors have no base class of their own.
        raise ExportError(f"ONNX Runtime cannot load the converted model: {error}") from error


def run(session: Any, inputs: dict[str, Array]) -> list[Array]:
    """Return all outputs of a loaded model."""
    try:
        return session.run(None, inputs)
    except Exception as error:
        raise ExportError(f"ONNX Runtime cannot run the converted model: {error}") from error


def quietly(function: Callable[[], T]) -> T:
    """Call a function without the warnings that odd rows are bound to cause."""
    with warnings.catch_warnings(action="ignore", category=DataWarning), np.errstate(all="ignore"):
        return function()


def as_rows(cascade: Cascade, X: Any) -> pd.DataFrame:
    """Return a caller's table, in whatever form, as a frame that can be cut into batches."""
    if isinstance(X, pd.DataFrame):
        return X
    return cascade.table(X).frame()


def answerable(predict: Callable[[pd.DataFrame], Any], rows: pd.DataFrame) -> pd.DataFrame:
    """Leave out the rows that Python refuses, such as those with a gap in a `Given` column."""
    try:
        quietly(lambda: predict(rows))
    except CascadeError:
        if len(rows) == 1:
            return rows.iloc[:0]
        half = len(rows) // 2
        return pd.concat([answerable(predict, rows[:half]), answerable(predict, rows[half:])])
    return rows


def errors(cascade: Cascade, session: Any, rows: pd.DataFrame) -> Array:
    """Return how far the file is from Python in each row, relative to the predictions' spread."""
    batches = [
        run(session, inputs_for(cascade, rows[start : start + _BATCH_ROWS]))
        for start in range(0, len(rows), _BATCH_ROWS)
    ]
    found = [np.concatenate(parts) for parts in zip(*batches, strict=True)]
    predicted = quietly(lambda: cascade.predict(rows))
    classes = cascade.target_.classes
    if classes is None:
        return relative_errors(found[0], predicted)

    positions = pd.Index(labels_of(classes)).get_indexer(found[0])
    is_other_class = classes[positions] != predicted
    if len(found) == 1:
        return is_other_class.astype(float)
    probabilities = quietly(lambda: cascade.predict_proba(rows))
    threshold = cascade.threshold_
    scores = probabilities / (threshold if np.ndim(threshold) else [1 - threshold, threshold])
    own = scores[np.arange(len(rows)), positions]
    of_python = scores[np.arange(len(rows)), pd.Index(classes).get_indexer(predicted)]
    is_other_class &= ~np.isclose(own, of_python, rtol=_TIE, atol=0)
    # Made-up rows may all be of one class, so the spread of probabilities is their whole range.
    differences = np.nan_to_num(np.abs(found[1] - probabilities).max(axis=1), nan=np.inf)
    return np.maximum(differences, is_other_class)


def relative_errors(found: Array, expected: Array) -> Array:
    """Return each row's largest difference, over the spread of `expected`.

    The spread is the mean distance from the median of the middle nine tenths, which far-out rows
    do not widen. Such a row is measured against its own distance instead.
    """
    expected = expected.reshape(len(expected), -1)
    if found.size != expected.size:
        return np.full(len(expected), np.inf)
    found = found.reshape(expected.shape)
    distances = np.abs(expected - np.nanmedian(expected, axis=0))
    spread = np.nanmean(np.minimum(distances, np.nanquantile(distances, 0.9, axis=0)), axis=0)
    # Where nine tenths are equal, the others are all that there is to go by.
    spread = np.where(spread > 0, spread, np.nanmean(distances, axis=0))
    scale = np.maximum(np.maximum(spread, distances), _LEAST_SPREAD * np.abs(expected))
    with np.errstate(all="ignore"):
        shares = np.abs(found - expected) / scale
    is_equal = (found == expected) | (np.isnan(found) & np.isnan(expected))
    return np.where(is_equal, 0.0, np.nan_to_num(shares, nan=np.inf)).max(axis=1)

"""Reads and checks the splits that a caller gives as `cv`."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, Protocol, runtime_checkable

import numpy as np
from sklearn.model_selection import PredefinedSplit

from cascadekit.arrays import Array, Index
from cascadekit.errors import ParameterError, PlanError
from cascadekit.table.dataset import Dataset

MAX_SPLIT_CELLS = 2**29


@runtime_checkable
class Splitter(Protocol):
    """A cross-validator, as scikit-learn defines one."""

    def split(self, X: Any, y: Any, groups: Any) -> Iterable[tuple[Index, Index]]:
        """Yield the positions of each split's training rows and test rows."""


def is_splitter(cv: Any) -> bool:
    """Tell a splitter from a number, a list of splits, and text such as `"prefit"`."""
    return not isinstance(cv, Integral | str) and isinstance(cv, Splitter)


def is_count(cv: Any) -> bool:
    """Tell whether `cv` is a number of folds."""
    return isinstance(cv, Integral) and int(cv) >= 2


def given_splits(data: Dataset, cv: Any) -> tuple[Array, Array]:
    """Return a row of flags for each split's training part, and one for its test part."""
    if isinstance(cv, str) or not (is_splitter(cv) or isinstance(cv, Iterable)):
        raise ParameterError(
            f"cv must be a whole number of at least 2, a splitter or a list of splits: got {cv!r}."
        )
    trains, tests = [], []
    for number, (train, test) in enumerate(_ask(cv, data)):
        if (number + 1) * len(data) > MAX_SPLIT_CELLS:
            raise PlanError(f"cv gives too many splits for {len(data):,} rows. Use fewer folds.")
        trains.append(_flags(train, len(data), number))
        tests.append(_flags(test, len(data), number))
        if (shared := trains[-1] & tests[-1]).any():
            raise PlanError(
                f"Split {number} of cv has row {shared.argmax()} in both train and test. "
                "They must not overlap."
            )
        if data.groups is not None and np.isin(data.groups[test], data.groups[train]).any():
            raise PlanError(
                f"Split {number} of cv has rows of one group in both train and test. "
                "Give cv as a number, or use a splitter that keeps groups whole (GroupKFold)."
            )
    if not trains:
        raise PlanError("cv gave no splits. A generator can be read only once: pass a list.")
    return np.array(trains), np.array(tests)


def _ask(cv: Any, data: Dataset) -> Iterable[tuple[Index, Index]]:
    if isinstance(cv, PredefinedSplit):
        cv = cv.split()
    if not is_splitter(cv):
        yield from cv if data.kept is None else _among_kept(cv, data.kept)
        return
    classes = class_codes(data)
    y = data.target.decode(data.y) if classes is None else classes
    try:
        yield from cv.split(data.X.values, y, data.groups)
    except ValueError as error:
        remedy = ' Pass fit(groups=...) or groups="column".' if "'groups'" in str(error) else ""
        raise PlanError(f"{type(cv).__name__} cannot split the table: {error}{remedy}") from error


def _among_kept(splits: Iterable[Any], kept: Array) -> Iterable[tuple[Index, Index]]:
    """Renumber splits of the caller's rows, and skip those that test only rows left out."""
    for number, split in enumerate(splits):
        train, test = (np.flatnonzero(_flags(part, len(kept), number)[kept]) for part in split)
        if len(test):
            yield train, test


def _flags(positions: Any, size: int, number: int) -> Array:
    flags = np.zeros(size, dtype=bool)
    try:
        flags[np.asarray(positions)] = True
    except IndexError as error:
        raise PlanError(
            f"Split {number} of cv is empty or does not fit a table of {size} rows: {error}"
        ) from None
    if not flags.any():
        raise PlanError(f"Split {number} of cv has an empty part.")
    return flags


def forward_gap(splitter: Splitter, data: Dataset) -> int | None:
    """Return the rows between training and test parts, or None unless all splits go forward."""
    gaps = []
    try:
        for train, test in _ask(splitter, data):
            gaps.append(int(np.min(test) - np.max(train)) - 1)
            if gaps[-1] < 0:
                return None
    except PlanError:
        return None  # Its own estimator will report that, if it is ever asked to split.
    # One test part at the end of the table is a plain hold-out, and says nothing about time.
    return min(gaps) if len(gaps) > 1 else None


def class_codes(data: Dataset) -> Index | None:
    """Return each row's class. Rows without one count as a class of their own."""
    if data.target.classes is None:
        return None
    return np.where(data.labelled, data.y.argmax(axis=1), data.y.shape[1])

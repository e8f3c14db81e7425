"""How far a row lies from the training rows, in all columns together."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from sklearn.utils.extmath import randomized_svd

from cascadekit.arrays import Array, Index
from cascadekit.state import SavedState, State

MAX_AXES = 40
MAX_EXACT_FEATURES = 500
MAX_LEVELS = 20
MIN_ROWS_PER_LEVEL = 3
# The least variance in any direction, as a share of a column's. It keeps distances finite.
MIN_VARIANCE = 0.05**2


class Ellipsoid(NamedTuple):
    """The Mahalanobis distance from the rows' centre, as a multiple of the farthest row's.

    A number is one feature, and each common label of a category is a 0/1 feature.

    Attributes:
        origin: Each feature's column in the table.
        level: Each feature's label, as its code, or NaN for a number.
        mean: Each feature's mean.
        scale: Each feature's standard deviation.
        axes: The main directions of the standardised features, one in each column.
        variances: The variance along each axis, and then that in any other direction.
    """

    origin: Index
    level: Array
    mean: Array
    scale: Array
    axes: Array
    variances: Array

    @classmethod
    def around(cls, rows: Array, is_label: Array) -> Self:
        """Return the ellipsoid that just holds `rows`, a part of a `Table`'s matrix."""
        origin, level = _features(rows, is_label)
        features = _encode(rows, origin, level)
        mean = np.nanmean(features, axis=0)
        scale = np.nanstd(features, axis=0)
        standard = np.nan_to_num((features - mean) / scale)
        if len(origin) <= MAX_EXACT_FEATURES:
            axes, variances = _main_axes(standard.T @ standard / len(rows))
        else:  # Many categories give thousands of features, and all axes would cost their cube.
            axes, variances = _estimated_main_axes(standard)
        unit = cls(origin, level, mean, scale, axes, variances)
        radius = unit.distance(rows).max() or 1.0
        return unit._replace(variances=variances * radius**2)

    def without_labels(self, columns: Sequence[int]) -> "Ellipsoid":
        """Return the ellipsoid's shadow on all features but the labels of these columns."""
        kept = np.isnan(self.level) | ~np.isin(self.origin, columns)
        if kept.all():
            return self
        along = self.variances[:-1]
        across = self.variances[-1]
        axes = self.axes[kept]
        covariance = (axes * (along - across)) @ axes.T + across * np.eye(len(axes))
        features = self.origin[kept], self.level[kept], self.mean[kept], self.scale[kept]
        return Ellipsoid(*features, *_main_axes(covariance))

    def distance(self, rows: Array) -> Array:
        """Return each row's distance. A missing cell counts as its column's mean."""
        standard = np.nan_to_num((_encode(rows, self.origin, self.level) - self.mean) / self.scale)
        along = (standard @ self.axes) ** 2
        across = ((standard**2).sum(axis=1) - along.sum(axis=1)).clip(0)
        return np.sqrt(np.column_stack([along, across]) @ (1 / self.variances))

    def write_state(self) -> State:
        """Return the arrays by name."""
        return self._asdict()

    @classmethod
    def read_state(cls, state: SavedState, width: int) -> Self:
        """Check and return what `write_state` wrote, for a table of `width` columns."""
        origin = state.indices("origin", None, below=width)
        level, mean, scale = (state.array(name, len(origin)) for name in ("level", "mean", "scale"))
        axes = state.array("axes", len(origin), None)
        return cls(origin, level, mean, scale, axes, state.array("variances", axes.shape[1] + 1))


def _main_axes(covariance: Array) -> tuple[Array, Array]:
    """Return an ellipsoid's `axes` and `variances`."""
    variances, axes = np.linalg.eigh(covariance)
    rest = variances[:-MAX_AXES].mean() if len(variances) > MAX_AXES else 0.0
    variances = np.append(variances[-MAX_AXES:], rest).clip(MIN_VARIANCE)
    return axes[:, -MAX_AXES:].copy(), variances


def _estimated_main_axes(standard: Array) -> tuple[Array, Array]:
    """Do what `_main_axes` does, from standardised rows and without their covariance."""
    _, sizes, axes = randomized_svd(standard / np.sqrt(len(standard)), MAX_AXES, random_state=0)
    along = sizes**2
    total = np.vdot(standard, standard) / len(standard)
    rest = (total - along.sum()) / (standard.shape[1] - len(along))
    return axes.T.copy(), np.append(along, rest).clip(MIN_VARIANCE)


def _features(rows: Array, is_label: Array) -> tuple[Index, Array]:
    """List the features that vary. A rare label would make its own rows the farthest by far."""
    origin: list[int] = []
    level: list[float] = []
    for j, column in enumerate(rows.T):
        known = column[~np.isnan(column)]
        if not len(known) or known.min() == known.max():
            continue
        if is_label[j]:
            codes, counts = np.unique(known, return_counts=True)
            common = codes[counts >= max(MIN_ROWS_PER_LEVEL, len(known) / MAX_LEVELS)]
            origin += [j] * len(common)
            level += common.tolist()
        else:
            origin.append(j)
            level.append(np.nan)
    return np.array(origin, dtype=np.intp), np.array(level, dtype=np.float64)


def _encode(rows: Array, origin: Index, level: Array) -> Array:
    cells = rows[:, origin]
    return np.where(np.isnan(level) | np.isnan(cells), cells, cells == level)

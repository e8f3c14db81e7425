"""Names the far-out cells that nothing explains: typing errors, and codes for missing readings."""

import numpy as np
import pandas as pd

from cascadekit.arrays import Array, Index
from cascadekit.table.notes import Note
from cascadekit.table.strays import FAR_SHARE, FEW, MIN_ROWS, extremes, judge, numbers_of
from cascadekit.table.table import Table
from cascadekit.table.targets import Target

_SAMPLE = 2000
# The gap before a doubtful value, in ranges of the other values, if those are many and even.
_GAP = 2.0
_MOST_SKEW = 15.0
_CODE_GAP = 0.1
_SHOWN = 5


def far_out_notes(X: Table, y: Array, target: Target, row_labels: pd.Index) -> list[Note]:
    """Return a doubt for each number or target with far-out cells that no other row explains."""
    if len(X) < MIN_ROWS:
        return []
    numbers, cells = numbers_of(X)
    quantities = y if target.classes is None else y[:, :0]
    in_features, in_targets = _doubtful_cells(cells), _doubtful_cells(quantities)
    if not in_features and not in_targets:
        return []

    none = np.zeros(len(X), dtype=bool)
    far_cells = np.any([none, *in_features.values()], axis=0)
    explained = none
    notes = []
    for j, column in enumerate(quantities.T):
        verdict = judge(X, column, far_cells, in_targets.get(j, none))
        explained = explained | verdict.explained
        if verdict.strays.any():
            notes.append(_note("The target", target.names[j], column, verdict.strays, row_labels))
    for j, far in in_features.items():
        # Equal cells stand or fall together: chance explains one of many, and noise hides one.
        if explained[far].mean() <= 0.5 or len(np.unique(cells[far, j])) > 1:
            far = far if np.ptp(cells[far, j]) == 0 else far & ~explained
            if far.any():
                name = X.columns.names[numbers[j]]
                notes.append(_note("Column", name, cells[:, j], far, row_labels))
    return notes


def _doubtful_cells(matrix: Array) -> dict[int, Array]:
    """Mark the doubtful cells of each column that has any."""
    if not matrix.shape[1]:
        return {}
    sample = matrix
    if len(matrix) > _SAMPLE:
        sample = np.vstack([matrix[:: 1 + len(matrix) // _SAMPLE], *extremes(matrix)])
    found = {}
    for j in _with_wide_gaps(sample):
        far = _doubtful(sample[:, j])
        if far.any() and sample is not matrix:
            far = _doubtful(matrix[:, j])
        if far.any():
            found[int(j)] = far
    return found


def _with_wide_gaps(matrix: Array) -> Index:
    """Rule out most columns at once: those of evenly spaced levels, or with no wide gap."""
    ordered = np.sort(matrix, axis=0)
    steps = np.fmax(ordered[1:] - ordered[:-1], 0)
    widest, span = steps.max(axis=0), steps.sum(axis=0)
    is_uneven = widest * np.count_nonzero(steps, axis=0) > 1.5 * span
    has_code = (ordered[0] < 0) & (ordered[0] == ordered[FEW - 1])
    return np.flatnonzero(is_uneven & ((widest > span / 4) | has_code))


def _doubtful(cells: Array) -> Array:
    """Mark a few values past a wide gap. Each may fill many cells, as a code does."""
    known = cells[~np.isnan(cells)]
    values, counts = np.unique(known, return_counts=True)
    if len(known) < MIN_ROWS or len(values) < FEW:
        return np.zeros(len(cells), dtype=bool)
    middle = int(np.searchsorted(counts.cumsum(), len(known) / 2))
    most = max(min(FEW, len(values) // 3), int(FAR_SHARE * len(values)))
    below, above = _far_values(values, middle, most)

    # The only negative value needs less of a gap, if it is a whole number that repeats.
    lowest, others = values[0], values[1:]
    is_code = lowest < 0 <= others[0] and lowest % 1 == 0 and counts[0] >= FEW and middle > 0
    if is_code and len(others) >= MIN_ROWS:
        span = others[-1 - above] - others[0]
        below = max(below, int(others[0] - lowest > max(_CODE_GAP * span, 1)))
    return (cells < values[below]) | (cells > values[-1 - above])


def _far_values(values: Array, middle: int, most: int) -> tuple[int, int]:
    """Count the sorted values that are far below and far above those around the `middle` one."""
    last = len(values) - 1
    steps = np.diff(values)
    # The widest step near each end is the only one that can be wide enough.
    lower = steps[: min(most, middle)]
    upper = steps[max(last - most, middle) :][::-1]
    below = int(lower.argmax()) + 1 if len(lower) else 0
    above = int(upper.argmax()) + 1 if len(upper) else 0
    for first, end in ((below, last - above), (below, last), (0, last - above)):
        span = values[end] - values[first]
        if not span:
            continue
        # A long tail goes on in wide steps, and so do a few levels such as 1, 2 and 10.
        share_above = np.clip((values[end] - values[middle]) / span, 1e-9, 1 - 1e-9)
        skew = share_above / (1 - share_above)
        least = max(MIN_ROWS / (end - first + 1), 1)
        gap_below, gap_above = _GAP * span * np.clip([1 / skew, skew], least, _MOST_SKEW)
        if (not first or steps[first - 1] > gap_below) and (end == last or steps[end] > gap_above):
            return first, last - end
    return 0, 0


def _note(role: str, name: str, cells: Array, far: Array, row_labels: pd.Index) -> Note:
    rows = row_labels[far].tolist()
    values = _listed([f"{value:.10g}" for value in np.unique(cells[far])])
    where = f"row {rows[0]}" if len(rows) == 1 else f"{len(rows)} rows ({_listed(rows)})"
    low, high = np.nanmin(cells[~far]), np.nanmax(cells[~far])
    return Note(
        f"{role} {name!r} holds {values} in {where}, far from its other values ({low:.4g} to "
        f"{high:.4g}), and the other rows do not explain that. If it is a typing error or a code "
        "for a missing reading, correct it or leave the cell empty.",
        column=name,
        rows=rows,
        doubt=True,
    )


def _listed(items: list[str]) -> str:
    return ", ".join(map(str, items[:_SHOWN])) + (", ..." if len(items) > _SHOWN else "")

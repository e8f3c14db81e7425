"""Names the far-out cells that nothing explains: typing errors, and codes for missing readings."""

import numpy as np
import pandas as pd

from cascadekit.arrays import Array
from cascadekit.table.extent import CLEAR_GAP, SAMPLE, extremes, far_cells
from cascadekit.table.notes import Note
from cascadekit.table.strays import judge, quantities_of
from cascadekit.table.table import Table
from cascadekit.table.targets import Target

_SHOWN = 5


def unexplained(X: Table, y: Array, target: Target) -> tuple[dict[int, Array], dict[int, Array]]:
    """Mark the doubtful cells that no other row explains, by column of `X` and of `y`."""
    positions, cells = quantities_of(X)
    quantities = y if target.classes is None else y[:, :0]
    doubtful = _doubtful(np.concatenate([cells, quantities], axis=1))
    if not doubtful.any():
        return {}, {}
    far_features, far_targets = np.hsplit(doubtful, [len(positions)])

    far_feature = np.asarray(far_features.any(axis=1))
    explained = np.zeros(len(X), dtype=bool)
    in_targets = {}
    for j, column in enumerate(quantities.T):
        verdict = judge(X, column, far_feature, far_targets[:, j])
        explained |= verdict.explained
        if verdict.strays.any():
            in_targets[j] = verdict.strays
    in_features = {}
    for j in np.flatnonzero(far_features.any(axis=0)).tolist():
        left = far_features[:, j].copy()
        # Equal cells stand or fall together: chance explains one of many, and noise hides one.
        equals = np.unique(cells[left, j], return_inverse=True)[1]
        left[left] = (np.bincount(equals, explained[left]) <= np.bincount(equals) / 2)[equals]
        if left.any():
            in_features[int(positions[j])] = left
    return in_features, in_targets


def _doubtful(matrix: Array) -> Array:
    if len(matrix) <= 2 * SAMPLE:
        return far_cells(matrix, CLEAR_GAP, beyond_doubt=True)
    # A sample with each column's ends rules out most columns.
    sample = np.vstack([matrix[:: 1 + len(matrix) // SAMPLE], *extremes(matrix)])
    suspect = _doubtful(sample).any(axis=0)
    far = np.zeros(matrix.shape, dtype=bool)
    far[:, suspect] = far_cells(matrix[:, suspect], CLEAR_GAP, beyond_doubt=True)
    return far


def far_out_notes(X: Table, y: Array, target: Target, row_labels: pd.Index) -> list[Note]:
    """Return a doubt for each target with such cells, and one for the features that are alike."""
    in_features, in_targets = unexplained(X, y, target)
    notes = [
        _note("The target", [target.names[j]], y[:, j], far, row_labels)
        for j, far in in_targets.items()
    ]
    values = X.dense() if in_features else y
    left = sorted(in_features, key=lambda j: -in_features[j].sum())
    while left:
        far, cells = in_features[left[0]], values[:, left[0]]
        # One faulty row spoils many columns, and one code serves many.
        alike = [
            j
            for j in left
            if far[in_features[j]].all() or np.isin(values[in_features[j], j], cells[far]).all()
        ]
        left = [j for j in left if j not in alike]
        names = [X.columns.names[j] for j in alike]
        if X.columns.kind(names[0]) == "date":
            cells = cells.astype("datetime64[s]").astype("datetime64[D]")
        notes.append(_note("Column", names, cells, far, row_labels))
    return notes


def _note(role: str, names: list[str], cells: Array, far: Array, row_labels: pd.Index) -> Note:
    def shown(values: Array, digits: int) -> list[str]:
        return [str(x) if cells.dtype.kind == "M" else f"{x:.{digits}g}" for x in values]

    rows = row_labels[far].tolist()
    where = f"row {rows[0]}" if len(rows) == 1 else f"{len(rows)} rows ({_listed(rows)})"
    low, high = shown(np.sort(cells[~far & ~np.isnan(cells)])[[0, -1]], 4)
    also = f" Such cells are also in {_listed(list(map(repr, names[1:])))}." if names[1:] else ""
    return Note(
        f"{role} {names[0]!r} holds {_listed(shown(np.unique(cells[far]), 10))} in {where}, far "
        f"from its other values ({low} to {high}), and the other rows do not explain that.{also} "
        "If it is a typing error or a code for a missing reading, correct it or leave the cell "
        "empty.",
        column=names[0],
        rows=rows,
        doubt=True,
    )


def _listed(items: list[str]) -> str:
    return ", ".join(map(str, items[:_SHOWN])) + (", ..." if len(items) > _SHOWN else "")

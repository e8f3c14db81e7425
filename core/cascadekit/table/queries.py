"""Converts rows to predict, as the training table was read."""

from typing import Any

import numpy as np
import pandas as pd

from cascadekit.errors import DataError
from cascadekit.table import single_rows, vectors
from cascadekit.table.cells import DURATIONS
from cascadekit.table.columns import UNREAD, Columns
from cascadekit.table.corpus import Corpus
from cascadekit.table.frames import (
    FROM_ARRAY,
    checked,
    matrix_or_frame,
    refuse_repeats,
)
from cascadekit.table.memo import Memo
from cascadekit.table.table import GivenCells, Table
from cascadekit.table.units import Largest, check_unit, declared_units


def query_table(X: Any, columns: Columns, owner: str, largest: Largest | None = None) -> Table:
    """Convert rows to predict, to match the training table.

    A DataFrame is matched by name. `owner` is what errors call the model, and `largest` gives the
    training range, which tells fractions from percentages.
    """
    if not (type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size):
        X = matrix_or_frame(X)
    is_frame = isinstance(X, pd.DataFrame)
    if is_frame and columns.named and not X.attrs.get(FROM_ARRAY):
        units = declared_units(X)
        if columns.vectors:
            read = {name: own for name, own in columns.vectors.items() if _is_read(own, columns)}
            X = vectors.spread_as_trained(X, read)
        table = _convert(X, _positions_by_name(X, columns), columns, units)
        for name in units.keys() | columns.units.keys():
            if name in columns.used and columns.kind(name) == "number":
                values = table.values[:, columns.position(name)]
                check_unit(name, values, units.get(name, ""), columns.units.get(name, ""), largest)
        return table
    if X.shape[1] == len(columns.used) < len(columns.names):
        positions = {name: j for j, name in enumerate(columns.used)}
        return _convert(pd.DataFrame(X), positions, columns, {})
    if X.shape[1] != len(columns.names):
        raise DataError(
            f"X has {X.shape[1]} features, but {owner} is expecting {len(columns.names)} "
            "features as input."
        )
    if is_frame or not columns.all_numbers:
        positions = {name: columns.position(name) for name in columns.readable}
        return _convert(X if is_frame else pd.DataFrame(X), positions, columns, {})
    if isinstance(X, np.ndarray):
        return checked(Table(np.ascontiguousarray(X, dtype=np.float64), columns))
    return checked(Table(X.astype(np.float64, copy=False), columns))


def _positions_by_name(frame: pd.DataFrame, columns: Columns) -> dict[str, int]:
    given = tuple(map(str, frame.columns.tolist()))
    position = dict(zip(given, range(len(given)), strict=True))
    if given == columns.readable:
        return position
    if len(position) < len(given):
        readable = set(columns.readable)
        refuse_repeats(tuple(name for name in given if name in readable))
    if missing := [name for name in columns.used if name not in position]:
        if not vectors.parts_by_vector(position):
            missing = columns.as_given(missing)
        raise DataError(
            f"The table lacks {', '.join(map(repr, missing))}, which the model was fitted on."
        )
    return {name: position[name] for name in columns.readable if name in position}


def _convert(
    frame: pd.DataFrame, positions: dict[str, int], columns: Columns, units: dict[str, str]
) -> Table:
    """Convert the columns of `frame` at `positions`. The others of the schema become gaps.

    The units that the cells carry are added to `units`.
    """
    table = Table(None, columns, memo=None if columns.all_numbers else Memo())
    if columns.named or not columns.all_numbers:
        table.source = GivenCells(frame, positions)
    in_order = list(positions.values()) == list(range(len(columns.names)))
    if columns.all_numbers and in_order and frame.shape[1] == len(positions):
        values = frame.to_numpy()
        if values.dtype.kind in "fiub" and set(columns.dtypes.values()).isdisjoint(DURATIONS):
            table.values = np.array(values, dtype=np.float64, order="C")
            return checked(table, frame)
    texts = {name: tokens for name, tokens in columns.text.items() if name in positions}
    if frame.shape[0] * frame.shape[1] <= single_rows.FEW_CELLS and not columns.verbatim:
        rows = single_rows.cells_of(frame)
        table.values = single_rows.read_cells(rows, positions, columns)
        if table.values is not None:
            for name, tokens in texts.items():
                cells = (row[positions[name]] for row in rows)
                table.texts[name] = Corpus.of((cell for cell in cells if type(cell) is str), tokens)
            return checked(table, frame)
    by_column = np.full((len(columns.names), len(frame)), np.nan)
    for name, position in positions.items():
        column = frame.iloc[:, position]
        j = columns.position(name)
        if name in texts:
            table.texts[name], by_column[j] = columns.read_texts(name, column)
        elif columns.kind(name) == "number":
            amounts = columns.read_numbers(name, column)
            by_column[j] = amounts.values
            if amounts.unit:
                units[name] = amounts.unit
        else:
            by_column[j] = columns.encode(name, column)
    table.values = np.ascontiguousarray(by_column.T)
    return checked(table, frame)


def _is_read(parts: list[str], columns: Columns) -> bool:
    return any(columns.unused.get(part) != UNREAD for part in parts)

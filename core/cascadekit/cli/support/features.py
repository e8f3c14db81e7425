"""Reads a sheet as a fitted model's table was read."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from cascadekit.errors import DataError
from cascadekit.text import listed

if TYPE_CHECKING:
    import pandas as pd

    from cascadekit.io.sheet import Sheet
    from cascadekit.table.columns import Columns


def features_for(model: Any, sheet: Sheet) -> pd.DataFrame:
    """Read the columns that a model predicts from, each as the kind that it was in training."""
    from cascadekit import fitted_cascade

    return read_columns(fitted_cascade(model).columns_, sheet)


def read_columns(columns: Columns, sheet: Sheet) -> pd.DataFrame:
    """Read the columns that prediction needs of a schema, under the schema's names."""
    import pandas as pd

    vectors = [name for name in columns.as_given(columns.used) if name in columns.vectors]
    vectors = [name for name in vectors if sheet.has(name)]
    read_whole = {*vectors, *(columns.chosen(vectors) if vectors else ())}
    others = [name for name in columns.names if name not in read_whole]
    own = _names_in_sheet(columns.select(others), sheet)
    quantities = [
        name for name in own if columns.kind(name) == "number" and not columns.is_duration(name)
    ]
    sheet.frame(own[name] for name in quantities)  # Converts several at a time.
    table = {name: sheet.numbers(own[name]) for name in quantities}
    for name in own.keys() - table.keys():
        levels = columns.levels.get(name, ())
        if all(isinstance(level, str) for level in levels):
            # The model reads labels, dates and durations from their text, as it did in training.
            table[name] = sheet.labels(own[name], known=levels)
        else:
            table[name] = sheet.column(own[name])
    X = pd.DataFrame({name: table[name] for name in own}, sheet.rows, copy=False)
    for name in vectors:
        X[name] = sheet.column(name)
    X.attrs["units"] = {
        name: sheet.units[own[name]] for name in quantities if own[name] in sheet.units
    }
    return X


def _names_in_sheet(columns: Columns, sheet: Sheet) -> dict[str, str]:
    """Find the columns that a model reads: by position, if it was fitted on an array."""
    needed = columns.used if columns.named else columns.names
    if lacking := [repr(name) for name in needed if not sheet.has(name)]:
        if not columns.named and len(needed) == len(sheet.names):
            return dict(zip(needed, sheet.names, strict=True))
        raise DataError(
            f"The table lacks {listed(lacking)}, which the model was fitted on. "
            f"It has: {listed(sheet.names)}."
        )
    wanted = columns.readable if columns.named else needed
    return {name: sheet.find(name) for name in wanted if sheet.has(name)}


def check_unit(sheet: Sheet, name: str, unit: str) -> None:
    """Refuse a column whose numbers are, or may well be, in another unit than the model's."""
    from cascadekit.table import units

    name = sheet.find(name)
    values = sheet.numbers(name).to_numpy(float)
    units.check_unit(name, values, sheet.units.get(name, ""), unit, lambda name: math.inf)


def outside_range(model: Any, X: pd.DataFrame) -> pd.Series:
    """Return `outside_range` of the cascade in a fitted cascade, search or recipe."""
    from cascadekit import fitted_cascade

    return fitted_cascade(model).outside_range(X)

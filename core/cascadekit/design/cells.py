"""Converts between a caller's cells and those of a search.

In a search, a label or a text is itself. Everything else is a number, as in `Table.values`.
"""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from cascadekit import Array, Columns, DataError, ParameterError, Table, hint


def is_label(columns: Columns, name: str) -> bool:
    """Tell whether a column's values are chosen from a list: a category or a text."""
    return columns.kind(name) in ("category", "text")


def is_time(columns: Columns, name: str) -> bool:
    """Tell whether a column holds dates or durations, which a search counts in seconds."""
    return columns.kind(name) == "date" or columns.is_duration(name)


def from_values(columns: Columns, name: str, values: Array, texts: Sequence[str] = ()) -> Array:
    """Convert a column of `Table.values`. A column of text needs the `texts` that it stands for."""
    if not is_label(columns, name):
        return values
    if columns.kind(name) == "text":
        by_value = dict(zip(columns.encode(name, list(texts)).tolist(), texts, strict=True))
    else:
        by_value = dict(enumerate(columns.levels[name]))
    return np.array([by_value.get(value) for value in values.tolist()], dtype=object)


def from_table(X: Table) -> pd.DataFrame:
    """Convert all columns of a table."""
    cells = {}
    for name, values in zip(X.columns.names, X.dense().T, strict=True):
        texts = X.texts[name].texts if name in X.texts else ()
        cells[name] = from_values(X.columns, name, values, texts)
    return pd.DataFrame(cells)


def from_caller(columns: Columns, name: str, value: Any) -> Any:
    """Convert one bound, level or fixed value, and refuse one that does not fit its column."""
    kind = columns.kind(name)
    if kind == "text":
        return str(value)
    if kind == "number" and not is_time(columns, name) and isinstance(value, Real):
        return value
    try:
        [number] = columns.encode(name, [value])
    except DataError:
        number = np.nan
    if kind == "category":
        known = columns.levels[name]
        if not number >= 0:
            # Among many labels, the schema leaves out those that only one row has.
            seen = "saw at most one run with" if columns.has_many_levels(name) else "never saw"
            raise ParameterError(f"The model {seen} {value!r} in {name!r}. {hint(value, known)}")
        return known[int(number)]
    if np.isnan(number):
        raise ParameterError(f"{name!r} holds {kind}s, and cannot be {value!r}.")
    return number


def shown(columns: Columns, inputs: pd.DataFrame) -> pd.DataFrame:
    """Return a search's inputs as a caller would write them: with dates, durations and booleans."""
    decoded = {
        name: columns.decode(name, inputs[name].to_numpy(float)).set_axis(inputs.index)
        for name in (*columns.dates, *columns.dtypes)
        if name in inputs and (is_time(columns, name) or columns.dtypes[name] == "bool")
    }
    return inputs.assign(**decoded) if decoded else inputs
